"""Copies: pieces of one run folder that tell of the same training, and merging them."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from tlsync.assembly.piece import Piece, is_flat, lead_of, stride_of, tells_runs_apart
from tlsync.assembly.run_names import says_nothing
from tlsync.assembly.stitching import concatenate
from tlsync.assembly.timing import times_at
from tlsync.files.folders import CHECKPOINT
from tlsync.fingerprint import OPENING_VALUES
from tlsync.fragment import LAST_STEP, Column
from tlsync.model import Floats, Status, StepBasis, TimeBasis, locate
from tlsync.names import canonical
from tlsync.precision import agree, is_finer

# In a folder with more trainings than this, a piece is compared only with its namesakes.
CROWDED = 32

_RANK = re.compile(r"(?:rank|node|worker|proc|process)[-_.]?\d+", re.IGNORECASE)
_COUNTED = (StepBasis.LOGGED, StepBasis.RECOVERED)
_STATUS_STRENGTH = (None, Status.RUNNING, Status.KILLED, Status.FAILED, Status.FINISHED)


def merge_copies(pieces: Sequence[Piece]) -> list[Piece]:
    """Each piece joins the first training that it is another view of."""
    groups: list[list[Piece]] = []
    merged: list[Piece] = []
    by_stem: dict[str, list[int]] = defaultdict(list)
    for piece in sorted(pieces, key=_turn):
        namesakes = by_stem[_RANK.sub("", piece.stem)][-CROWDED:]
        others = range(len(groups)) if len(groups) <= CROWDED else ()
        for index in dict.fromkeys([*namesakes, *others]):
            if view := _as_view_of(piece, merged[index], groups[index], alone=len(groups) == 1):
                groups[index].append(piece)
                merged[index] = _merge(merged[index], view)
                break
        else:
            by_stem[_RANK.sub("", piece.stem)].append(len(groups))
            groups.append([piece])
            merged.append(piece)
    position = {piece: index for index, piece in enumerate(pieces)}
    first_seen = [min(position[piece] for piece in group) for group in groups]
    return [merged[index] for index in np.argsort(first_seen)]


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


def is_other_view(piece: Piece, other: Piece) -> bool:
    """Whether another kind of source has the same values wherever the two overlap."""
    if piece.reader == other.reader or min(len(piece.lead), len(other.lead)) < 2:
        return False
    # A shorter run of the same seed agrees too, so a difference in length needs a reason.
    shorter, longer = sorted((piece, other), key=lambda one: len(one.lead))
    unfinished = shorter.live or shorter.about.status in (Status.KILLED, Status.FAILED)
    if len(longer.lead) - len(shorter.lead) > 1 and not unfinished:
        return False
    first, second = sorted((piece, other), key=_turn)
    view = _as_view_of(second, first, [first], alone=False)
    return view is not None and first.lead.name in view.curves


def _turn(piece: Piece) -> tuple[int, int]:
    """The best known steps and the longest first: later ones are measured against them."""
    return list(StepBasis).index(piece.about.step_basis), -piece.last_step


def _as_view_of(piece: Piece, whole: Piece, members: list[Piece], *, alone: bool) -> Piece | None:
    """`piece` on the steps and names of `whole`, if it is a view of the same training."""
    family = piece.about.family
    related = family is not None and any(member.about.family == family for member in members)
    if not related and not all(_may_be_copies(piece, member) for member in members):
        return None
    piece = piece if related else _under_names_of(piece, whole)
    ours, theirs = _columns(whole), _columns(piece)
    shared = [column for name, column in theirs.items() if name in ours and tells_runs_apart(name)]
    if not shared:
        return piece if related or _are_halves(piece, whole, alone=alone) else None

    witness = lead_of(shared)
    known = ours[witness.name]
    old, new = _overlap(known, witness)
    # One shared point, or a metric that never moves, shows only that two runs began alike.
    enough = len(old) >= min(OPENING_VALUES, len(known), len(witness))
    telling = not is_flat(new) or ours.keys() == theirs.keys()
    if (related or (enough and telling)) and agree(old, new).all():
        return piece
    if related or not telling or piece.about.step_basis in _COUNTED or piece.reader == whole.reader:
        return None
    return _on_steps_of(piece, witness, known)


def _may_be_copies(piece: Piece, other: Piece) -> bool:
    """Two logs of one kind are two trainings, however alike, but for checkpoints and ranks."""
    if not set(piece.paths).isdisjoint(other.paths):
        return False
    if piece.reader != other.reader:
        return True
    paths = piece.paths[0], other.paths[0]
    folders = (posixpath.basename(posixpath.dirname(p.sources[0].uri)) for p in (piece, other))
    return (
        any(CHECKPOINT.fullmatch(folder) for folder in folders)
        or (
            {posixpath.splitext(path)[1] for path in paths}
            in ({".out", ".err"}, {".json", ".jsonl"})
            and piece.stem == other.stem
        )
        or _RANK.sub("", paths[0]) == _RANK.sub("", paths[1])
        or _splits(piece).isdisjoint(_splits(other))
    )


def _are_halves(piece: Piece, whole: Piece, *, alone: bool) -> bool:
    """Whether two pieces with no metric in common are one run's, like `train.csv` and `val.csv`."""
    if (piece.about.step_basis is StepBasis.EPOCH) != (whole.about.step_basis is StepBasis.EPOCH):
        return False
    if piece.about.step_basis.is_guess or piece.about.title != whole.about.title:
        return False
    if piece.stem == whole.stem:
        return True
    unnamed = says_nothing(piece.paths[0]) and says_nothing(whole.paths[0])
    return alone and unnamed and _splits(piece).isdisjoint(_splits(whole))


def _splits(piece: Piece) -> set[str]:
    return {canonical(name).partition("/")[0] for name in piece.curves if tells_runs_apart(name)}


def _columns(piece: Piece) -> dict[str, Column]:
    return {column.name: column for column in piece.closing} | piece.curves


def _overlap(a: Column, b: Column) -> tuple[Floats, Floats]:
    at, shared = locate(b.steps, a.steps)
    return a.values[at[shared]], b.values[shared]


def _under_names_of(piece: Piece, whole: Piece) -> Piece:
    """The console's `train/loss` is the event file's `Loss/train`."""
    free = [column for name, column in _columns(whole).items() if name not in _columns(piece)]
    by_original = {column.original: column.name for column in free}
    by_meaning = {canonical(column.name): column.name for column in free}
    unclaimed = {column.name for column in free}

    def renamed(column: Column) -> Column:
        known = by_original.get(column.original) or by_meaning.get(canonical(column.name))
        if known not in unclaimed or column.name in whole.curves:
            return column
        unclaimed.remove(known)
        return replace(column, name=known)

    curves = {column.name: column for column in map(renamed, piece.curves.values())}
    return replace(piece, curves=curves, closing=list(map(renamed, piece.closing)))


def _on_steps_of(piece: Piece, witness: Column, known: Column) -> Piece | None:
    """Move a piece with guessed steps or its own epoch numbers onto the same values' steps."""
    count = min(len(witness), len(known))
    if count < 2 or not agree(witness.values[:count], known.values[:count]).all():
        return None
    further = known.steps[-1] + stride_of(known.steps) * np.arange(1, len(witness) - count + 1)
    steps = np.concatenate([known.steps[:count], further])

    curves = {}
    for name, column in piece.curves.items():
        at, found = locate(column.steps, witness.steps)
        # A guess puts an evaluation at the record before it, which is not where it was.
        if found.all() and (len(column) == len(witness) or not piece.about.step_basis.is_guess):
            curves[name] = replace(column, steps=steps[at])
    guessed = len(further) and piece.about.step_basis.is_guess
    about = replace(piece.about, step_basis=StepBasis.ESTIMATED if guessed else StepBasis.LOGGED)
    closing = [replace(c[-1:], steps=np.array([LAST_STEP])) for c in piece.closing]
    return replace(piece, about=about, curves=curves, closing=closing)


def _merge(whole: Piece, piece: Piece) -> Piece:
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
    finer = witness is not None and is_finer(*_overlap(whole.lead, witness)[::-1])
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
