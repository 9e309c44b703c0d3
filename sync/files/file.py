"""A file as readers see it, wherever it lies."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import BinaryIO

from tlsync.errors import NotALog
from tlsync.files import text
from tlsync.files.streams import chunks_of

HEAD_BYTES = 64 * 1024
SAMPLE_WINDOWS = 16
PACKED_SAMPLE_BYTES = 16 * 1024**2
MAX_DOCUMENT_BYTES = 2 * 1024**3


@dataclass(eq=False)
class File:
    # An absolute path, or a URL without credentials.
    uri: str
    # Below PATH, with forward slashes and without a compression suffix.
    path: str
    size: int
    mtime: float
    # Gives the content, decompressed. It must pickle, to reach a worker.
    opener: Callable[[], BinaryIO] = field(repr=False)
    # Compressed or packed: a seek costs as much as reading up to there.
    packed: bool = False
    # For libraries that need a real file. None when it is remote, packed or in memory.
    local_path: str | None = None
    # Being watched and not yet ended: an unfinished last line is held back by `blocks`, and the
    # reader holds back any point that more of the log could still move or change.
    live: bool = False
    # Given as a PATH, not found below one.
    named: bool = False
    # The files of its run folder, itself included.
    folder: Sequence[File] = field(default=(), repr=False)
    claimed: list[File] = field(default_factory=list, repr=False)

    @classmethod
    def from_bytes(cls, content: bytes, path: str = "log", mtime: float = 0.0) -> File:
        return cls(path, path, len(content), mtime, partial(io.BytesIO, content), named=True)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def open(self) -> BinaryIO:
        return self.opener()

    def claim(self, other: File) -> None:
        """Say that `other`, of the same folder, is covered by this file's reading."""
        self.claimed.append(other)

    @cached_property
    def head(self) -> bytes:
        """The first bytes, undecoded."""
        with self.open() as stream:
            return stream.read(HEAD_BYTES)

    @cached_property
    def encoding(self) -> str | None:
        """None for a binary file."""
        return text.encoding_of(self.head)

    @cached_property
    def start(self) -> bytes:
        """`head` as UTF-8, with LF for CRLF and no BOM. Empty for a binary file."""
        return text.to_utf8(self.head, self.encoding) if self.encoding else b""

    @cached_property
    def sample(self) -> bytes:
        """Like `start`, but all of a file up to 1 MB, and else windows from its whole length.

        Of a packed file they come from the first 16 MB.
        """
        if self.encoding is None or len(self.head) < HEAD_BYTES:
            return self.start
        with self.open() as stream:
            if self.packed:
                content = stream.read(PACKED_SAMPLE_BYTES)
                windows = _windows(io.BytesIO(content), len(content))
            else:
                windows = _windows(stream, self.size)
        return text.to_utf8(windows, self.encoding)

    def blocks(self, size: int | None = None) -> Iterator[bytes]:
        """The text, like `start`, 4 MB or `size` at a time. All but the last end in LF or CR."""
        size = size or text.BLOCK_BYTES
        with self._content() as stream:
            yield from text.blocks(stream, self.encoding or "utf_8", size, whole_lines=self.live)

    def text(self) -> bytes:
        """All of the text, like `start`, for a document that cannot be read line by line."""
        too_large = f"larger than the limit of {MAX_DOCUMENT_BYTES >> 30} GB for one document"
        if self.size > MAX_DOCUMENT_BYTES:
            raise NotALog(too_large, notable=True)
        with self._content() as stream:
            chunks = chunks_of(stream, MAX_DOCUMENT_BYTES + 1) if self.packed else [stream.read()]
            content = b"".join(chunks)
        if len(content) > MAX_DOCUMENT_BYTES:
            raise NotALog(too_large, notable=True)
        return text.to_utf8(content, self.encoding or "utf_8")

    def _content(self) -> BinaryIO:
        """A small file is all in its head, which spares a second request or unpacking."""
        return io.BytesIO(self.head) if len(self.head) < HEAD_BYTES else self.open()

    def release(self) -> None:
        """Drop the cached bytes, so that a folder of many files needs the memory of one."""
        for cached in ("head", "start", "sample"):
            self.__dict__.pop(cached, None)


def _windows(stream: BinaryIO, size: int) -> bytes:
    if size <= SAMPLE_WINDOWS * HEAD_BYTES:
        return stream.read(SAMPLE_WINDOWS * HEAD_BYTES)
    windows = []
    for index in range(SAMPLE_WINDOWS):
        offset = (size - HEAD_BYTES) * index // (SAMPLE_WINDOWS - 1)
        stream.seek(offset - offset % 4)  # on a character's edge in UTF-16 and UTF-32
        windows.append(stream.read(HEAD_BYTES))
    return b"".join(windows)
