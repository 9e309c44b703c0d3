"""Many JSON objects, turned into a column for each key."""

import struct
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain, count
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from tlsync.adapters.bulk.grouping import grouped
from tlsync.model import Floats, Ints

# An empty slot costs a fifth of what a dict's item does.
MAX_SLOTS, MAX_SLOTS_AN_ITEM = 256, 4
# msgspec never decodes a NaN.
_ABSENT = float("nan")

# Numbers, if all of a column's values are.
Values = Floats | list[Any]


class Columns(NamedTuple):
    size: int
    # The objects that have the key, and their values for it.
    by_key: dict[str, tuple[Ints, Values]]


def columns_of(objects: Sequence[dict[str, Any]], check_keys: Callable[[int], None]) -> Columns:
    sizes = np.fromiter(map(len, objects), np.int64, len(objects))
    total = int(sizes.sum())
    keys = defaultdict[str, int](count().__next__)
    codes = np.fromiter(map(keys.__getitem__, chain.from_iterable(objects)), np.int32, total)
    check_keys(len(keys))
    values = np.fromiter(chain.from_iterable(map(dict.values, objects)), object, total)
    rows = np.arange(len(objects)).repeat(sizes)
    places = zip(keys, grouped(codes).values(), strict=True)
    by_key = {key: (rows[at], packed(values[at].tolist())) for key, at in places}
    return Columns(len(objects), by_key)


def packed(values: list[Any]) -> Values:
    try:
        numbers = struct.pack(f"{len(values)}d", *values)
    except (struct.error, OverflowError):
        return values
    return values if values and isinstance(values[0], bool) else np.frombuffer(numbers)


class KnownKeys:
    """Tells msgspec the keys of the batches so far, so that it makes no dict for each object."""

    def __init__(self) -> None:
        self._keys: tuple[str, ...] = ()
        self._are_few = False

    def note(self, batch: Columns) -> None:
        self._keys = tuple(dict.fromkeys([*self._keys, *batch.by_key]))[: MAX_SLOTS + 1]
        items = sum(len(rows) for rows, _ in batch.by_key.values())
        most = min(MAX_SLOTS, MAX_SLOTS_AN_ITEM * items / max(batch.size, 1))
        self._are_few = 0 < len(self._keys) <= most

    def columns_in(self, text: bytes, *, as_lines: bool) -> Columns | None:
        """Of JSON Lines or a JSON list. None unless it is valid, and all its keys are known."""
        if not self._are_few:
            return None
        try:
            decoder = _decoder(self._keys, as_lines)
            objects = decoder.decode_lines(text) if as_lines else decoder.decode(text)
        except (ValueError, RecursionError):
            return None
        slots = (list(map(attrgetter(f"_{slot}"), objects)) for slot in range(len(self._keys)))
        filled = zip(self._keys, map(_filled, slots), strict=True)
        return Columns(len(objects), {key: own for key, own in filled if len(own[0])})


@lru_cache(maxsize=8)
def _decoder(keys: tuple[str, ...], as_lines: bool) -> "msgspec.json.Decoder[Any]":
    names = {f"_{slot}": key for slot, key in enumerate(keys)}
    fields: list[Any] = [(name, Any, _ABSENT) for name in names]
    kind: Any = msgspec.defstruct(
        "Object", fields, rename=names, forbid_unknown_fields=True, gc=False
    )
    return msgspec.json.Decoder(kind if as_lines else list[kind])


def _filled(slots: list[Any]) -> tuple[Ints, Values]:
    cells = packed(slots)
    if not isinstance(cells, list):
        rows = np.flatnonzero(~np.isnan(cells))
        if not len(rows) or not isinstance(slots[rows[0]], bool):
            return rows, cells.take(rows)
    rows = np.flatnonzero([value is not _ABSENT for value in slots])
    return rows, [value for value in slots if value is not _ABSENT]
