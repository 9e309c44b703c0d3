"""Where a block's numbers are, and which of its lines look alike without them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tlsync.adapters.bulk import arrow
from tlsync.adapters.text.folding import MANY_SLOTS, Folds, folded
from tlsync.adapters.text.slots import SLOT, slot_counts
from tlsync.adapters.text.tokens import Tokens, by_field, by_line, lines_repeat
from tlsync.adapters.text.vocabulary import OTHER_CUE, PROSE_CUE, RECORD_CUE
from tlsync.model import Floats, Ints, Mask

SAMPLE_BYTES, SAMPLE_LINES = 32 * 1024, 5000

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

    text: bytes
    # Where the numbers start and end in `text`, in turn.
    edges: Ints
    shapes: list[bytes]
    # For each line, which of `shapes` it has, and the index of its first number.
    shape_of: Ints
    first_number: Ints
    folds: Folds | None = None

    def spelled(self, line: int) -> list[str]:
        """The numbers of one line, as printed."""
        slots = np.arange(self.shapes[self.shape_of[line]].count(SLOT))
        starts = self._starts(np.array([line]), slots)
        spans = zip(self.edges[starts].tolist(), self.edges[starts + 1].tolist(), strict=True)
        return [self.text[start:end].decode() for start, end in spans]

    def values(self, lines: Ints, slots: Ints) -> tuple[Floats, Mask | None]:
        """The values in some slots and, if not all are, which are valid: `1.2.3` is not."""
        if not len(lines):
            return np.empty(0), None
        texts = arrow.take(arrow.strings(self.text, self.edges), self._starts(lines, slots))
        try:
            return arrow.floats(texts), None
        except ValueError:
            for dotted, digits in _DOTTED_DATES:
                texts = arrow.replace(texts, dotted, digits)
            valid = arrow.matches(texts, _FLOAT)
            values = np.full(len(lines), np.nan)
            values[valid] = arrow.floats(arrow.take(texts, np.flatnonzero(valid)))
            return values, valid

    def _starts(self, lines: Ints, slots: Ints) -> Ints:
        """Which of the edges start these numbers."""
        numbers = self.first_number.take(lines) + slots
        if self.folds:
            numbers += (slots >= self.folds.head_slots.take(lines)) * self.folds.skipped.take(lines)
        return 2 * numbers


def shaped(block: bytes, *, fold: bool = False) -> Shaped:
    """CR, LF and a run of backspaces each end a line, and `block` ends in one of them."""
    if b"\b" in block:
        block = _BACKSPACES.sub(b"\r", block)
    if not fold and (len(block) <= 4 * SAMPLE_BYTES or lines_repeat(block[:SAMPLE_BYTES])):
        lines = by_line(block)
        if slot_counts(lines.texts).sum() < MANY_SLOTS:
            return Shaped(block, lines.edges, lines.texts, lines.kind_of, lines.first_number)

    fields = by_field(block)
    slots = _distinct_slots(fields)
    if fold or slots >= MANY_SLOTS:
        parts = folded(fields)
        if fold or slots - slot_counts(parts.shapes).sum() >= MANY_SLOTS:
            return Shaped(block, fields.edges, *parts)
    starts, ends = fields.lines[:-1], fields.lines[1:]
    shape_of, examples = fields.distinct(starts, ends)
    shapes = fields.joined(starts[examples], ends[examples]).to_pylist()
    return Shaped(block, fields.edges, shapes, shape_of, fields.first_number.take(starts))


def _distinct_slots(fields: Tokens) -> int:
    """In the shapes of a sample of the lines."""
    stride = len(fields.lines) // SAMPLE_LINES + 1
    starts, ends = fields.lines[:-1:stride], fields.lines[1::stride]
    _, examples = fields.distinct(starts, ends)
    return int((fields.first_number[ends[examples]] - fields.first_number[starts[examples]]).sum())


# The logs of one archive have the same shapes, and Arrow compiles its patterns at every call.
@lru_cache(maxsize=8)
def worth_reading(shapes: tuple[bytes, ...]) -> Mask:
    """Most lines of a noisy log can be told from a record without a closer look."""
    bounds = np.cumsum([0, *map(len, shapes)])
    texts = arrow.strings(b"".join(shapes), bounds)
    other = arrow.matches(texts, OTHER_CUE) & ~arrow.matches(texts, PROSE_CUE)
    return arrow.matches(texts, RECORD_CUE) | other
