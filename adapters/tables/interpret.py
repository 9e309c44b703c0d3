"""From named columns to fragments. Every kind of table and JSON history comes through here."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from tlsync.adapters.tables import judge, shapes
from tlsync.adapters.tables import vocabulary as words
from tlsync.adapters.tables.builder import Builder, distinct
from tlsync.adapters.tables.counters import Counters, counters_of
from tlsync.adapters.tables.curves import fragment_of, metric_columns
from tlsync.adapters.tables.dialects import GENERAL, TRACKER, Dialect, dialect_of
from tlsync.adapters.tables.exported import exported_runs, is_export
from tlsync.adapters.tables.table import Table, carried_forward
from tlsync.errors import NotALog
from tlsync.fragment import Fragment
from tlsync.reader import Hints


def fragments_of_rows(
    header: Sequence[str], rows: Iterable[Sequence[str]], hints: Hints
) -> list[Fragment]:
    """`fragments_of` for rows of text cells, such as those of an HTML table."""
    builder = Builder()
    builder.add_rows(distinct(header), list(rows))
    return fragments_of(builder.table(), hints)


# Infinities are values, and subtracting them is no cause for a warning.
@np.errstate(all="ignore")
def fragments_of(
    table: Table,
    hints: Hints,
    *,
    split: str | None = None,
    dialect: Dialect | None = None,
    vouched: bool = False,
) -> list[Fragment]:
    """The table's runs. Raises `NotALog` if it holds none.

    `split` is what the whole table is about, and `vouched` says that it is known to be a log.
    """
    if is_export(table):
        return exported_runs(table)
    charted = shapes.charted_runs(table)
    dialect = TRACKER if charted else dialect or dialect_of(table.names)
    if long := shapes.long_columns(table):
        table = shapes.widened(table, *long)
        if words.key_of(long[0]) in ("tag", "key") and counters_of(table, dialect).step:
            dialect = TRACKER
    fragments: list[Fragment] = []
    refusal = NotALog(judge.NO_METRIC)
    for title, wide in charted.items() or [(None, table)]:
        for label, run in _runs(wide, dialect):
            try:
                found = _interpret(run, dialect, hints, split, vouched or bool(charted))
            except NotALog as reason:
                refusal = reason
            else:
                fragments += [replace(each, title=title, label=label) for each in found]
    if not fragments:
        raise refusal
    return fragments


def _runs(table: Table, dialect: Dialect) -> Iterator[tuple[str | None, Table]]:
    if dialect.ignored:
        ignored = re.compile(dialect.ignored)
        table = table.without(*table.numbers_like(ignored), *table.texts_like(ignored))
    counters = counters_of(table, dialect)
    if metrics := metric_columns(table, counters, dialect):
        for label, run in shapes.stacked_runs(table, counters, _lead(table, metrics)):
            yield label, dialect.prepare(run) if dialect.prepare else run


def _interpret(
    table: Table, dialect: Dialect, hints: Hints, split: str | None, vouched: bool
) -> list[Fragment]:
    counters = counters_of(table, dialect)
    metrics = metric_columns(table, counters, dialect)
    if not metrics:
        raise NotALog(judge.NO_METRIC)
    table = shapes.in_order(table, counters)
    if not vouched:
        lead = _lead(table, metrics)
        judge.check_run(table, counters, metrics, lead, known=dialect is not GENERAL)
    parts = _trainings(table, counters) if dialect.never_resumes else [table]
    fragments = [
        fragment_of(part, counters_of(part, dialect), dialect, hints, split) for part in parts
    ]
    for fragment in fragments[1:]:
        fragment.resumed = False
    fragments = [each for each in fragments if not all(column.closing for column in each.columns)]
    if not fragments:
        raise NotALog(judge.NO_METRIC)
    return fragments


def _lead(table: Table, metrics: list[str]) -> str:
    """The column that best shows the table's rhythm."""
    return max(metrics, key=lambda name: (words.is_result(name), len(table.numbers[name])))


def _trainings(table: Table, counters: Counters) -> list[Table]:
    progress = carried_forward(counters.progress(table))
    return table.parted(np.cumsum(np.diff(progress, prepend=-np.inf) < 0).astype(np.int64))
