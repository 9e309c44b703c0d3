"""Zip archives."""

from __future__ import annotations

import time
import weakref
import zipfile
from functools import lru_cache, partial

from tlsync.errors import NotALog, ReadError
from tlsync.files import kinds
from tlsync.files.compression import ARCHIVE_RATIO, FILE_RATIO, check_expansion, damage_explained
from tlsync.files.members import Archive, Contents, Member, member_name
from tlsync.files.streams import Chunks, chunks_of, stream_of

_ENCRYPTED = 0x1
# `zipfile` unpacks each block of these whole, however large it grows.
_UNBOUNDED = (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)


def contents(archive: Archive) -> Contents:
    members, total = [], 0
    for index, info in enumerate(_opened(archive).infolist()):
        name = member_name(info.filename)
        if name.endswith("/data.pkl") and f"{name[:-8]}version" in _opened(archive).NameToInfo:
            raise NotALog(kinds.WEIGHTS)
        if not info.filename.endswith(("/", "\\")):
            is_link = info.external_attr >> 28 == 0xA
            opener = None if is_link else partial(stream_of, partial(_chunks, archive, index))
            mtime = time.mktime((*info.date_time, 0, 0, -1))
            members.append(Member(name, info.file_size, mtime, opener))
            total += 0 if kinds.path_kind(name) else info.file_size
    # Members can overlap, each of them within the limit.
    check_expansion(total, archive.size, ARCHIVE_RATIO)
    return Contents(sorted(members, key=lambda member: member.name.split("/")))


@lru_cache(maxsize=4)
def _opened(archive: Archive) -> zipfile.ZipFile:
    """Kept open, since opening reads the whole list of members."""
    stream = archive.open()
    try:
        with damage_explained():
            opened = zipfile.ZipFile(stream)
    except BaseException:
        stream.close()
        raise
    weakref.finalize(opened, stream.close)
    return opened


def _chunks(archive: Archive, index: int) -> Chunks:
    opened = _opened(archive)
    info = opened.infolist()[index]
    if info.flag_bits & _ENCRYPTED or info.compress_type in _UNBOUNDED:
        raise ReadError("encrypted, or zipped with bzip2 or LZMA; unpack the archive yourself")
    check_expansion(info.file_size, info.compress_size, FILE_RATIO)
    with damage_explained(), opened.open(info) as stream:
        yield from chunks_of(stream)
