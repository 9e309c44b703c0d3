"""Listing a tar archive, in one pass."""

from __future__ import annotations

import io
import posixpath
import tarfile
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO, cast

from tlsync.errors import NotALog, ReadError
from tlsync.files import compression, kinds
from tlsync.files.compression import CutShort, damage_explained
from tlsync.files.data_sets import FirstFiles
from tlsync.files.members import Archive, Contents, Member, member_name
from tlsync.files.streams import CHUNK_BYTES, stream_of
from tlsync.files.tar_cursor import Span, Tarball, cursor, opener

# How the checkpoints that torch saves as `.tar` begin.
_ZIP_OR_PICKLE = (b"PK\3\4", b"\x80")


def contents(archive: Archive, *, probing: bool) -> Contents:
    """With `probing`, gives up on an archive that begins like a data set."""
    with archive.open() as stream:
        head = stream.read(8)
    if head.startswith(_ZIP_OR_PICKLE):
        raise NotALog(kinds.WEIGHTS)
    tarball = Tarball(archive.open, compressed=compression.codec_of(head) is not None)
    if tarball.compressed:
        unpack = partial(compression.unpack, archive.open, compression.ARCHIVE_RATIO)
        tarball.open = partial(stream_of, unpack)
    found = Contents()
    try:
        with damage_explained(), tarball.open() as stream:
            for member in _members(archive, tarball, stream, probing):
                found.members.append(member)
    except ReadError as error:
        # Only the checksum at its end shows that the start of a compressed stream is sound.
        if tarball.compressed:
            raise
        found.error = error
    # A folder is read when its last file has gone by, so only its own files need to wait.
    ends = {posixpath.dirname(member.name): at for at, member in enumerate(found.members)}
    found.members.sort(key=lambda member: ends[posixpath.dirname(member.name)])
    return found


def _members(
    archive: Archive, tarball: Tarball, stream: BinaryIO, probing: bool
) -> Iterator[Member]:
    first_files = FirstFiles(archive, probing)
    files: dict[str, Member] = {}
    for info in _headers(stream):
        name, span = member_name(info.name), Span(info.offset_data, info.size)
        if info.islnk() and (original := files.get(member_name(info.linkname))):
            yield original._replace(name=name)
        elif info.isreg() and not info.issparse():
            if kinds.path_kind(name) or kinds.is_archive(name):
                first_files.see(name, span.size, b"")
            else:
                compression.check_expansion(span.size, archive.size, compression.FILE_RATIO)
                head = stream.read(min(span.size, CHUNK_BYTES))
                first_files.see(name, span.size, head)
                tarball.wanted.append(span)
                if tarball.compressed:
                    cursor.offer(tarball, span, head, stream)
            _skip_to(span.offset + span.size, stream)
            files[name] = Member(name, span.size, info.mtime, opener(tarball, span))
            yield files[name]
        elif not info.isdir():
            yield Member(name, 0, info.mtime, None)
    if tarball.compressed:
        stream.seek(0, io.SEEK_END)  # which checks the checksum


def _headers(stream: BinaryIO) -> Iterator[tarfile.TarInfo]:
    watched = _Watched(stream)
    with tarfile.TarFile(fileobj=cast(BinaryIO, watched)) as tar:
        while info := tar.next():
            cast(Any, tar).members.clear()
            yield info
    # `tarfile` stops without a word at a missing or broken header.
    if len(watched.last) < tarfile.BLOCKSIZE:
        raise CutShort
    if any(watched.last):
        raise tarfile.ReadError("a header is broken")


class _Watched:
    """The stream that `tarfile` reads headers from."""

    def __init__(self, stream: BinaryIO) -> None:
        self._read, self.seek, self.tell = stream.read, stream.seek, stream.tell
        self.last = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= CHUNK_BYTES:
            raise tarfile.ReadError(f"a header is over the limit of {CHUNK_BYTES >> 10} kB")
        self.last = self._read(size)
        if 0 < len(self.last) < size or (size == 1 and not self.last):
            raise CutShort
        return self.last


def _skip_to(end: int, stream: BinaryIO) -> None:
    if stream.tell() < end:
        stream.seek(end - 1)
        if not stream.read(1):
            raise CutShort
