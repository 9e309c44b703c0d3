"""The framing of a .wandb file, which is LevelDB's log format.

The file is a row of 32 KiB blocks. A record that does not fit its block goes on in the next, and
each of its pieces has a header: a CRC32, a length, and which piece it is.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO

import numpy as np
from fastcrc import crc32

from tlsync.adapters.bulk import arrow
from tlsync.adapters.tensorboard.wire import PADDING, Spans, unaligned
from tlsync.errors import ReadError
from tlsync.model import Bytes, Ints, Mask

BLOCK_BYTES = 32 * 1024
BATCH_BYTES = 4 * 1024**2
MAX_RECORD_BYTES = 256 * 1024**2

_FILE_HEADER_BYTES, _VERSION = 7, b"\0"
_LENGTH_AT, _KIND_AT, _HEADER_BYTES = 4, 6, 7
_WHOLE, _FIRST, _MIDDLE, _LAST = 1, 2, 3, 4
# The CRC32 of these four bytes is 0. XORed into a right checksum, they bring a running CRC back to
# its start, so any number of pieces, each with that behind it, have a CRC of 0.
_RESET = np.uint32(0x6DD90A9D)


class Log:
    """Yields the intact records, a batch at a time, and then tells how the file ended."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        # The file ends inside a record, as it does while being written.
        self.cut = False
        # Blocks with a wrong checksum. The rest of such a block is left out.
        self.damaged = 0

    def __iter__(self) -> Iterator[Spans]:
        fresh = self._stream.read(BATCH_BYTES)
        if fresh[_FILE_HEADER_BYTES - 1 : _FILE_HEADER_BYTES] not in (_VERSION, b""):
            raise ReadError("it is in a newer format of W&B's; export the run's history as CSV")
        rest, start = b"", _FILE_HEADER_BYTES
        while fresh:
            data = np.frombuffer(b"".join((rest, fresh, bytes(PADDING))), np.uint8)
            size = len(data) - PADDING
            records, unfinished = _records(data, *self._intact_pieces(data, start, size))
            yield records
            start = unfinished % BLOCK_BYTES if unfinished < size else 0
            rest = data[unfinished - start : size].tobytes()
            if len(rest) > MAX_RECORD_BYTES:
                raise ReadError(f"a record is over the limit of {MAX_RECORD_BYTES >> 20} MB")
            # What is written after a short read belongs to a block that was half seen.
            fresh = b"" if size % BLOCK_BYTES else self._stream.read(max(BATCH_BYTES, len(rest)))
        self.cut |= bool(rest)

    def _intact_pieces(self, data: Bytes, start: int, size: int) -> tuple[Ints, Ints, Ints]:
        """Where they start and end, and where damage begins."""
        starts, ends = _pieces(data, start, size)
        block_ends = (starts | BLOCK_BYTES - 1) + 1
        is_intact = ends <= np.minimum(block_ends, size)
        is_intact[is_intact] = _checked(data, starts[is_intact], ends[is_intact])
        wrong = np.flatnonzero(~is_intact)
        wrong = wrong[np.unique(block_ends[wrong], return_index=True)[1]]
        for piece in wrong.tolist():
            end, block_end = ends[piece], block_ends[piece]
            # A machine that goes down can leave zeros in place of the last writes.
            cut = bool(end <= block_end and (end > size or not data[end - 1 : block_end].any()))
            self.cut, self.damaged = self.cut or cut, self.damaged + (not cut)
            is_intact[piece : starts.searchsorted(block_end)] = False
        last_block = size - size % BLOCK_BYTES
        if not (starts[wrong] >= last_block).any():  # it may end inside a header
            self.cut |= bool(max(start, last_block, *ends[is_intact][-1:]) < size)
        return starts[is_intact], ends[is_intact], starts[wrong]


def _pieces(data: Bytes, start: int, size: int) -> tuple[Ints, Ints]:
    """By their lengths. No piece crosses a block, so all blocks are walked at once."""
    lengths = unaligned(data[_LENGTH_AT:], "<u2")
    at = np.arange(0, size, BLOCK_BYTES)
    last_header = np.minimum(at + BLOCK_BYTES, size) - _HEADER_BYTES
    at[0] = start
    found = [at[:0]]
    while len(at := at[(going := at <= last_header)]):
        found.append(at)
        at, last_header = at + _HEADER_BYTES + lengths[at], last_header[going]
    starts = np.sort(np.concatenate(found))
    return starts, starts + _HEADER_BYTES + lengths[starts]


def _checked(data: Bytes, starts: Ints, ends: Ints) -> Mask:
    """Which pieces match their checksum, which covers the last byte of the header too."""
    covered, bounds = arrow.contents(arrow.stretches(data, starts + _KIND_AT, ends + 4))
    if len(starts):
        unaligned(covered, "<u4")[bounds[1:] - 4] = unaligned(data, "<u4")[starts] ^ _RESET
    if not crc32.iso_hdlc(covered.data):
        return np.ones(len(starts), bool)
    return np.array([not crc32.iso_hdlc(covered.data[a:b]) for a, b in pairwise(bounds.tolist())])


def _records(data: Bytes, starts: Ints, ends: Ints, damage: Ints) -> tuple[Spans, int]:
    """The records whose pieces are all there, and where an unfinished one starts, or the end."""
    size = len(data) - PADDING
    kinds = data.take(starts + _KIND_AT)
    # For each piece and for the end, whether the piece before it goes on there.
    joins = np.append(False, (kinds == _FIRST) | (kinds == _MIDDLE))
    joins[:-1] &= (kinds == _MIDDLE) | (kinds == _LAST)
    joins[starts.searchsorted(damage)] = False
    opening = np.flatnonzero(~joins)
    first, last = opening[:-1], opening[1:] - 1
    is_whole = (kinds[first] == _WHOLE) | ((kinds[first] == _FIRST) & (kinds[last] == _LAST))
    is_unfinished = joins[-1] and kinds[opening[-1]] == _FIRST

    content, bounds = arrow.contents(
        arrow.stretches(data, np.append(starts + _HEADER_BYTES, size), np.append(ends, len(data)))
    )
    first, last = first[is_whole], last[is_whole]
    records = Spans(content, bounds[first], bounds[last + 1], np.arange(len(first)))
    return records, int(starts[opening[-1]]) if is_unfinished else size
