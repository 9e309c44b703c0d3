"""Where a block's numbers are, and which of its lines look alike without them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tlsync.adapters.text.vocabulary import OTHER_CUE, PROSE_CUE, RECORD_CUE
from tlsync.model import Floats, Ints

Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]
T = TypeVar("T", bound=np.generic)

# What stands in a shape for a number.
SLOT = b"\0"
# Blank bytes around a block, so that every byte has neighbours to look at.
_MARGIN = 4
_FLOAT = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)$"


@dataclass(frozen=True)
class Shaped:
    """A block of lines. `step 10 loss 0.5` has the shape `step _ loss _` and two numbers."""

    # By their numbers. Shapes that are not worth reading are left out.
    shapes: dict[int, bytes]
    # For each line, the number of its shape, and the index of its first number.
    shape_of: Ints
    first_number: Ints
    text: bytes
    # Where each number starts and ends in `text`, in turn.
    edges: Ints

    def spelled(self, line: int) -> list[str]:
        """The numbers of one line, as printed."""
        edges = self.edges[2 * self.first_number[line] : 2 * self.first_number[line + 1]].tolist()
        return [self.text[a:b].decode() for a, b in zip(edges[::2], edges[1::2], strict=True)]

    def values(self, numbers: Ints) -> tuple[Floats, Mask | None]:
        """The values of some numbers and, if not all are, which are valid: `1.2.3` is not."""
        if not len(numbers):
            return np.empty(0), None
        texts = _strings(self.text, self.edges).take(_arrow(2 * numbers))
        try:
            return _numpy(texts.cast(pa.float64()), np.float64), None
        except pa.ArrowInvalid:
            matches = pc.match_substring_regex(texts, _FLOAT)
            valid = _numpy(matches.cast(pa.uint8()), np.uint8).view(np.bool_)
            values = np.full(len(numbers), np.nan)
            values[valid] = _numpy(texts.filter(matches).cast(pa.float64()), np.float64)
            return values, valid


def shaped(block: bytes) -> Shaped:
    """Every CR or LF ends a line, and `block` ends in one."""
    if SLOT in block or b"\r" in block or b"\b" in block:
        block = block.translate(bytes.maketrans(b"\0\r\b", b" \n "))
    text = b"".join((b" " * _MARGIN, block, b" " * _MARGIN))
    codes = np.frombuffer(text, np.uint8)
    in_number = _numbers(codes)
    changes = np.zeros(len(codes), np.bool_)
    np.not_equal(in_number[1:], in_number[:-1], out=changes[1:])

    kept = (changes | ~in_number) & ~_padding(codes, ascii_only=block.isascii())
    bits = pa.py_buffer(np.packbits(kept, bitorder="little"))
    blanked = _arrow(codes * (~in_number).view(np.uint8))
    rest = _numpy(
        blanked.filter(pa.Array.from_buffers(pa.bool_(), len(kept), [None, bits])), np.uint8
    )
    bounds = np.concatenate(([0], np.flatnonzero(rest == ord("\n")) + 1))
    encoded = _strings(rest, bounds).dictionary_encode()

    record, other, prose = (
        pc.match_substring_regex(encoded.dictionary, cue)
        for cue in (RECORD_CUE, OTHER_CUE, PROSE_CUE)
    )
    cued = pc.or_(record, pc.and_not(other, prose))
    indices = np.flatnonzero(_numpy(cued.cast(pa.uint8()), np.uint8)).tolist()
    shapes = dict(zip(indices, encoded.dictionary.filter(cued).to_pylist(), strict=True))
    shape_of = _numpy(encoded.indices, np.int32).astype(np.int64)
    slots = _numpy(pc.count_substring(encoded.dictionary, SLOT), np.int64)
    first_number = np.concatenate(([0], np.cumsum(slots[shape_of])))
    return Shaped(shapes, shape_of, first_number, text, np.flatnonzero(changes))


def distinct(keys: Ints) -> tuple[Ints, Ints]:
    """Each key's number in order of first appearance, and where each first appears."""
    numbered = _numpy(_arrow(keys).dictionary_encode().indices, np.int32).astype(np.int64)
    return numbered, first_places(numbered)


def first_places(numbered: Ints) -> Ints:
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbered), prepend=-1))


def _numbers(codes: Bytes) -> Mask:
    """Which bytes belong to a number. The hyphens of `2024-01-31` and `top-1` are not signs."""
    lower = codes | np.uint8(32)
    digit = codes - np.uint8(ord("0")) < 10
    letter = lower - np.uint8(ord("a")) < 26
    word = digit | letter
    sign = (codes == ord("-")) | (codes == ord("+"))
    dot = codes == ord(".")

    inside = digit.copy()
    for spelling in (b"nan", b"inf"):
        found = (lower[1:-3] == spelling[0]) & (lower[2:-2] == spelling[1])
        found &= lower[3:-1] == spelling[2]
        at = np.flatnonzero(found) + 1
        at = at[~(word[at - 1] | word[at + 3] | (codes[at - 1] == 95) | (codes[at + 3] == 95))]
        inside[at] = inside[at + 1] = inside[at + 2] = True

    # The dot of `net.0` and the last of `loss....5` are not decimal points.
    inside[1:-1] |= dot[1:-1] & digit[2:] & ~(letter[:-2] | dot[:-2])
    sign[1:-1] &= inside[2:]
    exponent = (lower[1:-1] == ord("e")) & digit[:-2] & (digit[2:] | sign[2:])
    word[1:-1] &= ~exponent
    inside[1:-1] |= exponent
    inside[1:] |= sign[1:] & ~word[:-1] & (codes[:-1] != codes[1:])
    return inside


def _padding(codes: Bytes, *, ascii_only: bool) -> Mask:
    """What alignment and the drawing of a bar add, which would give every redraw its own shape.

    Of a run of blanks, or of `=`, `.`, `#` or `-`, the first two are not padding.
    """
    padding = np.zeros(len(codes), np.bool_)
    same = codes[1:] == codes[:-1]
    padding[2:] = same[1:] & same[:-1] & (codes[2:] - np.uint8(ord("A")) > ord("z") - ord("A"))
    padding &= codes > ord("\n")
    if not ascii_only:
        # U+2580 to U+25BF are blocks, and U+2501 is a heavy line.
        heavy_line = (codes[1:-1] == 0x94) & (codes[2:] == 0x81)
        glyph = (codes[:-2] == 0xE2) & ((codes[1:-1] == 0x96) | heavy_line)
        glyph[3:] &= glyph[:-3].copy()
        for offset in range(3):
            padding[offset : len(codes) - 2 + offset] |= glyph
    return padding


# pyarrow's own conversions from and to numpy import pandas.
def _arrow(array: Bytes | Ints) -> pa.Array:
    kind = pa.uint8() if array.dtype == np.uint8 else pa.int64()
    return pa.Array.from_buffers(kind, len(array), [None, pa.py_buffer(array)])


def _strings(text: bytes | Bytes, bounds: Ints) -> pa.Array:
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)


def _numpy(array: pa.Array, kind: type[T]) -> NDArray[T]:
    return np.frombuffer(array.buffers()[1], kind, len(array))
