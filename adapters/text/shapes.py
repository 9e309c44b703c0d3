"""Where a block's numbers are, and which of its lines look alike without them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tlsync.adapters.bulk import arrow
from tlsync.adapters.bulk.grouping import ranges
from tlsync.adapters.text.folding import MANY_SLOTS, folded
from tlsync.adapters.text.indexes import SLOT, Grouped, slot_counts
from tlsync.adapters.text.vocabulary import OTHER_CUE, PROSE_CUE, RECORD_CUE
from tlsync.model import Bytes, Floats, Ints, Mask

# Blank bytes around a block, so that every byte has neighbours to look at.
_MARGIN = b" " * 4
_BACKSPACES = re.compile(rb"\x08\x08*\r?")
_FLOAT = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)$"
# A date with dots looks like one number, and is read as yyyymmdd.
_DOTTED_DATES = (
    (r"^(\d\d)\.(\d\d)\.(20\d\d)$", r"\3\2\1"),
    (r"^(20\d\d)\.(\d\d)\.(\d\d)$", r"\1\2\3"),
)


@dataclass(frozen=True)
class Shaped:
    """A block of lines. `step 10 loss 0.5` has the shape `step _ loss _` and two numbers."""

    shapes: list[bytes]
    # For each line, which of `shapes` it has, and the index of its first number.
    shape_of: Ints
    first_number: Ints
    text: bytes
    # Where the numbers start and end in `text`, in turn, and which of those edges starts each.
    edges: Ints
    starts: Ints

    def folded(self) -> Shaped:
        return shaped(self.text[len(_MARGIN) : -len(_MARGIN)], fold=True)

    def spelled(self, line: int) -> list[str]:
        """The numbers of one line, as printed."""
        starts = self.starts[self.first_number[line] : self.first_number[line + 1]]
        spans = zip(self.edges[starts].tolist(), self.edges[starts + 1].tolist(), strict=True)
        return [self.text[start:end].decode() for start, end in spans]

    def values(self, numbers: Ints) -> tuple[Floats, Mask | None]:
        """The values of some numbers and, if not all are, which are valid: `1.2.3` is not."""
        if not len(numbers):
            return np.empty(0), None
        texts = arrow.take(arrow.strings(self.text, self.edges), self.starts[numbers])
        try:
            return arrow.floats(texts), None
        except ValueError:
            for dotted, digits in _DOTTED_DATES:
                texts = arrow.replace(texts, dotted, digits)
            valid = arrow.matches(texts, _FLOAT)
            values = np.full(len(numbers), np.nan)
            values[valid] = arrow.floats(arrow.take(texts, np.flatnonzero(valid)))
            return values, valid


def shaped(block: bytes, *, fold: bool = False) -> Shaped:
    """CR, LF and a run of backspaces each end a line, and `block` ends in one of them."""
    if b"\b" in block:
        block = _BACKSPACES.sub(b"\r", block)
    text = b"".join((_MARGIN, block.replace(SLOT, b" "), _MARGIN))
    codes = np.frombuffer(text, np.uint8)
    if b"\r" in block:
        codes = codes - (codes == ord("\r")).view(np.uint8) * np.uint8(ord("\r") - ord("\n"))
    outside = ~_numbers(codes)
    changes = np.zeros(len(codes), np.bool_)
    np.not_equal(outside[1:], outside[:-1], out=changes[1:])

    # Of each number one byte stays, as a SLOT.
    kept = changes | (outside & ~_padding(codes, ascii_only=block.isascii()))
    rest = arrow.compress(codes * outside.view(np.uint8), kept)[len(_MARGIN) // 2 :]
    shapes, shape_of, numbers = _grouped(rest[: -len(_MARGIN) // 2], fold)
    first_number = np.concatenate(([0], slot_counts(shapes)[shape_of].cumsum()))
    edges = changes.nonzero()[0]
    starts = np.arange(0, len(edges), 2) if numbers is None else 2 * numbers
    return Shaped(shapes, shape_of, first_number, text, edges, starts)


def _grouped(text: Bytes, fold: bool) -> Grouped:
    bounds = np.concatenate(([0], (text == ord("\n")).nonzero()[0] + 1))
    shape_of, shapes = arrow.numbered(arrow.strings(text, bounds))
    whole = Grouped(shapes.to_pylist(), shape_of)
    slots = whole.slots
    if not fold and slots < MANY_SLOTS:
        return whole
    fewer = folded(text, bounds)
    return fewer if fold or slots - fewer.slots >= MANY_SLOTS else whole


# The logs of one archive have the same shapes, and Arrow compiles its patterns at every call.
@lru_cache(maxsize=8)
def worth_reading(shapes: tuple[bytes, ...]) -> Mask:
    """Most lines of a noisy log can be told from a record without a closer look."""
    bounds = np.cumsum([0, *map(len, shapes)])
    texts = arrow.strings(b"".join(shapes), bounds)
    other = arrow.matches(texts, OTHER_CUE) & ~arrow.matches(texts, PROSE_CUE)
    return arrow.matches(texts, RECORD_CUE) | other


def _numbers(codes: Bytes) -> Mask:
    """Which bytes belong to a number. The hyphens of `2024-01-31` and `top-1` are not signs."""
    lower = codes | np.uint8(32)
    digit = codes - np.uint8(ord("0")) < 10
    letter = lower - np.uint8(ord("a")) < 26
    word = digit | letter
    sign = (codes == ord("-")) | (codes == ord("+"))
    dot = codes == ord(".")

    inside = digit.copy()
    # `nan` and `inf` are found by their `na` and `nf`.
    pairs = (lower[:-1] == ord("n")) & ((lower[1:] == ord("a")) | (lower[1:] == ord("f")))
    if len(at := pairs.nonzero()[0]):
        inside[_spelled_out(codes, word, at - (lower[at + 1] == ord("f")))] = True

    # The dot of `net.0` and the last of `loss....5` are not decimal points.
    inside[1:-1] |= dot[1:-1] & digit[2:] & ~(letter[:-2] | dot[:-2])
    sign[1:-1] &= inside[2:]
    exponent = (lower[1:-1] == ord("e")) & (digit[2:] | sign[2:])
    # numpy spells 0.0005 as `5.e-04`.
    bare_dot = dot[1:-2] & digit[:-3] & exponent[1:]
    inside[1:-2] |= bare_dot
    exponent &= inside[:-2]
    word[1:-1] &= ~exponent
    inside[1:-1] |= exponent
    inside[1:] |= sign[1:] & ~word[:-1] & (codes[:-1] != codes[1:])
    return inside


def _spelled_out(codes: Bytes, word: Mask, at: Ints) -> Ints:
    """The bytes of each `nan`, `inf` or JSON's `Infinity` that starts at one of `at`."""
    at = at[~word[at - 1] & (~word[at + 3] | (codes[at + 3] == ord("i")))]
    spelled = codes.take(at[:, None] + np.arange(8), mode="clip")
    lengths = np.where(spelled.view("S8")[:, 0] == b"Infinity", 8, 3)
    first = (spelled[:, :3] | np.uint8(32)).view("S3")[:, 0]
    in_a_name = word[at + lengths] | (codes[at - 1] == ord("_")) | (codes[at + lengths] == ord("_"))
    found = ((first == b"nan") | (first == b"inf")) & ~in_a_name
    return ranges(at[found], lengths[found])


def _padding(codes: Bytes, *, ascii_only: bool) -> Mask:
    """What alignment and the drawing of a bar add, which would give every redraw its own shape.

    Of a run of blanks, or of `=`, `.`, `#` or `-`, the first two are not padding.
    """
    padding = np.zeros(len(codes), np.bool_)
    same = codes[1:] == codes[:-1]
    padding[2:] = same[1:] & same[:-1] & (codes[2:] - np.uint8(ord("A")) > ord("z") - ord("A"))
    if not ascii_only:
        # U+2580 to U+25BF are blocks, and U+2501 is a heavy line.
        heavy_line = (codes[1:-1] == 0x94) & (codes[2:] == 0x81)
        glyph = (codes[:-2] == 0xE2) & ((codes[1:-1] == 0x96) | heavy_line)
        glyph[3:] &= glyph[:-3].copy()
        for offset in range(3):
            padding[offset : len(codes) - 2 + offset] |= glyph
    padding &= codes != ord("\n")
    return padding
