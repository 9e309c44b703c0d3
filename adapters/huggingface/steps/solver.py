"""Finds the steps of one `train()` call's records.

Every clue narrows a range: of each record's step, of the steps per epoch, of the last step or of
the logging interval. Losses and evaluations each come at a fixed interval, so the solver lists the
grids that lie within the ranges. Steps are proved when proofs alone leave one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from math import isfinite
from typing import NamedTuple

import numpy as np

from tlsync.adapters.huggingface.records import Kind
from tlsync.adapters.huggingface.steps.estimates import by_epochs, filled, in_order
from tlsync.adapters.huggingface.steps.grids import Search
from tlsync.adapters.huggingface.steps.puzzle import (
    Bounds,
    Clue,
    Puzzle,
    Solution,
)
from tlsync.model import Mask, StepBasis


class Layouts(NamedTuple):
    """The ways to place the records, the likeliest first."""

    ways: list[Bounds]
    # They are all that there are, and print the epochs digit for digit.
    certain: bool


def solve(puzzle: Puzzle, facts: Sequence[Clue], hunches: Sequence[Clue]) -> Solution:
    """`facts` all hold. Each of `hunches` is added while there is doubt, unless it cannot hold."""
    curves = (puzzle.kind != Kind.SUMMARY) | (len(puzzle.kind) == 1)
    known = reduce(Clue.__and__, facts, Clue())
    layouts = proved = _layouts(puzzle, known)
    for hunch in hunches:
        if layouts and (not layouts.ways or _agreed(puzzle, layouts)[curves].all()):
            break
        narrower = _layouts(puzzle, known & hunch)
        if _is_progress(layouts, narrower):
            known, layouts = known & hunch, narrower
            proved = layouts if known.proves else proved
    if layouts is None:
        return in_order(puzzle)
    if not layouts.ways:
        return by_epochs(puzzle, [*facts, *hunches])
    best, is_sure = layouts.ways[0], _agreed(puzzle, proved)
    basis = StepBasis.RECOVERED if is_sure[curves].all() else StepBasis.ESTIMATED
    return Solution(filled(puzzle, best), basis, known, best.rate, is_sure)


def _is_progress(before: Layouts | None, after: Layouts | None) -> bool:
    if before is None or after is None:
        return after is None or bool(after.ways)
    return bool(after.ways) and (not before.certain or len(after.ways) < len(before.ways))


def _agreed(puzzle: Puzzle, layouts: Layouts | None) -> Mask:
    """Which records have one step in every way."""
    ways = layouts.ways if layouts and layouts.certain and layouts.ways else [puzzle.bounds]
    agreed: Mask = np.min([way.low for way in ways], 0) == np.max([way.high for way in ways], 0)
    return agreed


def _layouts(puzzle: Puzzle, clue: Clue) -> Layouts | None:
    """None if nothing bounds the steps."""
    readings = [(puzzle, clue)]
    if puzzle.other_epochs:
        streamed = replace(puzzle, epochs=puzzle.other_epochs)
        readings.append((streamed, clue & Clue(rate=puzzle.total)))
    for regular_evals in (True,) if isfinite(clue.eval_interval.high) else (True, False):
        searches = [
            Search(reading, narrowed, regular_evals, may_start_late=reading is puzzle)
            for reading, narrowed in readings
        ]
        if searches[0].is_boundless:
            return None
        found = [(search.puzzle, way) for search in searches for way in search.ways()]
        if found:
            exact = [way for reading, way in found if _prints_the_epochs(reading, way)]
            certain = bool(exact) and all(search.complete for search in searches)
            return Layouts(_ranked(puzzle, exact or [way for _, way in found]), certain)
    return Layouts([], True)


def _prints_the_epochs(puzzle: Puzzle, way: Bounds) -> bool:
    placed = way.low == way.high
    return puzzle.epochs[placed].printed_at(way.low[placed])


def _ranked(puzzle: Puzzle, ways: list[Bounds]) -> list[Bounds]:
    """Neighbours with the same epoch are likely at the same step, and the end at the total."""
    alike = (np.diff(puzzle.epochs.printed) == 0) & (np.diff(puzzle.least_advance) == 0)
    # Where losses come once an epoch, a rounder interval is no likelier.
    losses = (puzzle.kind == Kind.LOSS) & ~puzzle.epochs.are_whole()
    return sorted(
        ways,
        key=lambda way: (
            not np.array_equal(way.low[losses], ways[0].low[losses]),
            np.count_nonzero(np.diff(way.low)[alike]),
            way.low[-1] < puzzle.total.low,
        ),
    )
