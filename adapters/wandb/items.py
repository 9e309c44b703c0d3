"""The items of a history row: a key, and a value that is usually JSON text."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tlsync.adapters.bulk import arrow
from tlsync.adapters.tensorboard.wire import FIXED64, PADDING, VARINT, Fields, Spans, spread
from tlsync.errors import ReadError
from tlsync.model import Floats, Ints, Mask
from tlsync.params import MAX_DEPTH

Key = tuple[str, ...]

KEY, NESTED_KEY, VALUE_JSON = 1, 2, 16
_INTEGER, _NUMBER = 5, 6
_MEDIA = "_type"


def parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


class Batch(NamedTuple):
    """What some items say, whatever came before them."""

    items: Spans
    values: Floats
    is_number: Mask
    # The values that are JSON objects. Their owners are indexes into `items`.
    objects: Spans
    # By the bytes of their key, the indexes of the items.
    keyed: dict[bytes, Ints]

    @classmethod
    def of(cls, items: Spans) -> Batch:
        fields = items.fields()
        texts = fields.get(VALUE_JSON)
        objects = texts[np.flatnonzero(texts.data.take(texts.starts) == ord("{"))]
        # The fields of the key come first, so all of it is one stretch of bytes.
        ends = items.starts.copy()
        for part in fields.get(KEY), fields.get(NESTED_KEY):
            ends[part.owners] = part.ends
        keyed = arrow.places_by_text(arrow.stretches(items.data, items.starts, ends))
        return cls(items, *_numbers(fields, len(items)), objects, keyed)


class Items:
    """Turns items into numbers by key, and learns on the way which keys are media."""

    def __init__(self) -> None:
        self._keys: dict[bytes, Key] = {}
        self.media: set[Key] = set()

    def numbers(self, batch: Batch) -> Iterator[tuple[Key, Ints, Floats]]:
        """Each key with the rows that have a number for it. A key may come more than once."""
        self._note_keys(batch)
        owners, objects = batch.items.owners, batch.objects
        object_of = spread(np.arange(len(objects)), objects.owners, len(owners), -1)
        for code, at in batch.keyed.items():
            key = self._keys[code]
            if key and not any(key[:length] in self.media for length in range(1, len(key) + 1)):
                plain = at[batch.is_number.take(at)]
                yield key, owners.take(plain), batch.values.take(plain)
                if objects and len(nested := at[object_of[at] >= 0]):
                    yield from self._inside(key, objects[object_of[nested]], owners[nested])

    def _note_keys(self, batch: Batch) -> None:
        if new := [code for code in batch.keyed if code not in self._keys]:
            keys = keys_of(batch.items[np.array([batch.keyed[code][0] for code in new])])
            self._keys.update(zip(new, keys, strict=True))
            self.media.update(key[:-1] for key in keys if key[-1:] == (_MEDIA,) and key[:-1])

    def _inside(self, key: Key, objects: Spans, rows: Ints) -> Iterator[tuple[Key, Ints, Floats]]:
        """Older clients store a nested dict as one value."""
        found: dict[Key, dict[int, float]] = {}
        for row, text in zip(rows.tolist(), objects.texts(), strict=True):
            for path, number in self._leaves(key, parsed(text)):
                found.setdefault(path, {})[row] = number
            if key in self.media:
                break
        for path, by_row in found.items():
            yield path, np.array(list(by_row)), np.array(list(by_row.values()))

    def _leaves(self, key: Key, value: Any) -> Iterator[tuple[Key, float]]:
        if type(value) is float or (type(value) is int and value.bit_length() < 1024):
            yield key, float(value)
        elif isinstance(value, dict) and _MEDIA in value:
            self.media.add(key)
        elif isinstance(value, dict) and len(key) < MAX_DEPTH:
            for name, inner in value.items():
                yield from self._leaves((*key, name), inner)


def keys_of(items: Spans) -> list[Key]:
    fields = items.fields()
    keys: list[list[str]] = [[] for _ in range(len(items))]
    for parts in fields.get(KEY), fields.get(NESTED_KEY):
        for item, text in zip(parts.owners.tolist(), parts.texts(), strict=True):
            keys[item].append(text)
    return [tuple(key[:MAX_DEPTH]) for key in keys]


def _numbers(fields: Fields, count: int) -> tuple[Floats, Mask]:
    """Each item's number, and whether it has one."""
    values, is_number = np.zeros(count), np.zeros(count, bool)
    integers, doubles = fields.get(_INTEGER, VARINT), fields.get(_NUMBER, FIXED64)
    zigzag = integers.varints()
    for owners, found in (
        (integers.owners, (zigzag.view(np.uint64) >> 1).view(np.int64) ^ -(zigzag & 1)),
        (doubles.owners, doubles.numbers("<f8")),
        *_json_numbers(fields.get(VALUE_JSON)),
    ):
        values[owners], is_number[owners] = found, True
    return values, is_number


def _json_numbers(texts: Spans) -> Iterator[tuple[Ints, Floats]]:
    texts = texts.only((texts.sizes > 0) & (texts.sizes < PADDING))
    is_signed = texts.data.take(texts.starts) == ord("-")
    is_finite = texts.data.take(texts.starts + is_signed) - np.uint8(ord("0")) < 10
    finite, others = texts.only(is_finite), texts.only(~is_finite)
    strings = others.short_strings()
    for spelling in "NaN", "Infinity", "-Infinity":
        found = (strings == spelling.encode()) | (strings == f'"{spelling}"'.encode())
        yield others.owners[found], np.full(found.sum(), float(spelling))
    try:
        yield finite.owners, arrow.floats(arrow.stretches(finite.data, finite.starts, finite.ends))
    except ValueError as error:
        raise ReadError("its history has a value that is not JSON") from error
