"""Which bytes of a text are numbers, and which are padding. The text has a MARGIN at each end."""

import numpy as np

from tlsync.adapters.bulk.grouping import ranges
from tlsync.model import Bytes, Ints, Mask

# So that every byte has neighbours to look at.
MARGIN = b"\n" * 4


def in_numbers(codes: Bytes) -> Mask:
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


def in_padding(codes: Bytes, *, ascii_only: bool) -> Mask:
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
