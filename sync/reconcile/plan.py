"""The one function that decides what a sync does with a run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tlsync.fingerprint import details_of, digest
from tlsync.model import Run, Series, Status, TimeBasis
from tlsync.names import unused
from tlsync.reconcile.compare import (
    Difference,
    difference,
    grown_parts,
    has_lost_points,
    holds_nothing_new,
)
from tlsync.reconcile.ledger import Match
from tlsync.record import Mark, Record
from tlsync.report import Outcome
from tlsync.sink import Change, Stored


@dataclass(frozen=True)
class Rules:
    legal_name: Callable[[str], str]
    single_precision: bool = False
    append_only: bool = False
    replace: bool = False
    restore_deleted: bool = False


@dataclass
class Plan:
    outcome: Outcome
    # None when nothing is to be written.
    change: Change | None = None
    reason: str | None = None


def plan(
    run: Run, match: Match | None, rules: Rules, read_back: Callable[[], Mapping[str, Series]]
) -> Plan:
    """`read_back` gives the matched run's points. It is called only if the record cannot tell."""
    if match is None:
        return Plan(Outcome.NEW, _fresh(run, rules))
    stored, record = match.stored, match.stored.record
    if stored.deleted and not rules.restore_deleted:
        return Plan(Outcome.DELETED)

    grown = grown_parts(run, record) if record.complete else None
    if grown is None:
        found = difference(run, record, read_back(), single_precision=rules.single_precision)
    else:
        found = Difference(grown)
    same_sources = sorted(s.size for s in run.sources) == sorted(s.size for s in record.sources)
    reread = run.reading != record.reading
    # Under other options, points may be missing because they are now named or placed otherwise.
    shrank = has_lost_points(run, record) and not (reread and (same_sources or found.missing))
    reason = _changed_history(run, record, found, rules, shrank=shrank)
    if reread and same_sources and record.complete and found.missing:
        reason = reason or f"{next(iter(found.missing))} now has more points"

    if match.original_remains and record.complete and not reread:
        differs = reason or found.missing or (found.surplus and not shrank)
        return Plan(Outcome.NEW, _fresh(run, rules)) if differs else Plan(Outcome.UNCHANGED)
    if reason and not match.certain and not reread:
        return Plan(Outcome.NEW, _fresh(run, rules))
    if reason and shrank and record.complete and holds_nothing_new(run, record):
        return Plan(Outcome.UNCHANGED)
    if reason and reread and not rules.replace:
        return Plan(Outcome.STALE, reason=reason)
    if reason:
        successor = _fresh(replace(run, name=stored.name), rules, [stored, *match.absorbed])
        return Plan(Outcome.REPLACED, successor, reason)

    # A touched file is not a growing one.
    status = record.status if same_sources and run.status is Status.RUNNING else run.status
    news = (status, details_of(run), run.step_basis) != (
        record.status,
        record.details,
        record.step_basis,
    )
    if not (
        found.missing
        or stored.deleted
        or match.absorbed
        or not record.complete
        or (not found.surplus and (news or not same_sources))
    ):
        return Plan(Outcome.UNCHANGED)
    change = _addition(replace(run, name=stored.name, status=status), match, found, rules)
    if stored.deleted:
        return Plan(Outcome.RESTORED, change)
    return Plan(
        Outcome.EXTENDED if found.missing or not record.complete else Outcome.UNCHANGED, change
    )


def _changed_history(
    run: Run, record: Record, found: Difference, rules: Rules, *, shrank: bool
) -> str | None:
    # Parallel batches that were cut short leave holes.
    fillable = not record.complete and not rules.append_only
    proved = record.step_basis.is_guess and not run.step_basis.is_guess
    if found.conflict or (found.gap and not fillable):
        return found.conflict or found.gap
    return found.surplus if proved or not shrank else None


def _fresh(run: Run, rules: Rules, replaces: Sequence[Stored] = ()) -> Change:
    names = _stored_names(run, {}, rules)
    marks = {name: _mark(names[name], one, one.times[-1]) for name, one in run.series.items()}
    points = {names[name]: series for name, series in run.series.items()}
    return Change(run, points, _record(run, marks, replaces), replaces=replaces)


def _addition(run: Run, match: Match, found: Difference, rules: Rules) -> Change:
    old = match.stored.record
    names = _stored_names(run, old.marks, rules)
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


def _stored_names(run: Run, marks: Mapping[str, Mark], rules: Rules) -> dict[str, str]:
    """Names once written stay, and a mended name never takes one that needed no mending."""
    names = {name: mark.stored_as for name, mark in marks.items()}
    taken = set(names.values())
    legal = {name: rules.legal_name(name) for name in run.series if name not in names}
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
