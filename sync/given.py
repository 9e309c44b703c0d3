"""Runs that a caller hands over instead of paths."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tlsync.assembly.piece import leading_metric
from tlsync.assembly.timing import never_decreasing
from tlsync.errors import UsageError
from tlsync.fingerprint import fingerprint
from tlsync.model import Run, Series, Source
from tlsync.params import flatten, without_secrets
from tlsync.reconcile.ledger import GIVEN


def checked(run: object) -> Run:
    """A copy that keeps the model's promises, with an identity if it has none."""
    if not isinstance(run, Run):
        raise UsageError("give either paths or runs, not both")
    series = {name: _checked(one, run, name) for name, one in run.series.items() if len(one)}
    if not series:
        raise UsageError(f"run {run.name!r} has no points")
    run = replace(
        run,
        series=series,
        params=without_secrets(flatten(run.params)),
        tags={key: str(value) for key, value in without_secrets(run.tags).items()},
        start_time=run.start_time or min(float(one.times[0]) for one in series.values()),
        end_time=run.end_time or max(float(one.times[-1]) for one in series.values()),
        # The caller may have changed it, so no later sync may take its files for done.
        sources=[source._replace(mtime=-1.0) for source in run.sources],
    )
    if not run.sources:
        trace = series[leading_metric(run)].values
        run.home, run.traces = GIVEN + run.name, [trace]
        run.sources = [Source(run.home, run.points, -1.0, "python", 0, 1, *fingerprint(trace))]
    return run


def _checked(series: Series, run: Run, name: str) -> Series:
    steps = np.asarray(series.steps)
    values, times = (np.asarray(array, np.float64) for array in (series.values, series.times))
    if not len(steps) == len(values) == len(times) or not np.isfinite(times).all():
        raise UsageError(f"{name} of run {run.name!r} needs a value and a time for each step")
    if steps.dtype.kind not in "iu" or not (steps[1:] > steps[:-1]).all():
        raise UsageError(f"{name} of run {run.name!r} needs whole steps that strictly increase")
    return Series(steps.astype(np.int64, copy=False), values, never_decreasing(times))
