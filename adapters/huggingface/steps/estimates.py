"""Steps for records that the solver cannot put on a grid."""

from collections.abc import Sequence
from itertools import islice
from math import isfinite

import numpy as np

from tlsync.adapters.huggingface.records import MAX_STEP, Kind
from tlsync.adapters.huggingface.steps.epochs import ANY, Span
from tlsync.adapters.huggingface.steps.puzzle import Bounds, Clue, Puzzle, Solution, roundest_first
from tlsync.model import Floats, Ints, StepBasis


def filled(puzzle: Puzzle, bounds: Bounds) -> Ints:
    """A record that no grid placed goes as near to its epoch as its neighbours allow."""
    rate = bounds.rate.middle if isfinite(bounds.rate.high) else 0
    by_epoch = np.round(np.nan_to_num(puzzle.epochs.printed) * rate)
    same_epoch = np.append(False, np.diff(puzzle.epochs.printed) == 0)
    wanted = np.where(same_epoch, bounds.low, by_epoch)
    steps = np.maximum.accumulate(np.clip(wanted, bounds.low, bounds.high))
    return np.minimum(steps, MAX_STEP).astype(np.int64)


def by_epochs(puzzle: Puzzle, clues: Sequence[Clue]) -> Solution:
    """For records on no grid, as when a tracker dropped some: each goes by its own epoch."""
    epochs, (low, high, _) = puzzle.epochs, puzzle.bounds
    pinned = low == high
    pins = Clue("the bar's redraws", epochs[pinned].rate(low[pinned], high[pinned], 0.5))
    for clue in (pins, *clues):
        rate = clue.rate
        if puzzle.kind[-1] == Kind.SUMMARY and not isfinite(rate.high):
            end = np.array(clue.last_step)
            rate = epochs[-1:].rate(end[:1], end[1:], slack=0)
        if isfinite(rate.high):
            break
    else:
        return in_order(puzzle)
    wanted = np.nan_to_num(epochs.printed) * rate.middle
    for kind in (Kind.LOSS, Kind.EVAL):
        rows = puzzle.kind == kind
        margin = np.minimum(epochs.high - epochs.low, 1)[rows] * rate.middle / 2 + 0.5
        wanted[rows] = _snapped(wanted[rows], margin)
    advance = puzzle.least_advance
    steps = np.maximum.accumulate(np.maximum(np.round(wanted), low) - advance) + advance
    steps = np.minimum(np.where(pinned, low, steps), MAX_STEP)
    return Solution(steps.astype(np.int64), StepBasis.ESTIMATED, clue, rate, pinned)


def _snapped(steps: Floats, margin: Floats) -> Floats:
    """On the multiples of the usual gap, if nearly all are that close to one."""
    gaps = np.diff(steps)
    if (gaps > 0).any():
        gap = float(np.quantile(gaps[gaps > 0], 0.25))
        widest = Span(max(1, gap - 2 * margin.max()), gap + 2 * margin.max())
        for interval in islice(roundest_first(widest), 20):
            snapped: Floats = np.round(steps / interval) * interval
            if np.mean(np.abs(snapped - steps) <= margin + steps * 0.002) >= 0.9:
                return snapped
    return steps


def in_order(puzzle: Puzzle) -> Solution:
    counted = Kind.LOSS if (puzzle.kind == Kind.LOSS).any() else Kind.EVAL
    counts = np.zeros(len(puzzle.kind), np.int64)
    counts[puzzle.events(counted)] = 1
    # Evaluations that no loss separates still need a step each.
    evals = puzzle.events(Kind.EVAL)
    crowded = evals[1:][np.diff(np.cumsum(counts)[evals]) == 0]
    counts[crowded] = 1
    return Solution(np.cumsum(counts), StepBasis.ORDINAL, Clue(), ANY, np.zeros(len(counts), bool))
