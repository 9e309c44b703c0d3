"""From named columns to fragments. Every kind of table and JSON history comes through here."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from tlsync.adapters.tables import vocabulary as words
from tlsync.adapters.tables.dialects import TRACKER, Dialect, dialect_of
from tlsync.adapters.tables.meaning import judge, shapes
from tlsync.adapters.tables.meaning.curves import fragment_of
from tlsync.adapters.tables.meaning.exported import exported_runs, is_export
from tlsync.adapters.tables.meaning.sheet import Sheet
from tlsync.adapters.tables.meaning.steps import with_proved_counts
from tlsync.adapters.tables.parsing.builder import Builder, distinct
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
        heading, has_steps = words.key_of(long[0]), Sheet(table, dialect).step is not None
        dialect = TRACKER if has_steps and heading in ("tag", "key") else dialect
        vouched |= has_steps and heading == "metric" and not table.texts
    runs = [
        (title, label, run)
        for title, wide in charted.items() or [(None, table)]
        for label, run in _runs(wide, dialect)
    ]
    if not (vouched or charted):
        judge.check_runs([run for _, _, run in runs])
    fragments = [
        replace(fragment, title=title, label=label, notes=table.notes + fragment.notes)
        for title, label, run in runs
        for fragment in _trainings(run, hints, split)
        if not all(column.closing for column in fragment.columns)
    ]
    if not fragments:
        raise NotALog(judge.NO_METRIC)
    return fragments


def _runs(table: Table, dialect: Dialect) -> Iterator[tuple[str | None, Sheet]]:
    if dialect.ignored:
        ignored = re.compile(dialect.ignored)
        table = table.without(*table.numbers_like(ignored), *table.texts_like(ignored))
    sheet = Sheet(table, dialect)
    for label, run in shapes.stacked_runs(sheet) if sheet.metrics else ():
        prepared = Sheet(dialect.prepare(run.table), dialect) if dialect.prepare else run
        if prepared.metrics:
            yield label, with_proved_counts(shapes.in_order(prepared))


def _trainings(run: Sheet, hints: Hints, split: str | None) -> Iterator[Fragment]:
    if not run.dialect.never_resumes:
        yield fragment_of(run, hints, split)
        return
    falls = np.diff(carried_forward(run.progress), prepend=-np.inf) < 0
    for part in run.table.parted(np.cumsum(falls).astype(np.int64)):
        if (training := Sheet(part, run.dialect)).metrics:
            yield replace(fragment_of(training, hints, split), resumed=False)
