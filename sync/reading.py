"""Asking the readers about each file of a run folder."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tlsync.assembly.attempts import pieces_of
from tlsync.assembly.piece import Piece
from tlsync.errors import NotALog, ReadError
from tlsync.files.file import File
from tlsync.files.folders import checkpoint_step
from tlsync.fragment import Fragment
from tlsync.model import Status
from tlsync.reader import Format, Hints
from tlsync.report import FileReport
from tlsync.status import ends_in_traceback

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
# Files that speak for others in their folder, and so go first.
_LEADERS = re.compile(r"(?:\.wandb|^meta\.yaml)$")

# Files that can be read apart from all others.
Bundle = Sequence[File]


@dataclass
class Reading:
    pieces: list[Piece] = field(default_factory=list)
    reports: list[FileReport] = field(default_factory=list)


def read_files(files: Sequence[File], formats: Sequence[Format], hints: Hints) -> Reading:
    """Read files of one run folder. A file that fails costs only itself."""
    reading = Reading()
    covered: set[File] = set()
    for file in sorted(files, key=_turn):
        if file in covered:
            continue
        file.folder, file.claimed = files, []
        try:
            _read_file(file, formats, hints, reading.pieces)
        except NotALog as error:
            reading.reports.append(FileReport(file.uri, str(error), notable=error.notable))
        except Exception as error:
            if os.environ.get("TLSYNC_DEBUG") and not isinstance(error, ReadError):
                raise
            reading.reports.append(FileReport(file.uri, _explain(error), failed=True))
        covered.update(file.claimed, [file])
        for done in (file, *file.claimed):
            done.release()
    return reading


def _turn(file: File) -> tuple[bool, int, bool, int, str]:
    """Leaders, the folder's own files, then checkpoints from the newest; .out before .err."""
    return (
        not _LEADERS.search(file.name),
        file.uri.count("/"),
        file.name.endswith(".err"),
        -(checkpoint_step(file.uri) or 0),
        file.uri,
    )


def _read_file(file: File, formats: Sequence[Format], hints: Hints, pieces: list[Piece]) -> None:
    if not file.head:
        raise NotALog("empty")
    if file.head.startswith(_LFS_POINTER):
        raise NotALog("a Git LFS pointer, not the file itself; run `git lfs pull`", notable=True)
    for format in formats:
        # A reader named by the user is asked whatever the file looks like.
        if len(formats) > 1 and not format.reader.sniff(file):
            continue
        fragments: list[Fragment] = []
        try:
            for fragment in format.reader.read(file, hints):
                fragments.append(fragment)  # one by one, to keep those before an error
        finally:
            found = pieces_of(fragments, file, format.name)
            pieces += found
        if found:
            return
    if file.name.endswith(".err") and ends_in_traceback(file.sample):
        pieces += pieces_of([Fragment(status=Status.FAILED)], file, "text")
        return
    raise NotALog(
        "no training metrics found; if it has some, describe a line with --pattern"
        if file.encoding
        else "a binary file of no known format"
    )


def _explain(error: Exception) -> str:
    if isinstance(error, ReadError):
        return str(error)
    if isinstance(error, OSError | EOFError):
        cause = getattr(error, "strerror", None) or error
        return f"cannot be read ({cause}); the next sync tries it again"
    return (
        f"the reader broke on it ({type(error).__name__}: {error}); try another with --reader, "
        "or set TLSYNC_DEBUG=1 for the traceback"
    )
