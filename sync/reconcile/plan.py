"""Deciding what a sync does with a run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from tlsync.fingerprint import details_of
from tlsync.model import Run, Series, Status
from tlsync.reconcile.changes import Namer, addition, fresh
from tlsync.reconcile.compare import (
    Difference,
    difference,
    grown_parts,
    has_lost_points,
    holds_nothing_new,
)
from tlsync.reconcile.ledger import Match
from tlsync.record import Record
from tlsync.report import Outcome
from tlsync.sink import Change


@dataclass(frozen=True)
class Rules:
    legal_name: Namer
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
        return _new(run, rules)
    if match.stored.deleted and not rules.restore_deleted:
        return Plan(Outcome.DELETED)

    record = match.stored.record
    grown = grown_parts(run, record) if record.complete else None
    if grown is None:
        found = difference(run, record, read_back(), single_precision=rules.single_precision)
    else:
        found = Difference(grown)
    shrank = _has_shrunk(run, record, found)
    reason = _changed_history(run, record, found, rules, shrank=shrank)

    if match.original_remains and record.complete and not _is_read_otherwise(run, record):
        differs = reason or found.missing or (found.surplus and not shrank)
        return _new(run, rules) if differs else Plan(Outcome.UNCHANGED)
    if reason:
        return _after_a_change(run, match, rules, reason, shrank=shrank)
    return _with_the_same_history(run, match, rules, found)


def _new(run: Run, rules: Rules) -> Plan:
    return Plan(Outcome.NEW, fresh(run, rules.legal_name))


def _after_a_change(run: Run, match: Match, rules: Rules, reason: str, *, shrank: bool) -> Plan:
    stored, record = match.stored, match.stored.record
    read_otherwise = _is_read_otherwise(run, record)
    if not (match.certain or read_otherwise):
        return _new(run, rules)
    if shrank and record.complete and holds_nothing_new(run, record):
        return Plan(Outcome.UNCHANGED)
    if read_otherwise and not rules.replace:
        return Plan(Outcome.STALE, reason=reason)
    successor = fresh(replace(run, name=stored.name), rules.legal_name, [stored, *match.absorbed])
    return Plan(Outcome.REPLACED, successor, reason)


def _with_the_same_history(run: Run, match: Match, rules: Rules, found: Difference) -> Plan:
    stored, record = match.stored, match.stored.record
    same_sizes = _has_the_same_sizes(run, record)
    # A touched file is not a growing one.
    status = record.status if same_sizes and run.status is Status.RUNNING else run.status
    facts = status, details_of(run), run.step_basis
    has_news = not same_sizes or facts != (record.status, record.details, record.step_basis)
    extends = bool(found.missing) or not record.complete
    if not (extends or stored.deleted or match.absorbed or (has_news and not found.surplus)):
        return Plan(Outcome.UNCHANGED)
    change = addition(replace(run, name=stored.name, status=status), match, found, rules.legal_name)
    if stored.deleted:
        return Plan(Outcome.RESTORED, change)
    return Plan(Outcome.EXTENDED if extends else Outcome.UNCHANGED, change)


def _is_read_otherwise(run: Run, record: Record) -> bool:
    """Under other options, or by another tlsync."""
    return run.reading != record.reading


def _has_the_same_sizes(run: Run, record: Record) -> bool:
    return sorted(s.size for s in run.sources) == sorted(s.size for s in record.sources)


def _has_shrunk(run: Run, record: Record, found: Difference) -> bool:
    # Under other options, points may be missing because they are now named or placed otherwise.
    if _is_read_otherwise(run, record) and (_has_the_same_sizes(run, record) or found.missing):
        return False
    return has_lost_points(run, record)


def _changed_history(
    run: Run, record: Record, found: Difference, rules: Rules, *, shrank: bool
) -> str | None:
    # Parallel batches that were cut short leave holes.
    fillable = not record.complete and not rules.append_only
    proved = record.step_basis.is_guess and not run.step_basis.is_guess
    if found.conflict or (found.gap and not fillable):
        return found.conflict or found.gap
    if found.surplus and (proved or not shrank):
        return found.surplus
    is_reread = _is_read_otherwise(run, record) and _has_the_same_sizes(run, record)
    if is_reread and record.complete and found.missing:
        return f"{next(iter(found.missing))} now has more points"
    return None
