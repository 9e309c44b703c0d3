"""Stretches of a block's text, handled in bulk. Many look alike, and each look is parsed once."""

from collections import defaultdict
from itertools import count

import numpy as np
from numpy.typing import NDArray

from tlsync.model import Bytes, Ints

_NO_DIGITS = bytes.maketrans(b"123456789", b"000000000")


class Block:
    """Its text begins with a line feed."""

    def __init__(self, text: bytes) -> None:
        self.text = text
        self.codes: Bytes = np.frombuffer(text, np.uint8)
        self.line_ends = np.append(self.places(b"\n"), len(text))

    def places(self, byte: bytes) -> Ints:
        return np.flatnonzero(self.codes == ord(byte))

    def line_of(self, places: Ints) -> Ints:
        return np.searchsorted(self.line_ends, places)

    def joined(self, starts: Ints, ends: Ints) -> bytes:
        """The stretches, with a line feed between them."""
        apart = np.ones(len(starts) + 1, bool)
        apart[1:-1] = (starts[1:] != ends[:-1] + 1) | (self.codes[starts[1:] - 1] != ord("\n"))
        spans = map(slice, starts[apart[:-1]].tolist(), ends[apart[1:]].tolist())
        return b"\n".join(map(self.text.__getitem__, spans))

    def shapes(self, starts: Ints, ends: Ints) -> tuple[list[bytes], Ints]:
        """What is different among stretches whose digits are all 0, and which of it each is."""
        return distinct(self.joined(starts, ends).translate(_NO_DIGITS))

    def strings(self, starts: Ints, size: int) -> NDArray[np.bytes_]:
        everywhere: NDArray[np.bytes_] = np.ndarray(
            max(0, len(self.text) - size + 1), f"S{size}", self.text, strides=(1,)
        )
        return everywhere[starts]

    def integers(self, starts: Ints, ends: Ints) -> Ints:
        """The values of runs of digits. An empty one is 0."""
        values = np.zeros(len(starts), np.int64)
        for back in range((ends - starts).max(initial=0), 0, -1):
            at = ends - back
            values = values * 10 + (self.codes.take(at, mode="clip") & 0x0F) * (at >= starts)
        return values


def distinct(joined: bytes) -> tuple[list[bytes], Ints]:
    """The different lines of a text, and which of them each line is."""
    numbers: dict[bytes, int] = defaultdict(count().__next__)
    pieces = joined.split(b"\n") if joined else []
    which = np.fromiter(map(numbers.__getitem__, pieces), np.int64, len(pieces))
    return list(numbers), which
