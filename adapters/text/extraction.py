"""Pulling a piece's values into the store's columns, once each line has its plan."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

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
    folds, form_of = piece.folds, np.array([plan.form for plan in plans]).take(plan_of)
    rows = store.add_lines(form_of, first_line, folds.line if folds else None)
    terms = np.frombuffer(b"".join([plan.terms for plan in plans]), _TERM)
    sizes = np.array([len(plan.terms) for plan in plans]) // _TERM.itemsize
    ends, counts = sizes.cumsum(), sizes.take(plan_of)
    if folds:
        # A head's numbers are taken once for its record, not again with each field.
        head_slots = np.zeros(len(plans), np.int64)
        head_slots[plan_of] = folds.head_slots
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
    order = column_of.argsort(kind="stable")
    line, column_of, values = line.take(order), column_of.take(order), values.take(order)
    bounds = column_of.searchsorted(np.arange(len(columns) + 1, dtype=column_of.dtype)).tolist()
    row = rows.of_line.take(line)
    repeats = (row[1:] == row[:-1]) & (column_of[1:] == column_of[:-1])
    has_repeats = np.zeros(len(columns), bool)
    has_repeats[column_of[1:][repeats]] = True
    for column, (start, end), mend in zip(
        columns.tolist(), pairwise(bounds), has_repeats, strict=True
    ):
        own = row[start:end], values[start:end]
        store.add_values(column, *(_one_a_row(line[start:end], *own) if mend else own))


def _one_a_row(lines: Ints, rows: Ints, terms: Floats) -> tuple[Ints, Floats]:
    """The terms of one line are summed. Of a record's fields with one name, the last counts."""
    opens = first_of_each(lines)
    rows, values = rows[opens], np.bincount(opens.cumsum(), terms)[1:]
    last = last_of_each(rows)
    return rows[last], values[last].astype(float, copy=False)
