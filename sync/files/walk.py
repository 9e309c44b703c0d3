"""From the paths given to the files below them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import BinaryIO

from tlsync.errors import UsageError
from tlsync.files.file import File
from tlsync.options import Options
from tlsync.report import FileReport

MANIFEST = "tlsync.json"


@dataclass
class Listing:
    """What lies below one PATH."""

    # The name of the folder given, or of a file's own folder.
    collection: str
    files: list[File] = field(default_factory=list)
    # What was left out or could not be listed, and why.
    reports: list[FileReport] = field(default_factory=list)


def walk(path: str, options: Options, avoid: Sequence[str] = ()) -> Listing:
    """List `path`, leaving out the absolute paths in `avoid` unless `path` itself is one."""
    root = os.path.realpath(path)
    if not os.path.exists(root):
        raise UsageError(f"{path}: no such file or folder")
    if not os.path.isdir(root):
        return Listing(os.path.basename(os.path.dirname(root)), [reopen(root)])
    return Listing(os.path.basename(root), list(_below(root, "", avoid)))


def _below(folder: str, prefix: str, avoid: Sequence[str]) -> Iterator[File]:
    entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    if prefix and any(entry.name == MANIFEST for entry in entries):
        return
    for entry in entries:
        if entry.path in avoid:
            continue
        if entry.is_dir():
            yield from _below(entry.path, f"{prefix}{entry.name}/", avoid)
        elif entry.is_file():
            yield _local(entry.path, prefix + entry.name)


def _local(uri: str, path: str) -> File:
    stat = os.stat(uri)
    return File(uri, path, stat.st_size, stat.st_mtime, partial(_open, uri), local_path=uri)


def _open(path: str) -> BinaryIO:
    return open(path, "rb")


def reopen(uri: str) -> File:
    """The file that has this `File.uri`."""
    return _local(uri, os.path.basename(uri))


def is_gone(uri: str) -> bool:
    """Whether the file that had this URI is known to be there no longer."""
    return not os.path.exists(uri)
