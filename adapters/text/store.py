"""Columns that grow as a file is scanned."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tlsync.adapters.bulk.growing import Growing
from tlsync.adapters.text.layout import Form, Metric, Role
from tlsync.adapters.text.records import Points, Records, first_of_each
from tlsync.errors import ReadError
from tlsync.fragment import MAX_METRICS
from tlsync.model import Floats, Ints, Mask

# With more tags than this on one metric, the words around it are free text.
MAX_TAGS = 16


@dataclass(slots=True)
class _Column:
    form: int
    what: Role | Metric
    values: Growing = field(default_factory=Growing)
    # Empty for as long as the rows are 0, 1, 2, ...
    rows: Growing = field(default_factory=Growing)

    def __len__(self) -> int:
        return len(self.values)

    def add(self, rows: Ints, values: Floats) -> None:
        if self.rows or rows[-1] != len(self) + len(rows) - 1:
            self.rows.extend(rows if self.rows else np.append(np.arange(len(self)), rows))
        self.values.extend(values)

    def points(self, records: int) -> Points:
        if len(self) == records:
            return Points(self.values.array)
        return Points(self.values.array, self.rows.array if self.rows else np.arange(len(self)))


class Rows(NamedTuple):
    # Each line's row among the records of its form, and whether an earlier line began that record.
    of_line: Ints
    continues: Mask


class Store:
    def __init__(self) -> None:
        self._forms: dict[Form, int] = {}
        self._lines: dict[int, Growing] = defaultdict(Growing)
        self._index: dict[tuple[int, Role | Metric], int] = {}
        self._columns: list[_Column] = []
        self._tags: dict[tuple[int, str], set[str]] = defaultdict(set)

    def form(self, form: Form) -> int:
        return self._forms.setdefault(form, len(self._forms))

    def column(self, form: int, what: Role | Metric) -> int:
        if isinstance(what, Metric) and what.tag:
            tags = self._tags[form, what.label]
            if len(tags) < MAX_TAGS:
                tags.add(what.tag)
            what = what if what.tag in tags else what._replace(tag="")
        index = self._index.setdefault((form, what), len(self._columns))
        if index == len(self._columns):
            self._columns.append(_Column(form, what))
        return index

    def make_room(self) -> bool:
        """Forget the names seen only once, if they are many. True if that renumbers the columns."""
        if len(self._columns) <= 3 * MAX_METRICS:
            return False
        self._columns = [c for c in self._columns if len(c) > 1 or isinstance(c.what, Role)]
        if len(self._columns) > 2 * MAX_METRICS:
            raise ReadError(
                f"it has more than the limit of {MAX_METRICS:,} distinct metrics; "
                "name the ones to read with --pattern"
            )
        self._index = {(c.form, c.what): index for index, c in enumerate(self._columns)}
        self._tags.clear()
        return True

    def add_lines(self, form_of: Ints, first_line: int, printed_on: Ints | None = None) -> Rows:
        """Note each line's form, or -1. Those of one form `printed_on` one line are one record."""
        rows = Rows(np.zeros(len(form_of), np.int64), np.zeros(len(form_of), bool))
        for form in np.bincount(form_of + 1)[1:].nonzero()[0].tolist():
            at, lines = (form_of == form).nonzero()[0], self._lines[form]
            if printed_on is None:
                rows.of_line[at] = np.arange(len(lines), len(lines) + len(at))
            else:
                opens = first_of_each(printed_on.take(at))
                rows.of_line[at] = opens.cumsum() + (len(lines) - 1)
                rows.continues[at] = ~opens
                at = at.compress(opens)
            lines.extend(at + first_line)
        return rows

    def add_values(self, column: int, rows: Ints, values: Floats) -> None:
        if len(rows):
            self._columns[column].add(rows, values)

    def records(self) -> list[Records]:
        self.make_room()
        found = {
            index: Records(form, self._lines[index].array)
            for form, index in self._forms.items()
            if self._lines.get(index)
        }
        for column in filter(len, self._columns):
            records = found[column.form]
            values, rows = points = column.points(len(records))
            if isinstance(column.what, Metric):
                records.metrics[column.what] = points
            elif rows is None:
                records.numbers[column.what] = values
            else:
                records.numbers[column.what] = np.full(len(records), np.nan)
                records.numbers[column.what][rows] = values
        return list(found.values())
