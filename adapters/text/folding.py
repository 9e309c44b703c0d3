"""Lines that never repeat a shape, read as lines that do.

Twenty metrics that come and go at random make a million shapes, and so does free text after the
last value. Taken as one line a metric, each behind the same counter, they make twenty.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from tlsync.adapters.bulk import arrow
from tlsync.adapters.bulk.grouping import ranges
from tlsync.adapters.text.indexes import SLOT, Grouped, distinct, slot_counts
from tlsync.fragment import MAX_METRICS
from tlsync.model import Bytes, Ints, Mask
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
_BEFORE_A_VALUE = np.isin(np.arange(256), list(b" =:[\t"))


def folded(text: Bytes, bounds: Ints) -> Grouped:
    """`text` has a SLOT for each number, and its lines lie between `bounds`."""
    cuts = _cuts(text)
    kind_of, kinds = arrow.numbered(arrow.strings(text, cuts))
    # A line that is not folded is all head, with the empty token for its one field.
    tokens: list[bytes] = [*kinds.to_pylist(), b""]
    slots = slot_counts(tokens)
    first = np.append(0, slots[kind_of].cumsum())

    # A line is a head, then any loose fields, then its tail.
    tails = np.flatnonzero(text[cuts[1:] - 1] == ord("\n"))
    fixed = np.where(_loose(kinds, kind_of), 0, np.arange(1, len(cuts)))
    starts = np.append(0, tails[:-1] + 1)
    fixed[starts] = starts + 1
    fields = np.maximum.accumulate(fixed)[tails]
    head_of, heads = arrow.numbered(arrow.stretches(text, bounds[:-1], cuts[fields]))
    is_folded = arrow.matches(heads, _HEAD)[head_of] & (fields < tails)
    is_folded &= (tails - fields <= MAX_METRICS) & (first[fields] - first[starts] <= MAX_HEAD_SLOTS)
    is_folded &= cuts[fields] - bounds[:-1] <= MAX_HEAD_BYTES
    if not is_folded.all():
        fields = np.where(is_folded, fields, tails + 1)
        head_of, heads = arrow.numbered(arrow.stretches(text, bounds[:-1], cuts[fields]))

    parts = np.where(is_folded, tails - fields, 1)
    line, field = np.repeat(np.arange(len(tails)), parts), ranges(fields, parts)
    kind = np.where(is_folded[line], np.append(kind_of, 0)[field], len(tokens) - 1)
    shape_of, examples = distinct(head_of[line] * len(tokens) + kind)

    firsts = np.column_stack((first[starts][line], first[field]))
    counts = np.column_stack(((first[fields] - first[starts])[line], slots[kind]))
    head_texts: list[bytes] = heads.to_pylist()
    pairs = zip(head_of[line[examples]].tolist(), kind[examples].tolist(), strict=True)
    joined = [_joined(head_texts[head], tokens[own]) for head, own in pairs]
    return Grouped(joined, shape_of, ranges(firsts.ravel(), counts.ravel()))


def _cuts(text: Bytes) -> Ints:
    """The bounds of the tokens: each ends a line, or with a number that is in no name."""
    ends = np.flatnonzero((text == 0) | (text == ord("\n")))
    is_total = (text[ends - 1] == ord("/")) & (text.take(ends - 2, mode="clip") == 0)
    return np.append(0, ends[_BEFORE_A_VALUE[text[ends - 1]] | is_total | (text[ends] != 0)] + 1)


def _loose(kinds: pa.Array, kind_of: Ints) -> Mask:
    """The tokens that mean the same alone. In `val_loss 1 acc 2`, `acc` needs `val_loss`."""
    loose = arrow.matches(kinds, f"{_FIELD}|{_TAIL}") & ~arrow.matches(kinds, _NOT_FOLDED)
    passes_on, takes = arrow.matches(kinds, _HELD_OUT), ~arrow.matches(kinds, _OWN_SPLIT)
    found: Mask = loose[kind_of]
    found[:-1] &= ~(passes_on[kind_of[:-1]] & takes[kind_of[1:]])
    return found


def _joined(head: bytes, field: bytes) -> bytes:
    """The colon makes `tokens 4096` a metric, as the loss beside it did."""
    if not field:
        return head
    closing = b"]" * (head.count(b"[") > head.count(b"]"))
    return head + closing + field.lstrip(b"]:")[:-1].rstrip(b" =:") + b": " + SLOT + b"\n"
