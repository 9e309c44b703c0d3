"""The Trainer's log records, gathered into columns."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np

from tlsync.adapters.bulk.grouping import grouped, ranges
from tlsync.adapters.bulk.growing import Keyed
from tlsync.adapters.bulk.objects import Columns
from tlsync.adapters.huggingface.names import trainer_name
from tlsync.fingerprint import digest
from tlsync.fragment import Column
from tlsync.model import Floats, Ints, Mask, locate

Entry = dict[str, Any]

MAX_STEP = 2**53
# Scripts report the size of each data set among their results.
DATASET_SIZE = re.compile(r"(train|eval|test)_samples")


class Kind(IntEnum):
    LOSS = 0
    EVAL = 1
    # What a script or a subclass passed to `Trainer.log`.
    EXTRA = 2
    SUMMARY = 3
    # What the script printed itself, before or after training.
    RESULT = 4


@dataclass(frozen=True)
class Records:
    """Numbered records. For each key: the records that give it a number, and those numbers."""

    size: int
    by_key: dict[str, tuple[Ints, Floats]]

    def having(self, *keys: str) -> Mask:
        """Which records have any of the keys."""
        found = np.zeros(self.size, bool)
        for key in self.by_key.keys() & keys:
            found[self.by_key[key][0]] = True
        return found

    def values(self, *keys: str) -> Floats:
        """For each record, the first of the keys that it has, or NaN."""
        dense = np.full(self.size, np.nan)
        for key in reversed(keys):
            if key in self.by_key:
                rows, values = self.by_key[key]
                dense[rows] = values
        return dense

    def weighted_sum(self, weights: Mapping[str, float]) -> Floats:
        """For each record, over those of the keys that it has. NaN if it has none."""
        sums = np.where(self.having(*weights), 0, np.nan)
        for key in self.by_key.keys() & weights:
            rows, values = self.by_key[key]
            sums[rows] += values * weights[key]
        return sums

    def take(self, wanted: Ints) -> Records:
        """The records with these rising numbers, numbered afresh."""
        if len(wanted) == self.size:
            return self
        taken = {}
        for key, (rows, values) in self.by_key.items() if len(wanted) else ():
            near = slice(*np.searchsorted(rows, (wanted[0], wanted[-1] + 1)))
            at, found = locate(rows[near], wanted)
            if found.any():
                taken[key] = at[found], values[near][found]
        return Records(len(wanted), taken)

    def columns(
        self, steps: Ints, times: Floats | None, closing: Mask, without: Sequence[str]
    ) -> list[Column]:
        """A column a key, and another for its closing value. The arrays are one item a record."""
        columns: list[Column] = []
        shared: dict[int, tuple[Ints, Floats | None, Ints]] = {}
        for key, (rows, values) in self.by_key.items():
            if key in without:
                continue
            late = closing[rows]
            # A later closing value is a rounded copy of the first, or is of another data set.
            parts = {False: ~late if late.any() else slice(None), True: np.flatnonzero(late)[:1]}
            for is_closing, part in parts.items():
                if len(lines := rows[part]):
                    fingerprint = digest(lines)
                    if fingerprint not in shared:
                        timed = None if times is None else times[lines]
                        shared[fingerprint] = steps[lines], timed, lines
                    at, when, lines = shared[fingerprint]
                    name = trainer_name(key)
                    columns.append(Column(name, key, at, values[part], when, lines, is_closing))
        return columns


class Cells(NamedTuple):
    """The numbers of some records, one record after the other."""

    keys: list[str]
    # For each number, which of `keys` it has.
    key: Ints
    values: Floats
    # For each record, how many numbers it has.
    counts: Ints

    @classmethod
    def of(cls, entries: list[Entry]) -> Cells:
        try:
            values = _values(entries)
        except (TypeError, ValueError, OverflowError):
            entries = [dict(numbers_in(entry)) for entry in entries]
            values = _values(entries)
        keys: dict[str, int] = defaultdict(count().__next__)
        key = np.fromiter(map(keys.__getitem__, chain.from_iterable(entries)), np.int64)
        return cls(list(keys), key, values, np.fromiter(map(len, entries), np.int64))

    def take(self, records: Ints) -> Cells:
        counts = self.counts[records]
        at = ranges(self.counts.cumsum()[records] - counts, counts)
        return Cells(self.keys, self.key[at], self.values[at], counts)


class Collector:
    """Takes records a batch at a time, so that only one batch exists as Python objects."""

    def __init__(self) -> None:
        self._size = 0
        self._numbers = Keyed()

    def add(self, cells: Cells) -> None:
        self._add(cells, np.arange(len(cells.counts)).repeat(cells.counts))
        self._size += len(cells.counts)

    def add_columns(self, columns: Columns) -> None:
        for key, (rows, cells) in columns.by_key.items():
            if isinstance(cells, list):
                mixed = Cells.of([{key: cell} for cell in cells])
                self._add(mixed, rows.repeat(mixed.counts))
            else:
                self._numbers.add(key, rows + self._size, cells)
        self._size += columns.size

    def _add(self, cells: Cells, rows: Ints) -> None:
        for key, at in grouped(cells.key).items():
            self._numbers.add(cells.keys[key], rows.take(at) + self._size, cells.values.take(at))

    def finish(self) -> Records:
        return Records(self._size, self._numbers.take())


def numbers_in(entry: Entry) -> Iterator[tuple[str, float]]:
    """An entry's numbers, with those of a dict in it as `key/inner`. Text and lists are left."""
    for key, value in entry.items():
        cells = value.items() if isinstance(value, dict) else [(None, value)]
        for inner, cell in cells:
            try:
                number = float(cell)
            except (TypeError, ValueError, OverflowError):
                continue
            yield key if inner is None else f"{key}/{inner}", number


def are_steps(numbers: Floats) -> Mask:
    whole: Mask = numbers == np.floor(numbers)
    return whole & (numbers >= 0) & (numbers <= MAX_STEP)


def _values(entries: list[Entry]) -> Floats:
    return np.fromiter(map(float, chain.from_iterable(map(dict.values, entries))), np.float64)
