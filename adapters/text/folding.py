"""Lines that never repeat a shape, read as lines that do.

Twenty metrics that come and go at random make a million shapes, and so does free text after the
last value. Taken as one line a metric, each behind the same counter, they make twenty.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tlsync.adapters.bulk import arrow
from tlsync.adapters.bulk.arrow import distinct
from tlsync.adapters.bulk.grouping import items_of
from tlsync.adapters.text.slots import SLOT
from tlsync.adapters.text.tokens import Tokens
from tlsync.fragment import MAX_METRICS
from tlsync.model import Ints, Mask
from tlsync.names import SPLITS

# Folding hides a metric's neighbours from it, so it must spare the reading of this many slots.
MANY_SLOTS = 2000
# A head is repeated for each field, so only a short one is.
MAX_HEAD_BYTES, MAX_HEAD_SLOTS = 400, 24

_COUNTER = r"(?:epoch|step|iter|batch|episode|update|round)[a-z]{0,5}['\"]?[ =:\[]+\x00"
_HEAD = rf"(?i){_COUNTER}(?:[\]\[/ ]+\x00)*$"
_FIELD = r"^\]?:?[ ,|;\t-]+['\"]?[A-Za-z][\w@/.\x00-]*['\"]?[ =:]+\x00$"
_TAIL = r"^(?:[ ,|;\t}][^\x00]*)?\n$"
# A counter belongs to the head, and a split's name to the whole line.
_NOT_FOLDED = rf"(?i){_COUNTER}$|\b(?:train|e?val|test)[^\x00]*\n"
_HELD_OUT = r"(?i)(?:^|[^a-z])(?:e?val(?:id|idation)?|test|dev)_[^/\n]*$"
_OWN_SPLIT = rf"(?i)(?:^|[^a-z])(?:{'|'.join(SPLITS)})[^a-z]|[/\n]"


class Folds(NamedTuple):
    """For each part of a line, which is that line's head and one of its fields."""

    line: Ints
    head_slots: Ints
    # The numbers of the fields in between.
    skipped: Ints


class Parts(NamedTuple):
    shapes: list[bytes]
    shape_of: Ints
    first_number: Ints
    folds: Folds


def folded(tokens: Tokens) -> Parts:
    kind_of, first = tokens.kind_of, tokens.first_number
    # A line is a head, then any loose fields, then its tail.
    starts, tails = tokens.lines[:-1], tokens.lines[1:] - 1
    is_fixed = ~_loose(tokens.kinds, kind_of)
    is_fixed[starts] = True
    fixed = is_fixed.nonzero()[0]
    fields = fixed.take(fixed.searchsorted(tails, "right") - 1) + 1
    head_of, heads = _heads(tokens, fields)
    fits = arrow.matches(heads, _HEAD) & (np.diff(arrow.contents(heads)[1]) <= MAX_HEAD_BYTES)
    is_folded = fits.take(head_of) & (fields < tails) & (tails - fields <= MAX_METRICS)
    is_folded &= first.take(fields) - first.take(starts) <= MAX_HEAD_SLOTS
    if not is_folded.all():
        # Such a line is all head, and has one empty field.
        fields = np.where(is_folded, fields, tails + 1)
        head_of, heads = _heads(tokens, fields)

    parts = np.where(is_folded, tails - fields, 1)
    line, field = items_of(fields, parts)
    field_texts, head_texts = [b"", *tokens.texts], heads.to_pylist()
    kind = (kind_of.take(field, mode="clip") + 1) * is_folded.take(line)
    shape_of, examples = distinct((head_of * len(field_texts)).take(line) + kind)
    pairs = zip(head_of[line[examples]].tolist(), kind[examples].tolist(), strict=True)
    joined = [_joined(head_texts[head], field_texts[own]) for head, own in pairs]
    head_start, head_end = first.take(starts).take(line), first.take(fields).take(line)
    folds = Folds(line, head_end - head_start, first.take(field) - head_end)
    return Parts(joined, shape_of, head_start, folds)


def _heads(tokens: Tokens, ends: Ints) -> tuple[Ints, pa.Array]:
    """Which head each line has, and the heads."""
    head_of, examples = tokens.distinct(tokens.lines[:-1], ends)
    return head_of, tokens.joined(tokens.lines[examples], ends[examples])


def _loose(kinds: pa.Array, kind_of: Ints) -> Mask:
    """The tokens that mean the same alone. In `val_loss 1 acc 2`, `acc` needs `val_loss`."""
    loose = arrow.matches(kinds, f"{_FIELD}|{_TAIL}") & ~arrow.matches(kinds, _NOT_FOLDED)
    passes_on, takes = arrow.matches(kinds, _HELD_OUT), ~arrow.matches(kinds, _OWN_SPLIT)
    found: Mask = loose.take(kind_of)
    found[:-1] &= ~(passes_on.take(kind_of[:-1]) & takes.take(kind_of[1:]))
    return found


def _joined(head: bytes, field: bytes) -> bytes:
    """The colon makes `tokens 4096` a metric, as the loss beside it did."""
    if not field:
        return head
    closing = b"]" * (head.count(b"[") > head.count(b"]"))
    return head + closing + field.lstrip(b"]:")[:-1].rstrip(b" =:") + b": " + SLOT + b"\n"
