"""Comparing a run with what is stored of it: by digests where that settles it, else by points."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from tlsync.fingerprint import begins, digest, logs_among, open_alike
from tlsync.model import Floats, Run, Series, locate
from tlsync.precision import agree, as_float32, identical
from tlsync.record import Record

_LARGEST = np.finfo(np.float64).max


@dataclass
class Difference:
    # The run's points that are not stored, by the run's names.
    missing: dict[str, Series] = field(default_factory=dict)
    # Each of these describes the first case found.
    conflict: str | None = None
    gap: str | None = None
    surplus: str | None = None
    # Some stored values are the run's only within their precision.
    rounded: bool = False


def grown_parts(run: Run, record: Record) -> dict[str, Series] | None:
    """The points after those that `record` marks, or None if it does not mark a beginning."""
    if not record.outlives_sources and not record.marks.keys() <= run.series.keys():
        return None
    parts = {}
    for name, series in run.series.items():
        count = 0
        if mark := record.marks.get(name):
            count = mark.count
            marked = digest(series.steps[:count]), digest(series.values[:count])
            if marked != (mark.steps_digest, mark.values_digest):
                return None
        if len(series) > count:
            parts[name] = series[count:]
    return parts if record.marks.keys() & run.series.keys() else None


def has_lost_points(run: Run, record: Record) -> bool:
    """Whether a source has shrunk or gone, so that the stored run may rightly hold more."""
    if record.outlives_sources:
        return True
    before, now = logs_among(record.sources), logs_among(run.sources)
    fewer = Counter(log.reader for log in before) - Counter(log.reader for log in now)
    return bool(fewer) or not all(begins(log, run) for log in before)


def holds_nothing_new(run: Run, record: Record) -> bool:
    """Whether each log is as it was, or is cut back to before a resume that it held."""
    before = logs_among(record.sources)
    longest = max(mark.count for mark in record.marks.values())
    return all(
        any(
            old.digest == log.digest
            or (
                old.uri == log.uri
                and open_alike(old, log)
                and old.length > max(longest, log.length)
            )
            for old in before
        )
        for log in logs_among(run.sources)
    )


def difference(
    run: Run, record: Record, held: Mapping[str, Series], *, single_precision: bool
) -> Difference:
    """Compare with the points read back from the destination."""
    # Only another source can spell the same history more or less precisely.
    readers = [{s.reader for s in one.sources if s.length} for one in (run, record)]
    pairs = product(logs_among(record.sources), logs_among(run.sources))
    rewritten = not any(open_alike(old, new) for old, new in pairs)
    tolerant = record.rounded or readers[0] != readers[1] or rewritten
    found = Difference()
    unseen = dict(held)
    for name, series in run.series.items():
        mark = record.marks.get(name)
        stored = unseen.pop(mark.stored_as, None) if mark else None
        if not stored:
            found.missing[name] = series
            continue
        at, there = locate(series.steps, stored.steps)
        ours, theirs = series.values[there], stored.values[at[there]]
        same = identical(_as_stored(ours, single_precision), _as_stored(theirs, single_precision))
        if tolerant and not same.all():
            same |= agree(ours, _as_printed(theirs) if single_precision else theirs)
            found.rounded = True
        if not same.all():
            first = int(same.argmin())
            step, was, now = series.steps[there][first], theirs[first], ours[first]
            found.conflict = found.conflict or (
                f"{name} at step {step} is {was:.9g} there, but {now:.9g} in the log"
            )
        if len(doubled := stored.steps[1:][stored.steps[1:] == stored.steps[:-1]]):
            found.conflict = found.conflict or f"{name} has two points at step {doubled[0]} there"
        if len(extra := stored.steps[~locate(stored.steps, series.steps)[1]]):
            found.surplus = found.surplus or f"{name} at step {extra[0]} is not in the log"
        if missing := series[~there]:
            found.missing[name] = _between(missing, stored)
            if missing.steps[0] < stored.steps[-1]:
                found.gap = found.gap or f"{name} at step {missing.steps[0]} is not there"
    for name, stored in unseen.items():
        if len(stored):
            found.surplus = found.surplus or f"{name} at step {stored.steps[0]} is not in the log"
    return found


def _as_stored(values: Floats, single_precision: bool) -> Floats:
    # MLflow keeps ±Inf as the largest double.
    return as_float32(values) if single_precision else np.clip(values, -_LARGEST, _LARGEST)


def _as_printed(values: Floats) -> Floats:
    """2.9946000576 from a float32 store was 2.9946, with that number's coarse precision."""
    printed: Floats = values.astype(np.float32).astype(str).astype(np.float64)
    return printed


def _between(missing: Series, stored: Series) -> Series:
    """With times that keep their place among the stored ones, since MLflow orders by time."""
    bounds = np.concatenate([[0.0], stored.times, [np.inf]])
    after = np.searchsorted(stored.steps, missing.steps)
    times = np.clip(missing.times, bounds[after], bounds[after + 1])
    return Series(missing.steps, missing.values, times)
