"""A run as rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from tlsync.model import Floats, Ints, Run, Series, Step
from tlsync.names import unused

if TYPE_CHECKING:
    import pandas as pd

_ROWS_AT_ONCE = 4096


def to_frame(run: Run) -> pd.DataFrame:
    import pandas as pd

    steps, times = _timeline(run)
    columns = {unused("wall_time", run.series): times}
    for name, series in run.series.items():
        columns[name] = np.full(len(steps), np.nan)
        columns[name][_rows_of(series, steps)] = series.values
    return pd.DataFrame(columns, index=pd.Index(steps, name="step"), copy=False)


def rows(run: Run) -> Iterator[Step]:
    all_steps, all_times = _timeline(run)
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


def _timeline(run: Run) -> tuple[Ints, Floats]:
    """Every step that has a point, and the earliest time at each."""
    distinct = {id(series.steps): series for series in run.series.values()}.values()
    arrays = [np.empty(0, np.int64), *(series.steps for series in distinct)]
    merged = np.sort(np.concatenate(arrays), kind="stable")
    steps = merged[np.append(True, merged[1:] != merged[:-1])[: len(merged)]]
    times = np.full(len(steps), np.inf)
    for series in distinct:
        at = _rows_of(series, steps)
        times[at] = np.minimum(times[at], series.times)
    return steps, times


def _rows_of(series: Series, steps: Ints) -> slice | Ints:
    return slice(None) if len(series) == len(steps) else np.searchsorted(steps, series.steps)
