"""An archive that lies beside the folder it was unpacked into would give each run twice."""

import posixpath
from collections import defaultdict
from contextlib import suppress
from itertools import zip_longest

from tlsync.errors import ReadError
from tlsync.files.file import File
from tlsync.files.sieve import Sieve
from tlsync.files.streams import chunks_of


def without_twins(files: list[File], sieve: Sieve) -> list[File]:
    """Whole folders are left out or kept, so that a differing log keeps its config."""
    originals = {file.path: file for file in files}
    originals |= {file.path: file for file in files if not file.packed}
    if len(originals) == len(files):
        return files
    folders: dict[str, list[File]] = defaultdict(list)
    for file in files:
        folders[posixpath.dirname(file.uri)].append(file)
    copies = set()
    for folder, own in folders.items():
        if all(_is_copy(file, originals[file.path]) for file in own):
            copies.add(folder)
            original = posixpath.dirname(originals[own[0].path].uri)
            sieve.skip(folder, f"the same files are in {original}")
    return [file for file in files if posixpath.dirname(file.uri) not in copies]


def _is_copy(file: File, other: File) -> bool:
    if file is other or file.size != other.size:
        return False
    with suppress(OSError, ReadError), file.open() as one, other.open() as two:
        return all(a == b for a, b in zip_longest(chunks_of(one), chunks_of(two)))
    return False
