"""Mending one file's steps where they do not simply count up, and finding its trainings."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tlsync.adapters.tensorboard.points import Points
from tlsync.assembly.attempts import MAX_RESTARTS
from tlsync.assembly.piece import starts_afresh, stride_of
from tlsync.errors import ReadError
from tlsync.model import Ints
from tlsync.reader import Hints

Scalars = dict[str, Points]
# What happens fewer times than this may be a start repeated, rather than a habit of the script.
_A_PATTERN = 3


class Recount(NamedTuple):
    """The tags whose logged steps would make their points overwrite each other."""

    scalars: Scalars
    # Those whose new steps no hint has settled.
    guessed: list[str]


def recounted(scalars: Scalars, hints: Hints) -> Recount:
    falls = {tag: _falls(points.steps) for tag, points in scalars.items()}
    steady = [p for tag, p in scalars.items() if not len(falls[tag]) and p.steps[-1] > p.steps[0]]
    witness = max(steady, key=len, default=None)
    stepless = {tag: points for tag, points in scalars.items() if _has_no_steps(points)}
    fullest = max(stepless.values(), key=len, default=None)
    recount = Recount({}, [])
    for tag, points in scalars.items():
        if fullest and tag in stepless:
            hint = hints.log_every
            steps = _numbered(points, fullest, hint)
        elif witness and _counts_within_epochs(points, falls[tag], witness):
            # An epoch cannot be shorter than the steps logged in it.
            hint = hints.steps_per_epoch
            hint = hint if hint and hint > np.ptp(points.steps) else None
            steps = _end_to_end(points.steps, falls[tag], hint)
        else:
            continue
        recount.scalars[tag] = replace(points, steps=steps)
        if not hint:
            recount.guessed.append(tag)
    return recount


def in_step_order(points: Points) -> Points:
    """Threads that share a writer log out of order. Unlike a resume, they repeat no step."""
    falls = _falls(points.steps)
    if not len(falls):
        return points
    order = np.argsort(points.steps, kind="stable")
    ordered, landings = points.steps[order], points.steps[falls]
    repeats = np.searchsorted(ordered, landings, "right") - np.searchsorted(ordered, landings) > 1
    if 2 * repeats.sum() >= len(falls) or len(falls) < _A_PATTERN:
        return points
    return replace(points[order], lines=points.lines)


def trainings_in(scalars: Scalars) -> list[Scalars]:
    """Cut where the fullest tag returns to its first step, as with one writer for several folds."""
    lead = max(scalars.values(), key=len)
    falls = _falls(lead.steps)
    if len(falls) > MAX_RESTARTS:
        raise ReadError(f"its step falls back more than the limit of {MAX_RESTARTS:,} times")
    starts = falls[lead.steps[falls] <= lead.steps[0]]
    if not len(starts):
        return [scalars]
    trainings: list[Scalars] = [{} for _ in range(len(starts) + 1)]
    for tag, points in scalars.items():
        earliest = np.searchsorted(points.lines, lead.lines[starts - 1], "right")
        latest = np.searchsorted(points.lines, lead.lines[starts])
        # Between the lead's two points a tag goes by its own steps, which may count other things.
        own = np.append(_falls(points.steps), len(points))
        inner = np.minimum(own[np.searchsorted(own, earliest)], latest)
        edges = np.concatenate([[0], inner, [len(points)]])
        for index in np.flatnonzero(np.diff(edges)):
            trainings[index][tag] = points[edges[index] : edges[index + 1]]
    return trainings


def starts_over(old: Points, new: Points) -> bool:
    """Whether `new` is a training's beginning, rather than more of `old`."""
    if len(old) == len(new) == 1:
        return False
    first = new.steps[0]
    return bool(first <= old.steps[0] or (first < old.steps[-1] and starts_afresh(new.steps)))


def _falls(steps: Ints) -> Ints:
    return np.flatnonzero(steps[1:] < steps[:-1]) + 1


def _has_no_steps(points: Points) -> bool:
    """`add_scalar` without a step logs everything at 0."""
    return not points.steps.any() and len(set(points.values[:100].tolist())) >= _A_PATTERN


def _counts_within_epochs(points: Points, falls: Ints, witness: Points) -> bool:
    """Whether the steps keep returning to their start while `witness` counts on, pass by pass."""
    if len(falls) + 1 < _A_PATTERN or (points.steps[falls] != points.steps[0]).any():
        return False
    seen = np.searchsorted(witness.lines, points.lines[falls])
    return bool(2 * len(np.unique(seen)) > len(falls) + 1)


def _numbered(points: Points, fullest: Points, log_every: int | None) -> Ints:
    """1, 2, 3. Given the distance between records, a sparser tag sits at the record before it."""
    records = np.arange(1, len(points) + 1)
    if log_every and len(points) < len(fullest) - 1:
        before = np.searchsorted(fullest.lines, points.lines, "right")
        records = before if np.diff(before).all() else records
    return records * (log_every or 1)


def _end_to_end(steps: Ints, falls: Ints, steps_per_epoch: int | None) -> Ints:
    """0, 10, 20, 0, 10, 20 becomes 0, 10, 20, 30, 40, 50, or at 25 an epoch ends in 25, 35, 45."""
    jumps = np.zeros_like(steps)
    jumps[falls] = steps_per_epoch or steps[falls - 1] - steps[falls] + max(stride_of(steps), 1)
    return steps + np.cumsum(jumps)
