"""Which columns count the steps and the epochs."""

from typing import NamedTuple

import numpy as np

from tlsync.adapters.tables import vocabulary as words
from tlsync.adapters.tables.dialects import Dialect
from tlsync.adapters.tables.table import Table, carried_forward
from tlsync.model import Floats

# Beyond these a "step" is inexact as a float, and an "epoch" is a Unix time.
MAX_STEP = 2**53
MAX_EPOCH = 10**8


class Counters(NamedTuple):
    step: str | None
    epoch: str | None

    @property
    def names(self) -> list[str]:
        return [name for name in self if name is not None]

    def progress(self, table: Table) -> Floats:
        """For each row a number that grows as training goes on, or NaN if it has no counter."""
        steps, epochs = table.dense(self.step), table.dense(self.epoch)
        if self.step is None or self.epoch is None:
            return epochs if self.step is None else steps
        if not restarts_each_epoch(steps, epochs):
            return steps
        return carried_forward(epochs) * (np.nanmax(steps) + 1) + steps


def counters_of(table: Table, dialect: Dialect) -> Counters:
    epochs = [name for name in table.numbers_like(*words.EPOCHS) if _within(table, name, MAX_EPOCH)]
    epoch = _best(table, epochs)
    preferred = [
        name
        for key in dialect.steps.split()
        for name in table.numbers
        if key in (name, words.key_of(name))
    ]
    steps = [
        name
        for name in preferred or table.numbers_like(*words.STEPS)
        if _within(table, name, MAX_STEP) and _is_whole(table.numbers[name].values)
    ]
    if epoch is not None and not preferred:
        steps = [name for name in steps if not _describes_epochs(table, name, epoch)]
    return Counters(_best(table, steps), epoch)


def restarts_each_epoch(steps: Floats, epochs: Floats) -> bool:
    """Whether the step fails to rise at most of the rows that begin a later epoch."""
    known = ~np.isnan(steps) & ~np.isnan(epochs)
    steps, epochs = steps[known], epochs[known]
    begins = np.flatnonzero(epochs[1:] > epochs[:-1])
    if not len(begins) or not _is_whole(epochs):
        return False
    return bool(np.mean(steps[begins + 1] < steps[begins]) > 0.5)


def _is_whole(values: Floats) -> bool:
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
