"""A generator of chunks as a file, so that `with` blocks can close the layers of a packed file."""

from __future__ import annotations

import io
import sys
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from _typeshed import SupportsRead, WriteableBuffer

CHUNK_BYTES = 256 * 1024

Chunks = Generator[bytes, None, None]


def chunks_of(stream: SupportsRead[bytes], limit: int = sys.maxsize) -> Iterator[bytes]:
    while limit and (chunk := stream.read(min(limit, CHUNK_BYTES))):
        limit -= len(chunk)
        yield chunk


def stream_of(produce: Callable[[], Chunks]) -> BinaryIO:
    """A file of what `produce` yields. Seeking backwards starts it again."""
    return io.BufferedReader(_Replayed(produce))


class _Replayed(io.RawIOBase):
    def __init__(self, produce: Callable[[], Chunks]) -> None:
        self._produce = produce
        self._chunks, self._rest, self._position = produce(), memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        target = memoryview(buffer).cast("B")
        taken = self._take(len(target))
        target[: len(taken)] = taken
        return len(taken)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._take(sys.maxsize), b""))

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            self.seek(sys.maxsize)
        if whence != io.SEEK_SET:
            offset += self._position
        if offset < self._position:
            self._chunks.close()
            self._chunks, self._rest, self._position = self._produce(), memoryview(b""), 0
        while self._position < offset and self._take(offset - self._position):
            pass
        return self._position

    def close(self) -> None:
        self._chunks.close()
        super().close()

    def _take(self, count: int) -> memoryview:
        rest = self._rest or memoryview(next(filter(None, self._chunks), b""))
        taken, self._rest = rest[:count], rest[count:]
        self._position += len(taken)
        return taken
