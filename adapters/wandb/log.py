"""The framing of a .wandb file, which is LevelDB's log format.

The file is a row of 32 KiB blocks. A record that does not fit its block goes on in the next, and
each of its pieces has a header: a CRC32, a length, and which piece it is.
"""

import struct
from collections.abc import Iterator
from typing import BinaryIO
from zlib import crc32

import numpy as np

from tlsync.adapters.tensorboard.wire import PADDING, Spans
from tlsync.errors import ReadError

BLOCK_BYTES = 32 * 1024
BATCH_BYTES = 1024**2
MAX_RECORD_BYTES = 256 * 1024**2

_FILE_HEADER_BYTES, _HEADER_BYTES, _VERSION = 7, 7, b"\0"
_WHOLE, _FIRST, _LAST = 1, 2, 4
_header_at = struct.Struct("<IHB").unpack_from


class Log:
    """Yields the intact records, a batch at a time, and then tells how the file ended."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        # The file ends inside a record, as it does while being written.
        self.cut = False
        # Blocks with a wrong checksum. The rest of such a block is left out.
        self.damaged = 0
        self._unfinished: bytearray | None = None

    def __iter__(self) -> Iterator[Spans]:
        block = self._stream.read(BLOCK_BYTES)
        if block[_FILE_HEADER_BYTES - 1 : _FILE_HEADER_BYTES] not in (_VERSION, b""):
            raise ReadError("it is in a newer format of W&B's; export the run's history as CSV")
        records: list[bytes | bytearray] = []
        start, size = _FILE_HEADER_BYTES, 0
        while block:
            self._read_block(block, start, records)
            block, start, size = self._stream.read(BLOCK_BYTES), 0, size + BLOCK_BYTES
            if size >= BATCH_BYTES or not block:
                yield _spans(records)
                records, size = [], 0
        self.cut |= self._unfinished is not None

    def _read_block(self, block: bytes, at: int, records: list[bytes | bytearray]) -> None:
        """Each record keeps the last byte of its header, which the checksum covers too."""
        last_header = len(block) - _HEADER_BYTES
        while at <= last_header:
            checksum, length, piece = _header_at(block, at)
            start = at + _HEADER_BYTES
            at = start + length
            content = block[start - 1 : at]
            if crc32(content) != checksum:
                # A machine that goes down can leave zeros in place of the last writes.
                cut = len(block) < at <= BLOCK_BYTES or not any(block[at - 1 :] or b"\1")
                self.cut, self.damaged = self.cut or cut, self.damaged + (not cut)
                self._unfinished = None
                return
            if piece == _WHOLE:
                records.append(content)
            elif piece == _FIRST:
                self._unfinished = bytearray(content)
            elif self._unfinished is not None:
                self._unfinished += content[1:]
                if len(self._unfinished) > MAX_RECORD_BYTES:
                    raise ReadError(f"a record is over the limit of {MAX_RECORD_BYTES >> 20} MB")
                if piece == _LAST:
                    records.append(self._unfinished)
                    self._unfinished = None
        self.cut |= at < len(block) < BLOCK_BYTES


def _spans(records: list[bytes | bytearray]) -> Spans:
    sizes = np.fromiter(map(len, records), np.int64, len(records))
    data = np.frombuffer(b"".join([*records, bytes(PADDING)]), np.uint8)
    ends = np.cumsum(sizes)
    return Spans(data, ends - sizes + 1, ends, np.arange(len(records)))
