"""What a sink is handed: the points to write, and the record that it then holds."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from tlsync.fingerprint import details_of, digest
from tlsync.model import Run, Series, TimeBasis
from tlsync.names import unused
from tlsync.reconcile.compare import Difference
from tlsync.reconcile.ledger import Match
from tlsync.record import Mark, Record
from tlsync.sink import Change, Stored

# Gives the nearest name that the destination accepts for a metric.
Namer = Callable[[str], str]


def fresh(run: Run, legal_name: Namer, replaces: Sequence[Stored] = ()) -> Change:
    names = _stored_names(run, {}, legal_name)
    marks = {name: _mark(names[name], one, one.times[-1]) for name, one in run.series.items()}
    points = {names[name]: series for name, series in run.series.items()}
    return Change(run, points, _record(run, marks, replaces), replaces=replaces)


def addition(run: Run, match: Match, found: Difference, legal_name: Namer) -> Change:
    old = match.stored.record
    names = _stored_names(run, old.marks, legal_name)
    # Elapsed times hang on the file's date, which has moved since they were first anchored.
    shift = old.start_time - run.start_time if run.time_basis is TimeBasis.ELAPSED else 0.0
    outlives = old.outlives_sources or found.surplus is not None
    marks = dict(old.marks) if old.complete or outlives else {}
    points = {}
    for name, series in run.series.items():
        mark = old.marks.get(name)
        last_time = mark.last_time if mark else 0.0
        if new := found.missing.get(name):
            if old.complete:
                times = np.maximum(new.times + (0.0 if outlives else shift), last_time)
                new = Series(new.steps, new.values, times)
            points[names[name]] = new
            last_time = max(last_time, new.times[-1])
        # A mark on less than is stored would have the rest written again when the log regrows.
        if not (mark and outlives and series.steps[-1] < mark.last_step):
            marks[name] = _mark(names[name], series, last_time)
    record = _record(run, marks, match.absorbed).but(
        start_time=old.start_time, rounded=old.rounded or found.rounded, outlives_sources=outlives
    )
    return Change(run, points, record, match.stored, match.absorbed)


def _stored_names(run: Run, marks: Mapping[str, Mark], legal_name: Namer) -> dict[str, str]:
    """Names once written stay, and a mended name never takes one that needed no mending."""
    names = {name: mark.stored_as for name, mark in marks.items()}
    taken = set(names.values())
    legal = {name: legal_name(name) for name in run.series if name not in names}
    for name in sorted(legal, key=lambda name: legal[name] != name):
        names[name] = unused(legal[name], taken)
        taken.add(names[name])
    return names


def _mark(stored_as: str, series: Series, last_time: float) -> Mark:
    digests = digest(series.steps), digest(series.values)
    return Mark(stored_as, len(series), int(series.steps[-1]), float(last_time), *digests)


def _record(run: Run, marks: dict[str, Mark], replaces: Sequence[Stored]) -> Record:
    return Record(
        reading=run.reading,
        status=run.status,
        step_basis=run.step_basis,
        start_time=float(run.start_time),
        home=run.home,
        company=run.company,
        sources=run.sources,
        marks=marks,
        details=details_of(run),
        supersedes=[stored.id for stored in replaces],
    )
