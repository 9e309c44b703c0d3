"""Merging two views of one training, at the best precision and times that either has."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

import numpy as np

from tlsync.assembly.piece import Piece
from tlsync.assembly.stitching import concatenate
from tlsync.assembly.timing import times_at
from tlsync.fragment import Column
from tlsync.model import Floats, Status, TimeBasis, locate
from tlsync.precision import agree, is_finer

_STATUS_STRENGTH = (None, Status.RUNNING, Status.KILLED, Status.FAILED, Status.FINISHED)


def combine(base: Column, other: Column) -> Column:
    """Both columns' points. Where both have one, `base` wins unless `other` only refines it."""
    at, shared = locate(other.steps, base.steps)
    ours, theirs = base.values[at[shared]], other.values[shared]
    if len(ours) and is_finer(theirs, ours):
        values = base.values.copy()
        values[at[shared]] = np.where(agree(ours, theirs), theirs, ours)
        base = replace(base, values=values)
    if shared.all():
        return base
    both = concatenate([base, other[~shared]])
    return both[np.argsort(both.steps, kind="stable")]


def overlap(a: Column, b: Column) -> tuple[Floats, Floats]:
    at, shared = locate(b.steps, a.steps)
    return a.values[at[shared]], b.values[shared]


def merge(whole: Piece, piece: Piece) -> Piece:
    clock = min(whole, piece, key=lambda p: list(TimeBasis).index(p.about.time_basis))
    counted = (
        piece if piece.about.step_basis.is_guess and piece.last_step > whole.last_step else whole
    )
    ending = max(
        whole,
        piece,
        key=lambda p: (bool(p.about.status), p.last_step, _STATUS_STRENGTH.index(p.about.status)),
    )
    # Where two sources differ at a point, the one with the finer loss is the Trainer's own record.
    witness = piece.curves.get(whole.lead.name)
    finer = witness is not None and is_finer(*overlap(whole.lead, witness)[::-1])
    views = [_timed_by(view, clock) for view in ((piece, whole) if finer else (whole, piece))]
    names = dict.fromkeys([*whole.curves, *piece.curves])
    about = replace(
        clock.about,
        step_basis=counted.about.step_basis,
        evidence=counted.about.evidence,
        status=ending.about.status,
        title=whole.about.title or piece.about.title,
        user=whole.about.user or piece.about.user,
        params=piece.about.params | whole.about.params,
        tags=piece.about.tags | whole.about.tags,
        notes=whole.about.notes + piece.about.notes,
    )
    return Piece(
        about,
        {name: _combined([v.curves[name] for v in views if name in v.curves]) for name in names},
        views[0].closing + views[1].closing,
        whole.sources + piece.sources,
        whole.paths + piece.paths,
        whole.traces + piece.traces,
        whole.live or piece.live,
    )


def _combined(columns: list[Column]) -> Column:
    # An event file knows only `train/loss`; the state file knows that it was `loss`.
    original = min((column.original for column in columns), key=len)
    return replace(reduce(combine, columns), original=original)


def _timed_by(piece: Piece, clock: Piece) -> Piece:
    if piece.about.time_basis is clock.about.time_basis:
        return piece

    def retimed(column: Column) -> Column:
        own = clock.curves.get(column.name, clock.lead)
        return replace(column, times=times_at(column.steps, own))

    curves = {name: retimed(column) for name, column in piece.curves.items()}
    return replace(piece, curves=curves, closing=[retimed(column) for column in piece.closing])
