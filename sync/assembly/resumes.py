"""Resumes: finding the attempt that a piece continues, and joining them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from tlsync.assembly.piece import Piece, starts_afresh, stride_of
from tlsync.fragment import LAST_STEP, Column
from tlsync.model import Ints, Status, StepBasis, TimeBasis

# A loss that jumps by more than this factor at the seam belongs to some other training.
_LARGEST_JUMP = 2.0
_SEAM_POINTS = 5
# In a large pile of logs, only this many, the nearest by name, are tried as a beginning.
_MOST_CANDIDATES = 200


def stitch(attempts: Sequence[Piece]) -> Piece:
    """One piece of successive attempts, each of which wins from its first step on."""
    if len(attempts) == 1:
        return attempts[0]
    kept: dict[str, list[Column]] = defaultdict(list)
    closing: list[Column] = []
    redone_from = LAST_STEP
    for attempt in reversed(attempts):
        counter = max(attempt.curves.values(), key=len, default=None)
        reach = 2 * int(counter.steps[-1]) if counter else 0
        for name, column in attempt.curves.items():
            end = int(kept[name][-1].steps[0]) - 1 if kept.get(name) else LAST_STEP
            # A metric far past the others counts something else, such as tokens.
            if column.steps[-1] <= reach:
                end = min(end, redone_from)
            if count := int(np.searchsorted(column.steps, end, "right")):
                kept[name].append(column[:count])
        closing += [column for column in attempt.closing if column.steps[-1] < redone_from]
        if counter:
            redone_from = min(redone_from, int(counter.steps[0]))

    abouts = [attempt.about for attempt in attempts]
    weakest = max(abouts, key=lambda about: list(StepBasis).index(about.step_basis))
    about = replace(
        abouts[0],
        step_basis=weakest.step_basis,
        evidence=weakest.evidence,
        time_basis=max((about.time_basis for about in abouts), key=list(TimeBasis).index),
        status=abouts[-1].status,
        end_time=abouts[-1].end_time,
        params={key: value for about in abouts for key, value in about.params.items()},
        tags={key: value for about in abouts for key, value in about.tags.items()},
        notes=[note for about in abouts for note in about.notes],
    )
    names = dict.fromkeys(name for attempt in attempts for name in attempt.curves)
    return Piece(
        about,
        {name: concatenate(kept[name][::-1]) for name in names if kept.get(name)},
        closing,
        [source for attempt in attempts for source in attempt.sources],
        list(dict.fromkeys(path for attempt in attempts for path in attempt.paths)),
        [trace for attempt in attempts for trace in attempt.traces],
        attempts[-1].live,
    )


def concatenate(parts: Sequence[Column]) -> Column:
    if len(parts) == 1:
        return parts[0]
    return replace(
        parts[0],
        steps=np.concatenate([part.steps for part in parts]),
        values=np.concatenate([part.values for part in parts]),
        times=np.concatenate([part.times for part in parts if part.times is not None]),
    )


def stitch_across_files(pieces: Sequence[Piece]) -> list[Piece]:
    """Join each piece that starts in mid-training to the one that it clearly continues."""
    position = {piece: index for index, piece in enumerate(pieces)}
    chains = [[piece] for piece in pieces if not _is_continuation(piece)]
    for piece in sorted(filter(_is_continuation, pieces), key=_order_of_attempts):
        earlier = [chain for chain in chains if chain[0].first_step < piece.first_step]
        if len(earlier) > _MOST_CANDIDATES:
            earlier.sort(key=lambda chain: abs(position[chain[-1]] - position[piece]))
        if chain := _continued_by(piece, earlier[:_MOST_CANDIDATES]):
            chain.append(piece)
        else:
            chains.append([piece])
    return [stitch(chain) for chain in sorted(chains, key=lambda chain: position[chain[0]])]


def follows(steps: Ints, last_step: int, stride: int) -> bool:
    """Whether `steps` starts no later than the record after `last_step`, give or take one."""
    return int(steps[0]) <= last_step + 2 * max(stride, stride_of(steps), 1)


def mostly_shared(names: Collection[str], others: Collection[str]) -> bool:
    return 2 * len(set(names) & set(others)) > min(len(names), len(others))


def _is_continuation(piece: Piece) -> bool:
    if not piece.curves or piece.about.label is not None:
        return False
    return (
        not starts_afresh(piece.lead.steps) if piece.about.resumed is None else piece.about.resumed
    )


def _order_of_attempts(piece: Piece) -> tuple[int, float, str]:
    return piece.first_step, piece.sources[0].mtime, piece.paths[0]


def _continued_by(piece: Piece, chains: list[list[Piece]]) -> list[Piece] | None:
    jumps = {id(chain): _jump(chain, piece) for chain in chains}
    candidates = [chain for chain in chains if jumps[id(chain)] <= _LARGEST_JUMP]
    least = min((jumps[id(chain)] for chain in candidates), default=1.0)
    clues: tuple[Callable[[list[Piece]], bool], ...] = (
        lambda chain: piece.stem.startswith(chain[0].stem),
        lambda chain: _without_numbers(chain[-1].stem) == _without_numbers(piece.stem),
        lambda chain: chain[-1].about.status is not Status.FINISHED,
        lambda chain: chain[-1].last_step < piece.last_step,
        lambda chain: jumps[id(chain)] - 1 <= 3 * (least - 1),
    )
    for clue in clues:
        candidates = list(filter(clue, candidates)) or candidates
    return candidates[0] if len(candidates) == 1 else None


def _jump(chain: list[Piece], piece: Piece) -> float:
    """By what factor the leading metric jumps if `piece` continues `chain`. Inf if it cannot."""
    last, after = chain[-1], piece.lead
    before = last.curves.get(after.name)
    if (
        before is None
        or last.reader != piece.reader
        or last.about.title != piece.about.title
        or last.about.label is not None
        or (last.about.step_basis is StepBasis.EPOCH) != (piece.about.step_basis is StepBasis.EPOCH)
        or not follows(after.steps, int(before.steps[-1]), stride_of(before.steps))
        or not mostly_shared(last.curves, piece.curves)
    ):
        return np.inf
    seam = int(np.searchsorted(before.steps, after.steps[0]))
    old = np.abs(before.values[max(0, seam - _SEAM_POINTS) : seam + _SEAM_POINTS])
    new = np.abs(after.values[:_SEAM_POINTS])
    if after.values[0] in before.values[seam : seam + 1]:
        return 1.0
    with np.errstate(all="ignore"):
        # A noisy loss is judged by its range at the seam, and only then by its level.
        level = float(np.exp(abs(np.log(np.median(new) / np.median(old)))))
        overlapping = (
            new.min() <= old.max() * _LARGEST_JUMP and old.min() <= new.max() * _LARGEST_JUMP
        )
    return min(_LARGEST_JUMP, level) if overlapping or np.isnan(level) else np.inf


def _without_numbers(stem: str) -> str:
    return re.sub(r"\d+", "", stem)
