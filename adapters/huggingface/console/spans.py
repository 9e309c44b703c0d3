"""Stretches of a block's text, handled in bulk. Many look alike, and each look is parsed once."""

import numpy as np
from numpy.typing import NDArray

from tlsync.adapters.bulk import arrow
from tlsync.adapters.bulk.templates import templates_of
from tlsync.model import Bytes, Ints


class Block:
    """Its text begins with a line feed."""

    def __init__(self, text: bytes) -> None:
        self.text = text
        self.codes: Bytes = np.frombuffer(text, np.uint8)
        is_landmark = self.codes.view(np.int8) > ord("z")
        is_landmark |= self.codes == ord("\n")
        is_landmark |= self.codes == ord("%")
        self._places = is_landmark.nonzero()[0]
        self._landmarks = self.codes.take(self._places)
        self.line_ends = np.append(self.places(b"\n"), len(text))

    def places(self, landmarks: bytes) -> Ints:
        """Of line feeds, percent signs or braces."""
        wanted = np.logical_or.reduce([self._landmarks == byte for byte in landmarks])
        return self._places.compress(wanted)

    def line_of(self, places: Ints) -> Ints:
        return np.searchsorted(self.line_ends, places)

    def joined(self, starts: Ints, ends: Ints) -> tuple[Bytes, Ints]:
        """The stretches end to end, and their bounds."""
        return arrow.contents(arrow.stretches(self.codes, starts, ends))

    def shapes(self, starts: Ints, ends: Ints) -> tuple[list[bytes], Ints]:
        """The templates of the stretches, and which of them each has."""
        templates = templates_of(*self.joined(starts, ends))
        return arrow.strings(templates.text, templates.bounds).to_pylist(), templates.of_line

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
