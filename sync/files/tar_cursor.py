"""Reading the members of a tar archive.

A compressed one can only be read from the front, while readers open files often and in any order.
So one cursor moves through the archive, and the members that it passes wait in a cache of fixed
size, compressed again. A worker process is sent a member's content and never reads the archive.
"""

from __future__ import annotations

import io
import threading
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from itertools import chain
from typing import Any, BinaryIO, NamedTuple, NoReturn

from cachetools import FIFOCache, LRUCache

from tlsync.errors import ReadError
from tlsync.files.compression import ZSTD, Opener
from tlsync.files.file import PACKED_SAMPLE_BYTES
from tlsync.files.streams import CHUNK_BYTES, Chunks, chunks_of, stream_of

CACHE_BYTES = 16 * 1024**2
# Of a larger member only the start is cached: enough to tell a data set from a log.
MAX_CACHED_MEMBER = 256 * 1024**2

zstd = import_module(ZSTD)


class Span(NamedTuple):
    offset: int
    size: int


@dataclass(eq=False)
class Tarball:
    open: Opener
    compressed: bool
    # The members that a reader may ask for, by offset.
    wanted: list[Span] = field(default_factory=list)


def opener(tarball: Tarball, span: Span) -> Opener:
    if tarball.compressed:
        return _Cached(tarball, span)
    return partial(stream_of, partial(_chunks, b"", tarball.open, span))


def _chunks(cached: bytes, open_tar: Opener, span: Span) -> Chunks:
    """A member: its start from `cached`, and any more of it from the archive."""
    done = 0
    if cached:
        with zstd.open(io.BytesIO(cached)) as stream:
            for chunk in chunks_of(stream):
                done += len(chunk)
                yield chunk
    if done < span.size:
        with open_tar() as stream:
            stream.seek(span.offset + done)
            yield from chunks_of(stream, span.size - done)


@dataclass(slots=True)
class _Cached:
    """The opener of a member of a compressed archive."""

    tarball: Tarball
    span: Span

    def __call__(self) -> BinaryIO:
        return stream_of(self._content())

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return partial, (stream_of, self._content())
        except (ReadError, OSError) as error:
            return partial, (_refuse, str(error))

    def _content(self) -> Callable[[], Chunks]:
        cached = cursor.fetch(self.tarball, self.span)
        return partial(_chunks, cached, self.tarball.open, self.span)


def _refuse(reason: str) -> NoReturn:
    raise ReadError(reason)


def _cache_cost(cached: bytes) -> int:
    """However large they are, the files of one run folder fit together."""
    return min(len(cached) + 200, CACHE_BYTES // 16)


class _Cursor:
    """The one place at which a compressed archive is open, and the members near it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: FIFOCache[tuple[Tarball, Span], bytes] = FIFOCache(CACHE_BYTES, _cache_cost)
        self._served: LRUCache[tuple[Tarball, Span], bytes] = LRUCache(CACHE_BYTES, _cache_cost)
        self._open: tuple[Tarball, BinaryIO] | None = None

    def offer(self, tarball: Tarball, span: Span, head: bytes, rest: BinaryIO) -> None:
        """While there is room, keep what the listing passes: a small archive is read once."""
        with self._lock:
            if self._waiting.currsize + min(span.size, CACHE_BYTES) < CACHE_BYTES:
                chunks = chain([head], chunks_of(rest, span.size - len(head)))
                self._waiting[tarball, span] = _compressed(chunks)

    def fetch(self, tarball: Tarball, span: Span) -> bytes:
        key = tarball, span
        with self._lock:
            if key not in self._served:
                self._served[key] = self._waiting.pop(key, b"") or self._advance(tarball, span)
            return self._served[key]

    def _advance(self, tarball: Tarball, span: Span) -> bytes:
        previous, self._open = self._open, None
        if previous and previous[0] is tarball and previous[1].tell() <= span.offset:
            stream = previous[1]
        else:
            if previous:
                previous[1].close()
            stream = tarball.open()
        first, last = (bisect_left(tarball.wanted, (at,)) for at in (stream.tell(), span.offset))
        for passed in tarball.wanted[first:last]:
            if (tarball, passed) not in self._served and (tarball, passed) not in self._waiting:
                self._waiting[tarball, passed] = _taken(stream, passed)
        cached = _taken(stream, span)
        self._open = tarball, stream
        return cached


def _taken(stream: BinaryIO, span: Span) -> bytes:
    stream.seek(span.offset)
    size = span.size if span.size <= MAX_CACHED_MEMBER else PACKED_SAMPLE_BYTES + CHUNK_BYTES
    return _compressed(chunks_of(stream, size))


def _compressed(chunks: Iterable[bytes]) -> bytes:
    packer = zstd.ZstdCompressor(level=1)
    return b"".join([*map(packer.compress, chunks), packer.flush()])


cursor = _Cursor()
