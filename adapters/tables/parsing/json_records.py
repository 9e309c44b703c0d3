"""JSON values into a `Builder`. Nested objects become columns named `outer/inner`."""

from collections import defaultdict
from collections.abc import Sequence, Set
from itertools import chain, count
from typing import Any

import numpy as np

from tlsync.adapters.bulk.grouping import grouped
from tlsync.adapters.bulk.objects import Columns, Values, columns_of, packed
from tlsync.adapters.tables.parsing.builder import Builder, check_width
from tlsync.adapters.tables.vocabulary import CONTAINER
from tlsync.errors import NotALog
from tlsync.model import Ints

MAX_NESTING = 64
Record = dict[str, Any]


def too_deep() -> NotALog:
    return NotALog(f"JSON nested deeper than the limit of {MAX_NESTING} levels", notable=True)


def add_records(builder: Builder, records: Columns) -> None:
    """A row for each record."""
    _add_fields(builder, "", np.arange(records.size), records, 1)
    builder.advance(records.size)


def by_key(records: Sequence[Record]) -> Columns:
    return columns_of(records, check_width)


def add_values(builder: Builder, name: str, rows: Ints, values: Values, depth: int = 1) -> None:
    """One column's cells, of any mix of types."""
    if not isinstance(values, list):
        builder.add_numbers(name, rows, values)
        return
    if depth > MAX_NESTING:
        raise too_deep()
    types = defaultdict[type, int](count().__next__)
    codes = np.fromiter(map(types.__getitem__, map(type, values)), np.int32, len(values))
    for code, at in grouped(codes).items():
        alike = values if len(types) == 1 else [values[index] for index in at.tolist()]
        _add_alike(builder, name, rows[at], alike, list(types)[code], depth)


def _add_alike(
    builder: Builder, name: str, rows: Ints, values: list[Any], kind: type, depth: int
) -> None:
    if kind is float:
        builder.add_numbers(name, rows, np.array(values))
    elif kind is int:
        # Through text, an integer too large for a float is infinite instead of an error.
        builder.add_numbers(name, rows, np.array([float(str(value)) for value in values]))
    elif kind in (str, bool):
        builder.add_texts(name, rows, list(map(str, values)))
    elif kind is dict and "_type" not in values[0]:  # W&B's images and histograms have a type
        _add_fields(builder, f"{name}/", rows, by_key(values), depth + 1)
    elif kind is list and all(len(value) == 1 for value in values):
        add_values(builder, name, rows, packed([value[0] for value in values]), depth + 1)


def _add_fields(builder: Builder, prefix: str, rows: Ints, records: Columns, depth: int) -> None:
    for name, (at, cells) in records.by_key.items():
        if depth == 1 and isinstance(cells, list) and CONTAINER.match(name):
            _add_unwrapped(builder, name, rows.take(at), cells, records.by_key.keys())
        else:
            add_values(builder, prefix + name, rows.take(at), cells, depth)


def _add_unwrapped(
    builder: Builder, name: str, rows: Ints, cells: list[Any], beside: Set[str]
) -> None:
    """In `{"step": 1, "metrics": {"loss": 0.9}}` the metric is `loss`, if that name is free."""
    records = [cell if type(cell) is dict else {} for cell in cells]
    clashes = not beside.isdisjoint(chain.from_iterable(records))
    if clashes or not any(records):
        add_values(builder, name, rows, cells)
    else:
        _add_fields(builder, "", rows, by_key(records), depth=2)
