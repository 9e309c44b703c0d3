"""Giving every point a wall time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tlsync.fragment import Column, Fragment
from tlsync.model import Floats, Ints, TimeBasis


def set_times(attempts: Sequence[Fragment], file_date: float) -> None:
    """Turn the times of one file's attempts into Unix seconds, with none missing.

    Elapsed times end at the file's date, or where the file's next attempt starts.
    """
    end = max(file_date, 0.0)
    for attempt in reversed(attempts):
        timed = [c for c in attempt.columns if c.times is not None and np.isfinite(c.times).any()]
        if not timed or attempt.time_basis is TimeBasis.FILE_DATE:
            attempt.time_basis = TimeBasis.FILE_DATE
            moment = attempt.end_time or attempt.start_time or end
            attempt.columns = [replace(c, times=constant(moment, len(c))) for c in attempt.columns]
            continue

        fullest, has_times = max(timed, key=len), set(timed)
        # Keyed by array, since the columns of one line share theirs.
        filled: dict[tuple[int, int], Floats] = {}
        for column in attempt.columns:
            key = id(column.steps), id(column.times)
            if key not in filled:
                filled[key] = _filled(column, column if column in has_times else fullest)
        if attempt.time_basis is TimeBasis.ELAPSED:
            duration = max(float(times.max()) for times in filled.values())
            end = attempt.start_time = attempt.start_time or max(end - duration, 0.0)
            filled = {key: times + end for key, times in filled.items()}
        attempt.columns = [
            replace(c, times=filled[id(c.steps), id(c.times)]) for c in attempt.columns
        ]


def constant(value: float, length: int) -> Floats:
    """`length` times the same value, in the memory of one. `broadcast_to` is far slower."""
    return np.ndarray(length, np.float64, np.float64(value).tobytes(), strides=0)


def times_at(steps: Ints, clock: Column) -> Floats:
    """The times that `clock` gives for `steps`: between its points, or at its nearest end."""
    assert clock.times is not None
    known = np.isfinite(clock.times)
    times: Floats = np.interp(steps, clock.steps[known], clock.times[known])
    return times


def never_decreasing(times: Floats) -> Floats:
    if times.strides == (0,) or ((times[1:] >= times[:-1]).all() and times[0] >= 0):
        return times
    return np.maximum.accumulate(np.maximum(times, 0))


def _filled(column: Column, clock: Column) -> Floats:
    if column.times is None:
        return times_at(column.steps, clock)
    known = np.isfinite(column.times)
    return (
        column.times
        if known.all()
        else np.where(known, column.times, times_at(column.steps, clock))
    )
