"""Gathers a table a stretch of rows at a time, and settles which columns hold numbers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import count, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tlsync.adapters.bulk.growing import Growing
from tlsync.adapters.tables.parsing import cells
from tlsync.adapters.tables.table import Codes, Numbers, Table, Texts
from tlsync.adapters.tables.vocabulary import is_counter, is_label, is_metric
from tlsync.errors import NotALog
from tlsync.fragment import MAX_METRICS
from tlsync.model import Floats, Ints
from tlsync.names import unused

# A range where every row is filled, which saves an array as large as the values.
Rows = range | Ints
_CELLS_JUDGED = 100


def check_width(columns: int) -> None:
    if columns > MAX_METRICS:
        raise NotALog(
            f"more than the limit of {MAX_METRICS:,} columns or metrics; split the file to read it",
            notable=True,
        )


def distinct(header: Iterable[str]) -> list[str]:
    """The names without their padding, and a repeated one numbered."""
    names: dict[str, None] = {}
    seen = Counter[str]()
    for position, name in enumerate(header):
        check_width(position + 1)
        bare = name.strip() or (f"Unnamed: {position}" if position else "")
        seen[bare] += 1
        names[unused(bare if seen[bare] == 1 else f"{bare}_{seen[bare]}", names)] = None
    return list(names)


class _Cells:
    """One column's cells, and the rows that they are in."""

    def __init__(self) -> None:
        self._rows: list[Rows] = []
        self._content = Growing()

    def __len__(self) -> int:
        return len(self._content)

    def extend(self, rows: Rows, content: NDArray[Any]) -> None:
        self._rows.append(rows)
        self._content.extend(content)

    def joined(self, every_row: Ints) -> tuple[Ints, NDArray[Any]]:
        content = self._content.array
        is_full = len(content) == len(every_row)
        if is_full and all(isinstance(rows, range) for rows in self._rows):
            return every_row, content
        rows = np.concatenate(list(map(_listed, self._rows)))
        if (rows[1:] < rows[:-1]).any():
            order = np.argsort(rows, kind="stable")
            rows, content = rows[order], content[order]
        return every_row if is_full else rows, content


class Builder:
    """Add each column's cells for some rows, counted from 0, then `advance` past those rows."""

    def __init__(self, *, decimal_comma: bool = False) -> None:
        self.length = 0
        self._decimal_comma = decimal_comma
        self._numbers: dict[str, _Cells] = {}
        self._texts: dict[str, _Cells] = {}
        self._spellings: dict[str, dict[str, int]] = {}
        self._totals: dict[str, float] = {}

    def advance(self, rows: int) -> None:
        self.length += rows

    def add_numbers(self, name: str, rows: Rows, values: Floats) -> None:
        self._add(self._numbers, name, rows, values)

    def add_texts(self, name: str, rows: Rows, texts: Sequence[str]) -> None:
        code_of = dict(zip(dict.fromkeys(texts), count()))
        codes = np.fromiter(map(code_of.__getitem__, texts), np.int32, len(texts))
        self.add_coded(name, rows, codes, list(code_of))

    def add_coded(self, name: str, rows: Rows, codes: Codes, spellings: Sequence[str]) -> None:
        """Text cells, as indexes into `spellings`. Those that spell a number become one."""
        values = self._parsed(name, spellings)
        known = self._spellings.setdefault(name, {})
        gaps = {""} if is_label(name) else set(cells.GAPS)
        new_codes = np.array(
            [
                known.setdefault(text, len(known))
                if value is None and text.strip() not in gaps
                else -1
                for text, value in zip(spellings, values, strict=True)
            ],
            np.int32,
        )
        for store, chosen, content in (
            (self._numbers, np.array([v is not None for v in values]), np.array(values, float)),
            (self._texts, new_codes >= 0, new_codes),
        ):
            if chosen.all():
                self._add(store, name, rows, content[codes])
            elif chosen.any():
                kept = chosen[codes]
                self._add(store, name, _listed(rows)[kept], content[codes[kept]])

    def add_rows(self, names: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        """Whole rows of text cells. A short row ends in gaps."""
        for name, texts in zip(names, zip_longest(*rows, fillvalue=""), strict=False):
            self.add_texts(name, range(len(rows)), texts)
        self.advance(len(rows))

    def table(self) -> Table:
        """The rows so far. Stray words among numbers are gaps, as are numbers among words."""
        table = Table(self.length, totals=self._totals)
        every_row = np.arange(self.length)
        for name in self._numbers | self._texts:
            numbers, texts = self._numbers.get(name), self._texts.get(name)
            if numbers and (is_metric(name) or len(numbers) >= len(texts or ())):
                table.numbers[name] = Numbers(*numbers.joined(every_row))
                if texts and is_metric(name):
                    example = next(iter(self._spellings[name])).strip()[:40]
                    table.notes.append(
                        f"{name}: cells like {example!r} are not numbers, and were left out"
                    )
            elif texts:
                spellings = list(self._spellings[name])
                table.texts[name] = Texts(*texts.joined(every_row), spellings)
        return table

    def _parsed(self, name: str, spellings: Sequence[str]) -> list[float | None]:
        number = partial(cells.number, decimal_comma=self._decimal_comma)
        if is_counter(name):
            counts = ((text, self._counted(name, text)) for text in spellings)
            return [number(text) if value is None else value for text, value in counts]
        # A long column of dates or prose is known by its beginning.
        if is_label(name) or all(number(text) is None for text in spellings[:_CELLS_JUDGED]):
            return [None] * len(spellings)
        return list(map(number, spellings))

    def _counted(self, name: str, text: str) -> float | None:
        value, total = cells.count(text) or (None, None)
        if total:
            self._totals[name] = total
        return value

    def _add(self, store: dict[str, _Cells], name: str, rows: Rows, content: NDArray[Any]) -> None:
        if len(rows):
            start = self.length
            moved = range(start, start + len(rows)) if isinstance(rows, range) else rows + start
            store.setdefault(name, _Cells()).extend(moved, content)
            check_width(len(store))


def _listed(rows: Rows) -> Ints:
    return np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows
