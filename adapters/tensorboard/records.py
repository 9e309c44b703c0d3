"""The framing of an event file: a length, its checksum, an event, its checksum."""

from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO

import numpy as np

from tlsync.adapters.tensorboard import checksum
from tlsync.adapters.tensorboard.wire import PADDING, Spans, unaligned
from tlsync.errors import ReadError
from tlsync.model import Bytes, Ints

BLOCK_BYTES = 2 * 1024**2
MAX_RECORD_BYTES = 2 * 1024**3  # protobuf's own limit
HEADER_BYTES, FRAME_BYTES = 12, 16
# What nearly every event begins with.
_WALL_TIME_KEY = 0x09
# The CRC32C of these four bytes is 0. XORed into a right checksum, they bring a running CRC back
# to its start, so a block with any number of right checksums has a CRC of 0.
_RESET = np.uint32(0x9BE09BAB)


def is_header(content: bytes) -> bool:
    return checksum.of_bytes(content[:8]) == content[8:HEADER_BYTES]


class Records:
    """Yields a file's intact events, a block at a time, and then tells how the file ended."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        # The end of the last whole record.
        self.offset = 0
        # The file ends inside a record, as it does while being written.
        self.cut = False
        # A length is wrong, so nothing after `offset` can be found.
        self.broken = False
        # Records left out for a wrong checksum.
        self.damaged = 0

    def __iter__(self) -> Iterator[Spans]:
        rest = b""
        while fresh := self._stream.read(max(BLOCK_BYTES, len(rest))):
            block = bytearray().join((rest, fresh, bytes(PADDING)))
            size = len(block) - PADDING
            data = np.frombuffer(block, np.uint8)
            bounds = _bounds(data, size)
            intact, end = self._check(data, bounds)
            rest = bytes(block[end:size])
            self.offset += end
            starts, ends = bounds[:-1][intact] + HEADER_BYTES, bounds[1:][intact] - 4
            yield Spans(data, starts, ends, np.arange(len(starts)))
            if end < bounds[-1] or (len(rest) >= HEADER_BYTES and not is_header(rest)):
                # A machine that goes down can leave zeros in place of the last writes.
                self.cut = not any(block[end + HEADER_BYTES : size]) and self._only_zeros_follow()
                self.broken = not self.cut
                return
            if len(rest) > MAX_RECORD_BYTES:
                raise ReadError(f"a record is over the limit of {MAX_RECORD_BYTES >> 30} GB")
        self.cut = bool(rest)

    def _check(self, data: Bytes, bounds: Ints) -> tuple[slice | Ints, int]:
        """Which records are intact, and where the last one with a right length ends."""
        words, view = unaligned(data, "<u4"), data.data
        original = [(at, words[at]) for at in (bounds[:-1] + 8, bounds[1:] - 4)]
        for at, stored in original:
            words[at] = checksum.unmasked(stored) ^ _RESET
        end = int(bounds[-1])
        if not checksum.crc32c(view[:end]):
            return slice(None), end
        intact = []
        for index, (start, stop) in enumerate(pairwise(bounds.tolist())):
            if checksum.crc32c(view[start : start + HEADER_BYTES]):
                end = start
                break
            if checksum.crc32c(view[start:stop]):
                self.damaged += 1
            else:
                intact.append(index)
        for at, stored in original:
            words[at] = stored
        return np.array(intact, np.int64), end

    def _only_zeros_follow(self) -> bool:
        while block := self._stream.read(BLOCK_BYTES):
            if block.strip(b"\0"):
                return False
        return True


def _bounds(data: Bytes, size: int) -> Ints:
    """Where each whole record starts, and where the last one ends.

    Each length leads to the next record. Likely starts that lead to each other are taken at once.
    """
    is_likely = data[HEADER_BYTES : HEADER_BYTES + size] == _WALL_TIME_KEY
    # The high bytes of a length.
    is_likely &= data[4 : 4 + size] == 0
    is_likely &= data[7 : 7 + size] == 0
    likely = is_likely.nonzero()[0]
    lengths = unaligned(data, "<u8")
    is_last = np.ones(len(likely), bool)
    is_last[:-1] = lengths[likely[:-1]].view(np.int64) != np.diff(likely) - FRAME_BYTES
    ends = np.flatnonzero(is_last) + 1
    starts = np.append(0, ends)[:-1]
    chains = dict(zip(likely[starts].tolist(), pairwise([0, *ends.tolist()]), strict=True))

    found: list[Ints | list[int]] = []
    at = 0
    while at <= size:
        found.append(likely[slice(*chains[at])] if at in chains else [at])
        at = int(found[-1][-1])
        at += int(lengths[at]) + FRAME_BYTES
    return np.concatenate(found)
