"""A run as rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from tlsync.model import Floats, Ints, Run, Step
from tlsync.names import unused

if TYPE_CHECKING:
    import pandas as pd

_ROWS_AT_ONCE = 4096


def to_frame(run: Run) -> pd.DataFrame:
    import pandas as pd

    steps, times, rows_of = _timeline(run)
    columns = {unused("wall_time", run.series): times}
    for name, series in run.series.items():
        columns[name] = np.full(len(steps), np.nan)
        columns[name][rows_of[id(series.steps)]] = series.values
    return pd.DataFrame(columns, index=pd.Index(steps, name="step"), copy=False)


def rows(run: Run) -> Iterator[Step]:
    all_steps, all_times = _timeline(run)[:2]
    for start in range(0, len(all_steps), _ROWS_AT_ONCE):
        steps = all_steps[start : start + _ROWS_AT_ONCE]
        metrics: list[dict[str, float]] = [{} for _ in range(len(steps))]
        for name, series in run.series.items():
            low, high = (
                np.searchsorted(series.steps, steps[0]),
                np.searchsorted(series.steps, steps[-1], "right"),
            )
            at = np.searchsorted(steps, series.steps[low:high])
            for row, value in zip(at.tolist(), series.values[low:high].tolist(), strict=True):
                metrics[row][name] = value
        epochs = [row.get(run.epoch_metric or "") for row in metrics]
        times = all_times[start : start + _ROWS_AT_ONCE].tolist()
        yield from map(Step, steps.tolist(), epochs, times, metrics)


def _timeline(run: Run) -> tuple[Ints, Floats, dict[int, slice | Ints]]:
    """Every step with a point, the earliest time at each, and the rows of each array of steps."""
    distinct = {id(series.steps): series for series in run.series.values()}
    arrays = {key: series.steps for key, series in distinct.items()}
    # Most runs have a metric at every step.
    steps = max(arrays.values(), key=len, default=np.empty(0, np.int64))
    rows_of = {key: _rows_of(own, steps) for key, own in arrays.items()}
    if not all(np.array_equal(steps[rows_of[key]], own) for key, own in arrays.items()):
        merged = np.sort(np.concatenate(list(arrays.values())), kind="stable")
        steps = merged[np.append(True, merged[1:] != merged[:-1])]
        rows_of = {key: _rows_of(own, steps) for key, own in arrays.items()}
    times = np.full(len(steps), np.inf)
    for key, series in distinct.items():
        times[rows_of[key]] = np.minimum(times[rows_of[key]], series.times)
    return steps, times, rows_of


def _rows_of(own: Ints, steps: Ints) -> slice | Ints:
    return slice(None) if len(own) == len(steps) else steps[:-1].searchsorted(own)
