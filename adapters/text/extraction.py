"""Pulling a piece's values into the store's columns, once each line has its plan."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tlsync.adapters.bulk.grouping import items_of
from tlsync.adapters.text.layout import Layout
from tlsync.adapters.text.records import first_of_each, last_of_each
from tlsync.adapters.text.shapes import Shaped
from tlsync.adapters.text.store import Store
from tlsync.model import Floats, Ints

_TERM = np.dtype([("slot", np.int64), ("column", np.int64), ("weight", float), ("offset", float)])


@dataclass(frozen=True, slots=True)
class Plan:
    """A layout in the store's terms."""

    layout: Layout
    form: int = -1
    # `_TERM`s, in order of their slots.
    terms: bytes = b""

    @classmethod
    def of(cls, layout: Layout, store: Store) -> Plan:
        form = store.form(layout.form) if layout.form else -1
        terms = sorted(
            (slot, column, weight, offset)
            for what, value in layout.values.items()
            for column in [store.column(form, what)]
            for slot, weight, offset in value
        )
        return cls(layout, form, np.array(terms, _TERM).tobytes())


def extract(piece: Shaped, plans: list[Plan], plan_of: Ints, store: Store, first_line: int) -> None:
    form_of = np.array([plan.form for plan in plans]).take(plan_of)
    rows = store.add_lines(form_of, first_line, piece.folds.line if piece.folds else None)
    terms = np.frombuffer(b"".join([plan.terms for plan in plans]), _TERM)
    sizes = np.array([len(plan.terms) for plan in plans]) // _TERM.itemsize
    ends, counts = sizes.cumsum(), sizes.take(plan_of)
    if piece.folds:
        # A head's numbers are taken once for its record, not again with each field.
        head_slots = np.zeros(len(plans), np.int64)
        head_slots[plan_of] = piece.folds.head_slots
        in_heads = np.append(0, (terms["slot"] < head_slots.repeat(sizes)).cumsum())
        counts -= (in_heads[ends] - in_heads[ends - sizes]).take(plan_of) * rows.continues
    line, term = items_of(ends.take(plan_of) - counts, counts)

    values, valid = piece.values(line, terms["slot"].take(term))
    if valid is not None:
        line, term, values = line[valid], term[valid], values[valid]
    if (terms["weight"] != 1).any() or terms["offset"].any():
        with np.errstate(all="ignore"):
            values = values * terms["weight"].take(term) + terms["offset"].take(term)
    columns, local = np.unique(terms["column"], return_inverse=True)
    # Sorting by a 16-bit key is a linear pass.
    column_of = local.astype(np.min_scalar_type(len(columns))).take(term)
    for index, own_rows, own_values in _by_column(column_of, line, rows.of_line, values):
        store.add_values(int(columns[index]), own_rows, own_values)


def _by_column(
    column_of: NDArray[Any], line: Ints, row_of_line: Ints, values: Floats
) -> Iterator[tuple[int, Ints, Floats]]:
    order = column_of.argsort(kind="stable")
    line, column_of, values = line.take(order), column_of.take(order), values.take(order)
    row, opens = row_of_line.take(line), first_of_each(column_of)
    starts = opens.nonzero()[0]
    repeating = set(np.bincount(column_of[~(opens | first_of_each(row))]).nonzero()[0].tolist())
    bounds = pairwise([*starts.tolist(), len(row)])
    for column, (start, end) in zip(column_of[starts].tolist(), bounds, strict=True):
        own = row[start:end], values[start:end]
        yield column, *(_one_a_row(line[start:end], *own) if column in repeating else own)


def _one_a_row(lines: Ints, rows: Ints, terms: Floats) -> tuple[Ints, Floats]:
    """The terms of one line are summed. Of a record's fields with one name, the last counts."""
    opens = first_of_each(lines)
    rows, values = rows[opens], np.bincount(opens.cumsum(), terms)[1:]
    last = last_of_each(rows)
    return rows[last], values[last].astype(float, copy=False)
