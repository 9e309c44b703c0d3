"""gzip, bzip2, xz and Zstandard, with a limit on how far a file may expand."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import BinaryIO

from tlsync.errors import ReadError, TlsyncError
from tlsync.files import kinds
from tlsync.files.file import File
from tlsync.files.streams import CHUNK_BYTES, Chunks, stream_of

# A file may unpack to `ALLOWANCE` plus `FILE_RATIO` times its size. A log of progress bars can
# pass that ratio, and then uses up some of the allowance. An archive of many such logs has one
# allowance for all, so its ratio is higher.
ALLOWANCE = 512 * 1024**2
FILE_RATIO = 200
ARCHIVE_RATIO = 1000
# This far into the allowance, the rest is measured before a reader gets more of it to hold.
_SUSPECT = 8 * 1024**2

ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
# The last is a skippable frame, with which pzstd starts.
_MODULES = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bz2",
    b"\xfd7zXZ\0": "lzma",
    b"\x28\xb5\x2f\xfd": ZSTD,
    b"\x50\x2a\x4d\x18": ZSTD,
}

Opener = Callable[[], BinaryIO]


class CutShort(ReadError):
    def __init__(self) -> None:
        super().__init__("cut short, perhaps by an unfinished copy; copy or pack it again")


class TooLarge(ReadError):
    def __init__(self, ratio: int) -> None:
        super().__init__(
            f"unpacks to more than the limit of {ALLOWANCE >> 20} MB plus {ratio} times its size; "
            "if it is a real log, unpack it yourself"
        )


def check_expansion(unpacked: int, packed: int, ratio: int) -> None:
    if unpacked - ratio * packed > ALLOWANCE:
        raise TooLarge(ratio)


def decompressed(file: File) -> File:
    """`file` as its readers see it."""
    path = kinds.without_compression(file.path)
    if path == file.path:
        return file
    opener = partial(stream_of, partial(unpack, file.opener, FILE_RATIO))
    return replace(file, path=path, opener=opener, packed=True, local_path=None)


def codec_of(head: bytes) -> str | None:
    """The module that opens a file which starts with `head`."""
    return next((module for magic, module in _MODULES.items() if head.startswith(magic)), None)


def unpack(opener: Opener, ratio: int) -> Chunks:
    measured = False
    with closing(_with_excess(opener, ratio)) as chunks:
        for chunk, excess in chunks:
            if excess > _SUSPECT and not measured:
                for _ in _with_excess(opener, ratio):
                    pass
                measured = True
            yield chunk


def _with_excess(opener: Opener, ratio: int) -> Generator[tuple[bytes, int], None, None]:
    """Each chunk, and by how many bytes the content so far exceeds `ratio`."""
    with opener() as packed:
        codec = codec_of(packed.read(8))
        if codec is None:
            raise ReadError("not compressed as its name says; rename it if it is a plain file")
        packed.seek(0)
        unpacked = 0
        with damage_explained(), import_module(codec).open(packed) as stream:
            while chunk := stream.read(CHUNK_BYTES):
                unpacked += len(chunk)
                check_expansion(unpacked, packed.tell(), ratio)
                yield chunk, unpacked - ratio * packed.tell()


@contextmanager
def damage_explained() -> Iterator[None]:
    """Each library has exceptions of its own for bad data, and some raise any."""
    try:
        yield
    except TlsyncError:
        raise
    except EOFError as error:
        raise CutShort from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise ReadError(f"damaged ({error}); copy or pack it again") from error
