"""A table, and what each of its columns is for."""

from functools import cached_property

import numpy as np

from tlsync.adapters.bulk.grouping import grouped
from tlsync.adapters.tables import vocabulary as words
from tlsync.adapters.tables.dialects import Dialect
from tlsync.adapters.tables.table import Numbers, Table, carried_forward
from tlsync.model import Floats
from tlsync.names import SPLITS

# Beyond these a "step" is inexact as a float, and an "epoch" is a Unix time.
MAX_STEP = 2**53
MAX_EPOCH = 10**8
_MOST_KINDS = 64
_NEVER_METRICS = (
    words.BOOKKEEPING,
    words.ROW_INDEX,
    words.TOTAL_STEPS,
    words.EPOCH_LENGTH,
    words.RUN,
    words.VARIANT,
)


class Sheet:
    def __init__(self, table: Table, dialect: Dialect) -> None:
        self.table, self.dialect = table, dialect
        self.epoch = _epoch_column(table)
        self.step = _step_column(table, dialect, self.epoch)
        self.counters = [name for name in (self.step, self.epoch) if name is not None]
        # The column that tells training rows from others.
        self.kind_column = _kind_column(table)
        # The columns that may be curves.
        self.metrics = _metric_columns(table, self.counters)

    @cached_property
    def progress(self) -> Floats:
        """For each row a number that grows as training goes on, or NaN if it has no counter."""
        steps, epochs = self.table.dense(self.step), self.table.dense(self.epoch)
        if self.step is None or self.epoch is None:
            return epochs if self.step is None else steps
        if not restarts_each_epoch(steps, epochs):
            return steps
        return carried_forward(epochs) * (np.nanmax(steps) + 1) + steps

    @cached_property
    def lead(self) -> str:
        """The metric that best shows the table's rhythm."""
        numbers = self.table.numbers
        return max(self.metrics, key=lambda name: (words.is_result(name), len(numbers[name])))

    @cached_property
    def lead_cells(self) -> Numbers:
        """The leading metric, on its commonest kind of row."""
        cells = self.table.numbers[self.lead]
        if self.kind_column is None:
            return cells
        kinds = self.table.codes(self.kind_column)[cells.rows]
        return cells[max(grouped(kinds).values(), key=len)]

    @cached_property
    def lead_progress(self) -> Floats:
        rows = self.lead_cells.rows
        return self.progress if len(rows) == self.table.length else self.progress[rows]

    @cached_property
    def labels(self) -> set[str]:
        """The columns that could tell one row's model or trial from another's."""
        table = self.table
        texts = table.texts.keys() - {self.kind_column, *table.texts_like(words.CLOCK)}
        return texts.union(table.numbers_like(words.RUN, words.VARIANT, words.SETTING))

    @cached_property
    def row_index(self) -> str | None:
        """The column in which pandas numbered the rows, or the keys of a JSON object."""
        for name in self.table.numbers_like(words.ROW_INDEX):
            values = self.table.dense(name)
            # Frames that were joined end to end each count from 0.
            counts_up = 2 * np.count_nonzero(np.diff(values) > 0) >= len(values)
            is_usable = (np.abs(values) < MAX_STEP).all() and is_whole(values)
            if is_usable and (counts_up or len(np.unique(values)) == len(values)):
                return name
        return None


def _epoch_column(table: Table) -> str | None:
    names = table.numbers_like(*words.EPOCHS)
    return _best(table, [name for name in names if _within(table, name, MAX_EPOCH)])


def _step_column(table: Table, dialect: Dialect, epoch: str | None) -> str | None:
    preferred = [
        name
        for key in dialect.steps.split()
        for name in table.numbers
        if key in (name, words.key_of(name))
    ]
    steps = [
        name
        for name in preferred or table.numbers_like(*words.STEPS)
        if _within(table, name, MAX_STEP) and is_whole(table.numbers[name].values)
    ]
    if epoch is not None and not preferred:
        steps = [name for name in steps if not _describes_epochs(table, name, epoch)]
    return _best(table, steps)


def _kind_column(table: Table) -> str | None:
    for name in table.texts_like(words.ROW_KIND):
        spellings = table.texts[name].spellings
        if len(spellings) <= _MOST_KINDS and any(map(words.names_a_kind, spellings)):
            return name
    # Whatever its name, a column of nothing but `train` and `val` is one.
    for name, texts in table.texts.items():
        if all(text.strip().lower() in SPLITS for text in texts.spellings) and table.varies(name):
            return name
    return None


def _metric_columns(table: Table, counters: list[str]) -> list[str]:
    excluded = {*counters, *table.numbers_like(*_NEVER_METRICS)}
    # A second counter is worth a curve only if it counts something else, such as episodes.
    excluded.update(
        name
        for name in table.numbers_like(*words.STEPS, *words.EPOCHS[:2])
        if not words.key_of(name).endswith("s")
    )
    return [
        name
        for name in table.numbers
        if name not in excluded and not words.CONFIG_GROUP.match(name)
    ]


def restarts_each_epoch(steps: Floats, epochs: Floats) -> bool:
    """Whether the step fails to rise at most of the rows that begin a later epoch."""
    known = ~np.isnan(steps) & ~np.isnan(epochs)
    steps, epochs = steps[known], epochs[known]
    begins = np.flatnonzero(epochs[1:] > epochs[:-1])
    if not len(begins) or not is_whole(epochs):
        return False
    return bool(np.mean(steps[begins + 1] < steps[begins]) > 0.5)


def is_whole(values: Floats) -> bool:
    return not (values > np.floor(values)).any()


def _within(table: Table, name: str, limit: int) -> bool:
    values = table.numbers[name].values
    return bool(np.fmin.reduce(values) >= -1 and np.fmax.reduce(values) < limit)


def _describes_epochs(table: Table, name: str, epoch: str) -> bool:
    """`steps` on one row an episode is that episode's length, unless it keeps rising."""
    column = table.numbers[name]
    later = np.diff(table.dense(epoch)[column.rows]) > 0
    if not later.any() or later.mean() < 0.75:
        return False
    return bool(np.mean(np.diff(column.values)[later] > 0) < 0.9)


def _best(table: Table, names: list[str]) -> str | None:
    """The first that moves and is on a fair share of the rows."""
    moving = [name for name in names if not table.numbers[name].is_constant] or names
    most = max((len(table.numbers[name]) for name in moving), default=0)
    return next((name for name in moving if 4 * len(table.numbers[name]) >= most), None)
