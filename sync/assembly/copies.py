"""Copies: pieces of one run folder that tell of the same training."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tlsync.assembly.merging import merge, overlap
from tlsync.assembly.piece import Piece, is_flat, lead_of, stride_of, tells_runs_apart
from tlsync.assembly.run_names import says_nothing
from tlsync.files.folders import CHECKPOINT
from tlsync.fingerprint import OPENING_VALUES
from tlsync.fragment import LAST_STEP, Column
from tlsync.model import Status, StepBasis, locate
from tlsync.names import canonical
from tlsync.precision import agree

# In a folder with more trainings than this, a piece is compared only with its namesakes.
CROWDED = 32

_RANK = re.compile(r"(?:rank|node|worker|proc|process)[-_.]?\d+", re.IGNORECASE)
_COUNTED = (StepBasis.LOGGED, StepBasis.RECOVERED)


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
                merged[index] = merge(merged[index], view)
                break
        else:
            by_stem[_RANK.sub("", piece.stem)].append(len(groups))
            groups.append([piece])
            merged.append(piece)
    position = {piece: index for index, piece in enumerate(pieces)}
    first_seen = [min(position[piece] for piece in group) for group in groups]
    return [merged[index] for index in np.argsort(first_seen)]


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
    old, new = overlap(known, witness)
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
