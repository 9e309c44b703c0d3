"""Lists the ways to put losses and evaluations on fixed intervals, within a clue's ranges."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from math import isfinite

import numpy as np

from tlsync.adapters.huggingface.records import MAX_STEP, Kind
from tlsync.adapters.huggingface.steps.epochs import Span
from tlsync.adapters.huggingface.steps.puzzle import (
    MAX_CHOICES,
    Bounds,
    Clue,
    Puzzle,
    roundest_first,
)
from tlsync.model import Floats, Ints

# Past this many possibilities nothing is proved, and the roundest is the estimate.
MAX_LAYOUTS = 400
MAX_CELLS = 4_000_000


@dataclass
class Search:
    puzzle: Puzzle
    clue: Clue
    regular_evals: bool
    may_start_late: bool
    complete: bool = True
    effort: int = 0

    @cached_property
    def start(self) -> Bounds | None:
        """What the clue alone leaves."""
        puzzle, last_step = self.puzzle, self.clue.last_step
        low, high = puzzle.bounds.low.copy(), np.minimum(puzzle.bounds.high, last_step.high)
        if puzzle.kind[-1] == Kind.SUMMARY:
            low[-1] = max(low[-1], last_step.low)
        return puzzle.tighten(Bounds(low, high, self.clue.rate))

    @property
    def is_boundless(self) -> bool:
        has_interval = isfinite(self.clue.interval.high) and (self.puzzle.kind == Kind.LOSS).any()
        return bool(self.start and not has_interval and not (self.start.high < MAX_STEP).all())

    def ways(self) -> list[Bounds]:
        limit = min(MAX_LAYOUTS, max(4, MAX_CELLS // len(self.puzzle.kind)))
        ways = list(islice(self._ways(self.start), limit)) if self.start else []
        self.complete &= len(ways) < limit
        return ways

    def _ways(self, bounds: Bounds) -> Iterator[Bounds]:
        for with_losses in self._grids(bounds, Kind.LOSS, self.clue.interval):
            for with_end in self._ends(with_losses):
                if self.regular_evals:
                    yield from self._grids(with_end, Kind.EVAL, self.clue.eval_interval)
                else:
                    yield with_end

    def _ends(self, bounds: Bounds) -> Iterator[Bounds]:
        summary = self.puzzle.events(Kind.SUMMARY)
        if not len(summary) or not isfinite(bounds.high[-1]):
            yield bounds
            return
        for step in self._choices(Span(bounds.low[-1], bounds.high[-1])):
            if placed := self.puzzle.place(bounds, summary, np.array([step])):
                yield placed

    def _grids(self, bounds: Bounds, kind: Kind, interval: Span) -> Iterator[Bounds]:
        events = self.puzzle.events(kind)
        given = self.puzzle.bounds
        if (given.low == given.high)[events].all():
            yield bounds
            return
        # A training is taken to have been logged from its start, unless that cannot be or its
        # epochs say otherwise.
        is_late = self.may_start_late and self.puzzle.epochs[events].start_late()
        for from_start in (not is_late, is_late):
            found = False
            for head, tail in self._exceptions(bounds, events, kind):
                for placed in self._even(
                    bounds, events, head, tail, interval & Span(1), from_start
                ):
                    found = True
                    yield placed
            if found or not self.may_start_late:
                return

    def _exceptions(
        self, bounds: Bounds, events: Ints, kind: Kind
    ) -> Iterator[tuple[list[float], bool]]:
        """The first record may be off the grid (at step 1 or 0), and the last (at the end)."""
        first_step = 1.0 if kind is Kind.LOSS else 0.0
        heads = [[], [first_step]] if bounds.low[events[0]] <= first_step else [[]]
        puzzle = self.puzzle
        at_end = puzzle.kind[-1] == Kind.SUMMARY and (
            puzzle.epochs.printed[events[-1]] == puzzle.epochs.printed[-1]
        )
        is_forced = kind is Kind.EVAL and puzzle.evaluates_at_end
        for head in heads:
            yield head, False
            each_epoch = puzzle.epochs[events[len(head) : -1]].are_whole().all()
            if at_end and len(events) > len(head) and (each_epoch or is_forced):
                yield head, True

    def _even(
        self,
        bounds: Bounds,
        events: Ints,
        head: list[float],
        tail: bool,
        interval: Span,
        from_start: bool,
    ) -> Iterator[Bounds]:
        body = events[len(head) : len(events) - tail]
        puzzle, finished = self.puzzle, self.puzzle.kind[-1] == Kind.SUMMARY
        # A killed process may not have printed the record of the step that it was at.
        reached = max(self.clue.reached, bounds.low[-1] - (not finished))
        for steps, gap in self._progressions(bounds, body, interval, from_start, reached):
            if len(body) and head and steps[0] <= head[0]:
                continue
            low, high = bounds.low, bounds.high.copy()
            if finished and len(body):
                high[-1] = min(high[-1], steps[-1] + gap - 1)
            placed = puzzle.place(
                Bounds(low, high, bounds.rate), events[: len(head) + len(body)], np.r_[head, steps]
            )
            if placed and tail:
                for ended in self._ends(placed):
                    if last := puzzle.place(ended, events[-1:], ended.low[-1:]):
                        yield last
            elif placed:
                yield placed

    def _progressions(
        self, bounds: Bounds, body: Ints, interval: Span, from_start: bool, reached: float
    ) -> Iterator[tuple[Floats, int]]:
        """Successive multiples of an interval that fit `body`, the next of which is not reached."""
        low, high, count = bounds.low[body], bounds.high[body], len(body)
        ranks = np.arange(count, dtype=float)
        if not count:
            if from_start:
                yield ranks, 0
        elif from_start:
            fits = Span((low / (ranks + 1)).max(), (high / (ranks + 1)).min())
            for gap in self._choices(interval & fits & Span((reached + 1) / (count + 1))):
                yield (ranks + 1) * gap, gap
        elif isfinite(high[-1]):
            spread = Span(low[-1] - high[0], high[-1] - low[0])
            fits = Span(*(end / (count - 1) for end in spread)) if count > 1 else Span(1, high[0])
            for gap in self._choices(interval & fits):
                first = Span((low - ranks * gap).max(), (high - ranks * gap).min())
                first &= Span(reached + 1 - count * gap)
                for multiple in self._choices(Span(max(2, first.low / gap), first.high / gap)):
                    yield (ranks + multiple) * gap, gap

    def _choices(self, span: Span) -> Iterator[int]:
        for index, choice in enumerate(roundest_first(span)):
            self.effort += len(self.puzzle.kind) + 1000
            if index >= MAX_CHOICES or self.effort > MAX_CELLS:
                self.complete = False
                if index:
                    return
            yield choice
