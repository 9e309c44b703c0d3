"""A block as a row of tokens without their numbers. Each distinct token is looked at once."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from tlsync.adapters.bulk import arrow
from tlsync.adapters.bulk.grouping import ranges
from tlsync.adapters.bulk.stretches import bounds_after, edges_of
from tlsync.adapters.bulk.templates import templates_of
from tlsync.adapters.text.marks import MARGIN, in_numbers, in_padding
from tlsync.adapters.text.slots import SLOT, slot_counts
from tlsync.model import Bytes, Ints, Mask

_LF, _CR = ord("\n"), ord("\r")
_ENDS_IN_A_NAME = r"[A-Za-z][\w@/.\x00-]*\x00$"
_BEFORE_A_VALUE = np.isin(np.arange(256), list(b" =:[\t"))


@dataclass(frozen=True)
class Tokens:
    # The distinct tokens, with a SLOT for each number, and which of them each token is.
    kinds: pa.Array
    kind_of: Ints
    # Where the numbers start and end in the block, in turn.
    edges: Ints

    @cached_property
    def texts(self) -> list[bytes]:
        texts: list[bytes] = self.kinds.to_pylist()
        return texts

    @cached_property
    def first_number(self) -> Ints:
        """For each token and for the end, how many numbers come before it."""
        return np.concatenate(([0], slot_counts(self.texts).take(self.kind_of).cumsum()))

    @cached_property
    def lines(self) -> Ints:
        """Each line's first token, and the end."""
        text, bounds = arrow.contents(self.kinds)
        return bounds_after((text.take(bounds[1:] - 1) == _LF).take(self.kind_of))

    def distinct(self, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
        """Numbers these stretches of tokens like `arrow.distinct`."""
        as_text = self.kind_of.astype(np.int32).view(np.uint8)
        numbers, _ = arrow.numbered(arrow.stretches(as_text, 4 * starts, 4 * ends))
        return numbers, arrow.first_places(numbers)

    def joined(self, starts: Ints, ends: Ints) -> pa.Array:
        """The text of each of these stretches of tokens."""
        own = self.kind_of.take(ranges(starts, ends - starts))
        text, bounds = arrow.contents(arrow.take(self.kinds, own))
        return arrow.strings(text, bounds.take(np.append(0, (ends - starts).cumsum())))


def by_line(block: bytes) -> Tokens:
    """A token is a line."""
    texts, text_of, edges = _without_numbers(block, _line_ends(block))
    kind_of, kinds = arrow.numbered(texts)
    return Tokens(kinds, kind_of.take(text_of), edges)


def by_field(block: bytes) -> Tokens:
    """A token ends a line, or ends with a number that is in no name."""
    texts, text_of, edges = _without_numbers(block, _line_ends(block) | _before_separators(block))
    text, bounds = arrow.contents(texts)
    cuts = np.union1d(bounds, _field_bounds(text))
    kind_of, kinds = arrow.numbered(arrow.strings(text, cuts))
    first = cuts.searchsorted(bounds)
    kind_of = kind_of.take(ranges(first.take(text_of), np.diff(first).take(text_of)))
    if (is_a_name := arrow.matches(kinds, _ENDS_IN_A_NAME)).any():
        # `top1 0.5` was cut in two.
        text, bounds = arrow.contents(arrow.take(kinds, kind_of))
        cuts = bounds.take(bounds_after(~is_a_name.take(kind_of)))
        kind_of, kinds = arrow.numbered(arrow.strings(text, cuts))
    return Tokens(kinds, kind_of, edges)


def lines_repeat(sample: bytes) -> bool:
    """Whether most of the text is lines that differ from an earlier one only in their digits."""
    templates = templates_of(np.frombuffer(sample, np.uint8), bounds_after(_line_ends(sample)))
    return 2 * len(templates.text) < len(sample)


def _line_ends(block: bytes) -> Mask:
    codes = np.frombuffer(block, np.uint8)
    ends: Mask = codes == _LF
    return ends | (codes == _CR) if b"\r" in block else ends


def _before_separators(block: bytes) -> Mask:
    """Most fields end at one of these digits, and no number goes on behind it."""
    codes = np.frombuffer(block, np.uint8)
    ends = np.zeros(len(codes), bool)
    for separator in filter(block.__contains__, b" \t,;|"):
        ends[:-1] |= codes[1:] == separator
    ends &= codes - np.uint8(ord("0")) < 10
    return ends


def _field_bounds(text: Bytes) -> Ints:
    ends = np.flatnonzero(text == 0)
    is_total = (text[ends - 1] == ord("/")) & (text.take(ends - 2, mode="clip") == 0)
    bounds: Ints = ends[_BEFORE_A_VALUE[text[ends - 1]] | is_total] + 1
    return bounds


def _without_numbers(block: bytes, ends: Mask) -> tuple[pa.Array, Ints, Ints]:
    """Cuts `block` after `ends`. Gives texts, which of them each stretch has, and the edges."""
    templates = templates_of(np.frombuffer(block, np.uint8), bounds_after(ends))
    plain = np.frombuffer(templates.text.replace(SLOT, b" ").replace(b"\r", b"\n"), np.uint8)
    # Now that no CR is left, one keeps each template's numbers apart from the next's.
    apart = np.insert(plain, templates.bounds[1:], _CR)
    codes = np.frombuffer(b"".join((MARGIN, apart.data, MARGIN)), np.uint8)
    own = slice(len(MARGIN), -len(MARGIN))
    inside, padding = in_numbers(codes)[own], in_padding(codes, ascii_only=templates.text.isascii())

    # Of each number one byte stays, as a SLOT.
    kept = ~(inside | padding[own]) | edges_of(inside)
    rest = arrow.compress(apart * (~inside).view(np.uint8), kept)
    gaps = (rest == _CR).nonzero()[0]
    texts = arrow.stretches(rest, np.append(0, gaps[:-1] + 1), gaps)
    edges = edges_of(templates.spread(inside[apart != _CR]))
    return texts, templates.of_line, edges.nonzero()[0]
