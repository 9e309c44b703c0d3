"""Named columns: what every front end makes of its file. Only filled cells take memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from re import Pattern
from typing import Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from tlsync.adapters.bulk.grouping import grouped
from tlsync.adapters.tables.vocabulary import key_of
from tlsync.model import Floats, Ints, Mask

Codes = NDArray[np.int32]
T = TypeVar("T", np.float64, np.int32)


@dataclass(frozen=True, eq=False)
class Cells(Generic[T]):
    """A column's filled cells."""

    # Ascending.
    rows: Ints
    values: NDArray[T]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, where: Mask | Ints | slice) -> Self:
        return replace(self, rows=self.rows[where], values=self.values[where])

    @property
    def is_constant(self) -> bool:
        return bool((self.values == self.values[0]).all() or np.isnan(self.values).all())

    def dense(self, length: int, gap: float) -> NDArray[T]:
        if len(self) == length:
            return self.values
        values = np.full(length, gap, self.values.dtype)
        values[self.rows] = self.values
        return values

    def moved(self, new_rows: Ints) -> Self:
        """`new_rows` has a number for each row of the table."""
        return replace(self, rows=new_rows[self.rows])


Numbers = Cells[np.float64]


@dataclass(frozen=True, eq=False)
class Texts(Cells[np.int32]):
    """Its values are indexes into `spellings`."""

    spellings: Sequence[str]

    @property
    def first(self) -> str:
        return self.spellings[int(self.values[0])]


@dataclass(eq=False)
class Table:
    """No column is empty, and no name is in both `numbers` and `texts`."""

    length: int
    numbers: dict[str, Numbers] = field(default_factory=dict)
    texts: dict[str, Texts] = field(default_factory=dict)
    # What a counter written as `3/10` counts up to.
    totals: dict[str, float] = field(default_factory=dict)
    # What was left out on the way here, for the log's owner.
    notes: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [*self.numbers, *self.texts]

    def numbers_like(self, *patterns: Pattern[str]) -> list[str]:
        keys = {name: key_of(name) for name in self.numbers}
        return [name for pattern in patterns for name, key in keys.items() if pattern.match(key)]

    def texts_like(self, *patterns: Pattern[str]) -> list[str]:
        return [name for pattern in patterns for name in self.texts if pattern.match(key_of(name))]

    def dense(self, name: str | None) -> Floats:
        """A value for each row: NaN in the gaps, and everywhere if there is no such column."""
        column = None if name is None else self.numbers.get(name)
        return column.dense(self.length, np.nan) if column else np.broadcast_to(np.nan, self.length)

    def codes(self, name: str) -> Codes:
        """A text column's code for each row, and -1 in the gaps."""
        return self.texts[name].dense(self.length, -1)

    def varies(self, name: str) -> bool:
        return not (self.texts.get(name) or self.numbers[name]).is_constant

    def filled(self, *names: str) -> Mask:
        """The rows with a number in any of these columns."""
        filled = np.zeros(self.length, bool)
        for name in self.numbers.keys() & names:
            filled[self.numbers[name].rows] = True
        return filled

    def without(self, *names: str) -> Table:
        dropped = set(names)
        return replace(
            self,
            numbers={name: cells for name, cells in self.numbers.items() if name not in dropped},
            texts={name: cells for name, cells in self.texts.items() if name not in dropped},
        )

    def renamed(self, old: str, new: str) -> Table:
        """With a column of numbers under another name, unless that is taken."""
        table = self.without(old)
        table.numbers[old if new in self.names else new] = self.numbers[old]
        return table

    def with_numbers(self, name: str, values: Floats) -> Table:
        """With a column added or replaced, given as `dense` would return it."""
        table = self.without(name)
        if len(rows := np.flatnonzero(~np.isnan(values))):
            table.numbers[name] = Numbers(rows, values[rows])
        return table

    def parted(self, groups: Ints | Codes) -> list[Table]:
        """A table for each value in `groups`, which has one a row, in order of appearance."""
        if (groups == groups[0]).all():
            return [self]
        tables: dict[int, Table] = {}
        new_rows = np.empty(self.length, np.int64)
        for group, rows in grouped(groups).items():
            tables[group] = Table(len(rows), totals=self.totals)
            new_rows[rows] = np.arange(len(rows))
        for name, numbers in self.numbers.items():
            for group, at in grouped(groups[numbers.rows]).items():
                tables[group].numbers[name] = numbers[at].moved(new_rows)
        for name, texts in self.texts.items():
            for group, at in grouped(groups[texts.rows]).items():
                tables[group].texts[name] = texts[at].moved(new_rows)
        return list(tables.values())

    def reordered(self, order: Ints) -> Table:
        new_rows = np.argsort(order)
        table = Table(self.length, totals=self.totals)
        for name, numbers in self.numbers.items():
            table.numbers[name] = numbers[np.argsort(new_rows[numbers.rows])].moved(new_rows)
        for name, texts in self.texts.items():
            table.texts[name] = texts[np.argsort(new_rows[texts.rows])].moved(new_rows)
        return table


def without_gaps(values: Floats) -> Floats:
    gaps = np.isnan(values)
    return values[~gaps] if gaps.any() else values


def carried_forward(values: Floats) -> Floats:
    """Each NaN replaced by the last number before it, if there is one."""
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    return values[np.maximum.accumulate(np.where(gaps, 0, np.arange(len(values))))]
