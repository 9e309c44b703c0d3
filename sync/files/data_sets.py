"""Telling a data set from a pile of logs, without opening each of its files."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from contextlib import suppress

from tlsync.errors import NotALog, ReadError
from tlsync.files import kinds
from tlsync.files.file import File
from tlsync.files.members import Archive
from tlsync.files.sieve import Sieve

# This many files of one type in one folder are judged by `PROBES` of them.
CROWD = 500
PROBES = 16
PROBE_BYTES = 64 * 1024
# A tar archive larger than this is judged by its first files or bytes.
SMALL_ARCHIVE = 16 * 1024**2
FIRST_FILES = 256
FIRST_BYTES = 256 * 1024**2

_NAMED_LIKE_A_RUN = re.compile(
    r"(?<![a-z])(?:logs?|(?:std)?(?:out|err)|outputs?|(?:ml)?runs?|exps?|experiments?|sweeps?|slurm"
    r"|results?|metrics|params|history|progress|config|hparams|checkpoints?|trainer|tfevents|wandb"
    r"|ipynb)(?![a-z])",
    re.IGNORECASE,
)
_TRAINING_WORD = re.compile(rb"loss|epoch|step|iter|acc|reward|episode", re.IGNORECASE)


def reads_like_a_log(head: bytes) -> bool:
    """Generous: a wrong yes costs only time."""
    digits = len(head) - len(head.translate(None, b"0123456789"))
    return digits * 30 > len(head) and bool(_TRAINING_WORD.search(head.replace(b"\0", b"")))


def without_data_sets(files: list[File], sieve: Sieve) -> list[File]:
    if len(files) < CROWD:
        return files
    groups: dict[tuple[str, str], list[File]] = defaultdict(list)
    for file in files:
        folder, _, name = file.uri.rpartition("/")
        groups[folder, posixpath.splitext(name)[1]].append(file)
    data: set[File] = set()
    for (folder, _), group in groups.items():
        if len(group) < CROWD or kinds.is_mlflow_key(group[0].uri):
            continue
        crowd = [file for file in group if not _NAMED_LIKE_A_RUN.search(file.name)]
        if len(crowd) >= CROWD and not any(map(_may_be_a_log, crowd[:: len(crowd) // PROBES])):
            data.update(crowd)
            sieve.skip(
                folder,
                f"{len(crowd):,} of its files look like a data set; give any log in it as a PATH",
            )
    return [file for file in files if file not in data]


def _may_be_a_log(file: File) -> bool:
    with suppress(OSError, ReadError), file.open() as stream:
        return reads_like_a_log(stream.read(PROBE_BYTES))
    return True


class FirstFiles:
    """Stops the listing of a tar archive that begins like a data set, as that would read it all."""

    def __init__(self, archive: Archive, probing: bool) -> None:
        self._count = self._bytes = 0
        self._in_doubt = (
            probing
            and archive.size > SMALL_ARCHIVE
            and not _NAMED_LIKE_A_RUN.search(posixpath.basename(archive.uri))
        )

    def see(self, name: str, size: int, head: bytes) -> None:
        if not self._in_doubt:
            return
        if _NAMED_LIKE_A_RUN.search(name) or reads_like_a_log(head):
            self._in_doubt = False
        elif kinds.path_kind(name) in (None, *kinds.DATA):
            self._count += 1
            self._bytes += size
            if self._count >= FIRST_FILES or self._bytes >= FIRST_BYTES:
                raise NotALog(
                    "begins like a data set; give it as a PATH to search all of it", notable=True
                )
