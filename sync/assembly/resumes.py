"""Resumes across files: finding the attempt that a log continues, if that is clear.

A wrong join loses the points that it overlaps, and a missed one only leaves two runs. So the less
two names have in common, the less overlap is believed.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence

import numpy as np

from tlsync.assembly.piece import Piece, starts_afresh, stride_of
from tlsync.assembly.run_names import says_nothing
from tlsync.assembly.stitching import stitch
from tlsync.files.folders import checkpoint_step
from tlsync.model import Ints, Status, StepBasis, locate
from tlsync.precision import identical

# A loss that jumps by more than this factor at the seam belongs to some other training.
_LARGEST_JUMP = 2.0
_SEAM_POINTS = 5
# In a large pile of logs, only this many, the nearest by name, are tried as a beginning.
_MOST_CANDIDATES = 100
_RESUME_WORD = re.compile(r"resum|contin|restart|retry", re.IGNORECASE)

Chain = list[Piece]


def stitch_across_files(pieces: Sequence[Piece]) -> list[Piece]:
    position = {piece: index for index, piece in enumerate(pieces)}
    chains = _with_abandoned_checkpoints([p for p in pieces if not _is_continuation(p)])
    later = sorted(filter(_is_continuation, pieces), key=lambda p: (p.first_step, _age(p)))
    starts = Counter(piece.first_step for piece in later)
    for piece in later:
        earlier = [chain for chain in chains if chain[0].first_step < piece.first_step]
        if len(earlier) > _MOST_CANDIDATES:
            earlier.sort(key=lambda chain: abs(position[chain[-1]] - position[piece]))
        has_rivals = starts[piece.first_step] > 1
        believed = [c for c in earlier[:_MOST_CANDIDATES] if _may_join(c, piece, has_rivals)]
        if chain := _likeliest(believed, piece):
            chain.insert(len(chain) - _was_redone(chain, piece), piece)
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
    resumed = piece.about.resumed
    return not starts_afresh(piece.lead.steps) if resumed is None else resumed


def _age(piece: Piece) -> tuple[float, list[int]]:
    return piece.sources[0].mtime, [int(number) for number in re.findall(r"\d+", piece.paths[0])]


def _may_join(chain: Chain, piece: Piece, has_rivals: bool) -> bool:
    last = chain[-1]
    before = last.curves.get(piece.lead.name)
    if (
        before is None
        or last.reader != piece.reader
        or last.about.title != piece.about.title
        or last.about.label is not None
        or (last.about.step_basis is StepBasis.EPOCH) != (piece.about.step_basis is StepBasis.EPOCH)
        or not follows(piece.lead.steps, int(before.steps[-1]), stride_of(before.steps))
        or not mostly_shared(last.curves, piece.curves)
    ):
        return False
    small_overlap = 2 * int(np.searchsorted(before.steps, piece.first_step)) >= len(before)
    further = piece.lead.steps[-1] > before.steps[-1]
    if not (piece.about.resumed or _are_named_alike(last, piece)):
        # Fine-tunes of one model start at the same step, and none is more its resume than another.
        return bool(further and small_overlap and not has_rivals)
    if further or _was_redone(chain, piece):
        return True
    broke_off = last.about.status in (Status.KILLED, Status.FAILED)
    return _age(piece) > _age(last) and bool(small_overlap or broke_off or piece.about.resumed)


def _are_named_alike(a: Piece, b: Piece) -> bool:
    first, second = sorted((re.sub(r"\d+", "", piece.stem) for piece in (a, b)), key=len)
    return (
        second.startswith(first)
        or bool(_RESUME_WORD.search(b.stem))
        or (says_nothing(a.paths[0]) and says_nothing(b.paths[0]))
    )


def _was_redone(chain: Chain, piece: Piece) -> bool:
    """Whether the chain's last job came after `piece`, and resumed from before it."""
    last = chain[-1]
    return (
        len(chain) > 1
        and last.first_step < piece.first_step
        and _age(piece) < _age(last)
        and (piece.last_step < last.last_step)
    )


def _likeliest(chains: list[Chain], piece: Piece) -> Chain | None:
    jumps = {chain[-1]: _jump(chain[-1], piece) for chain in chains}
    words = set(re.findall(r"[^\W_]+", piece.stem))
    # Each is better when lower, and decides only among those that the earlier ones leave tied.
    clues: tuple[Callable[[Piece], float], ...] = (
        lambda last: not _are_named_alike(last, piece),
        lambda last: -len(words.intersection(re.findall(r"[^\W_]+", last.stem))),
        lambda last: last.about.status is Status.FINISHED,
        lambda last: last.last_step >= piece.last_step,
        lambda last: jumps[last] - 1 > 3 * (min(jumps.values()) - 1),
    )
    ranked = sorted(
        (([clue(c[-1]) for clue in clues], c) for c in chains if jumps[c[-1]] <= _LARGEST_JUMP),
        key=lambda entry: entry[0],
    )
    tied = len(ranked) > 1 and ranked[0][0] == ranked[1][0]
    return ranked[0][1] if ranked and not tied else None


def _jump(last: Piece, piece: Piece) -> float:
    """By what factor the leading metric jumps from one to the other."""
    before, after = last.curves[piece.lead.name], piece.lead
    seam = int(np.searchsorted(before.steps, piece.first_step))
    if after.values[0] in before.values[seam : seam + 1]:
        return 1.0
    old = np.abs(before.values[max(0, seam - _SEAM_POINTS) : seam + _SEAM_POINTS])
    new = np.abs(after.values[:_SEAM_POINTS])
    # A noisy loss is judged by its range at the seam, and only then by its level.
    if new.min() > old.max() * _LARGEST_JUMP or old.min() > new.max() * _LARGEST_JUMP:
        return np.inf
    with np.errstate(all="ignore"):
        return min(_LARGEST_JUMP, float(np.exp(abs(np.log(new.mean() / old.mean())))))


def _with_abandoned_checkpoints(pieces: list[Piece]) -> list[Chain]:
    """A checkpoint left from before a resume parts from the later history just after another."""
    saved_at = {
        piece: {step for s in piece.sources if (step := checkpoint_step(s.uri)) is not None}
        for piece in pieces
    }
    steps = set[int]().union(*saved_at.values())
    chains: list[Chain] = []
    for piece in sorted(pieces, key=_age) if steps else pieces:
        stale = (c for c in chains if saved_at[c[-1]] and _parts_after(c[-1], piece, steps))
        if steps and (chain := next(stale, None)):
            chain.append(piece)
        else:
            chains.append([piece])
    return chains


def _parts_after(old: Piece, new: Piece, checkpoints: set[int]) -> bool:
    if old.reader != new.reader or old.lead.name != new.lead.name:
        return False
    at, shared = locate(old.lead.steps, new.lead.steps)
    alike = shared & identical(old.lead.values, new.lead.values[at])
    parted = int(alike.argmin())
    return bool(parted and shared[parted]) and any(
        old.lead.steps[parted - 1] <= step < old.lead.steps[parted] for step in checkpoints
    )
