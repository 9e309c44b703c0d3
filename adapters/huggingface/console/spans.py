"""Stretches of a block's text, handled in bulk. Many look alike, and each look is parsed once."""

import numpy as np
from numpy.typing import NDArray

from tlsync.adapters.bulk import arrow
from tlsync.adapters.bulk.stretches import bounds_after
from tlsync.adapters.bulk.templates import in_each_copy, templates_of
from tlsync.model import Bytes, Ints


class Block:
    """Its text begins with a line feed."""

    def __init__(self, text: bytes) -> None:
        self.text = text
        self.codes: Bytes = np.frombuffer(text, np.uint8)
        self._line_starts = bounds_after(self.codes == ord("\n"))
        self.line_ends = np.append(self._line_starts[1:] - 1, len(text))
        self._templates = templates_of(self.codes, np.append(self._line_starts, len(text)))
        # The templates of its lines. What is found in them is found `everywhere`.
        self.looks = self._templates.text

    def everywhere(self, places: Ints) -> tuple[Ints, Ints]:
        """Where these rising places in `looks` are in the text, and which of them each is."""
        templates = self._templates
        return in_each_copy(places, templates.bounds, templates.of_line, self._line_starts)

    def line_of(self, places: Ints) -> Ints:
        return np.searchsorted(self.line_ends, places)

    def shapes(self, starts: Ints, ends: Ints) -> tuple[list[bytes], Ints]:
        """The templates of the stretches, and which of them each has."""
        templates = templates_of(*arrow.contents(arrow.stretches(self.codes, starts, ends)))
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
