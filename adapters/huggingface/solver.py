"""Finds the steps of one `train()` call's records.

Every clue narrows a range: of each record's step, of the steps per epoch, of the last step or of
the logging interval. Losses and evaluations each come at a fixed interval, so the solver lists the
grids that lie within the ranges. Steps are proved when proofs alone leave one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import islice, product
from math import ceil, floor, inf, isfinite
from typing import NamedTuple

import numpy as np

from tlsync.adapters.huggingface.epochs import SLACK, Epochs, Span
from tlsync.adapters.huggingface.printed import Kind
from tlsync.adapters.huggingface.records import MAX_STEP
from tlsync.model import Floats, Ints, StepBasis

# People choose round intervals, so these are tried first.
ROUND = (1000, 500, 100, 50, 25, 10, 5, 1)
# Past this many possibilities nothing is proved, and the roundest is the estimate.
MAX_CHOICES = 200
MAX_LAYOUTS = 400
MAX_CELLS = 4_000_000


@dataclass(frozen=True)
class Clue:
    # For the user: "a bar ending at 9538".
    says: str = ""
    rate: Span = Span()
    last_step: Span = Span()
    interval: Span = Span(1)
    # No record up to this step is missing.
    reached: float = 0
    proves: bool = True

    def __and__(self, other: Clue) -> Clue:
        return Clue(
            " and ".join(filter(None, (self.says, other.says))),
            self.rate & other.rate,
            self.last_step & other.last_step,
            self.interval & other.interval,
            max(self.reached, other.reached),
            self.proves and other.proves,
        )


class Bounds(NamedTuple):
    """The lowest and highest step of each record, and the steps per epoch that they allow."""

    low: Floats
    high: Floats
    rate: Span = Span()


@dataclass(frozen=True)
class Puzzle:
    """A summary, if there is one, is the last record."""

    kind: Ints
    # Records of one evaluation, over several data sets, share a number. Others have their own.
    event: Ints
    epochs: Epochs
    bounds: Bounds
    # The planned number of steps, if it is known exactly.
    total: int | None = None

    def events(self, kind: Kind) -> Ints:
        """The first record of each event of that kind."""
        return np.flatnonzero((self.kind == kind) & (np.diff(self.event, prepend=-1) > 0))

    @cached_property
    def least_advance(self) -> Floats:
        """How far each record is past the first, at least. A step's loss precedes its evaluation."""
        before, after = self.kind[:-1], self.kind[1:]
        regular = (before <= Kind.EVAL) & (np.diff(self.event) > 0)
        advances = regular & ((after == Kind.LOSS) | ((after == before) & (after == Kind.EVAL)))
        advances |= (np.diff(self.epochs.printed) > 0) & (after != Kind.EXTRA)
        return np.cumsum(np.append(0.0, advances))

    def tighten(self, bounds: Bounds) -> Bounds | None:
        """What follows from the records' order and epochs. None if that is a contradiction."""
        rate = bounds.rate & self.epochs.rate(bounds.low, bounds.high)
        if rate.is_empty:
            return None
        low = np.maximum(bounds.low, np.ceil(self.epochs.low * rate.low - SLACK))
        high = np.minimum(bounds.high, np.floor(self.epochs.high * rate.high + SLACK))
        advance = self.least_advance
        low = np.maximum.accumulate(low - advance) + advance
        high = np.minimum.accumulate((high - advance)[::-1])[::-1] + advance
        return Bounds(low, high, rate) if (low <= high).all() else None

    def place(self, bounds: Bounds, events: Ints, steps: Floats) -> Bounds | None:
        step_of_event = np.full(self.event[-1] + 1, np.nan)
        step_of_event[self.event[events]] = steps
        placed = step_of_event[self.event]
        return self.tighten(
            Bounds(np.fmax(bounds.low, placed), np.fmin(bounds.high, placed), bounds.rate)
        )


class Solution(NamedTuple):
    steps: Ints
    basis: StepBasis
    clue: Clue
    rate: Span
    # False where the curves are proved but the summary's step is only the likeliest.
    ends_exactly: bool = True


class Layouts(NamedTuple):
    """The ways to place the records, the likeliest first."""

    ways: list[Bounds]
    complete: bool


def solve(puzzle: Puzzle, facts: Sequence[Clue], hunches: Sequence[Clue]) -> Solution:
    """`facts` all hold. Each of `hunches` is added while there is doubt, unless it cannot hold."""
    known = reduce(Clue.__and__, facts, Clue())
    layouts = _layouts(puzzle, known)
    for hunch in hunches:
        if layouts is not None and (not layouts.ways or _is_settled(puzzle, layouts)):
            break
        narrower = _layouts(puzzle, known & hunch)
        if narrower is None or narrower.ways:
            known, layouts = known & hunch, narrower
    if layouts is None:
        return _in_order(puzzle)
    if not layouts.ways:
        return _by_epochs(puzzle, [*facts, *hunches])
    best = layouts.ways[0]
    steps = _filled(puzzle, best)
    proved = known.proves and _is_settled(puzzle, layouts)
    ends_exactly = all(way.low[-1] == way.high[-1] == steps[-1] for way in layouts.ways)
    basis = StepBasis.RECOVERED if proved else StepBasis.ESTIMATED
    return Solution(steps, basis, known, best.rate, ends_exactly)


def _is_settled(puzzle: Puzzle, layouts: Layouts) -> bool:
    curves = puzzle.kind != Kind.SUMMARY
    curves |= not curves.any()
    steps = layouts.ways[0].low[curves]
    return layouts.complete and all(
        np.array_equal(way.low[curves], steps) and np.array_equal(way.high[curves], steps)
        for way in layouts.ways
    )


def _layouts(puzzle: Puzzle, clue: Clue) -> Layouts | None:
    """None if nothing bounds the steps."""
    variants = [(puzzle, clue.rate)]
    if puzzle.total and puzzle.epochs.printed[0] < 1 <= puzzle.epochs.printed[-1]:
        streamed = replace(puzzle, epochs=puzzle.epochs.first_pass())
        variants.append((streamed, Span(puzzle.total, puzzle.total)))
    for regular_evals, (variant, rate) in product((True, False), variants):
        low, high = variant.bounds.low.copy(), variant.bounds.high.copy()
        high = np.minimum(high, clue.last_step.high)
        if variant.kind[-1] == Kind.SUMMARY:
            low[-1] = max(low[-1], clue.last_step.low)
        bounds = variant.tighten(Bounds(low, high, rate))
        if bounds is None:
            continue
        has_interval = isfinite(clue.interval.high) and (variant.kind == Kind.LOSS).any()
        if not has_interval and not (bounds.high < MAX_STEP).all():
            return None
        search = _Search(variant, clue, regular_evals)
        limit = min(MAX_LAYOUTS, max(4, MAX_CELLS // len(low)))
        if ways := list(islice(search.ways(bounds), limit)):
            return Layouts(_ranked(variant, ways), search.complete and len(ways) < limit)
    return Layouts([], True)


@dataclass
class _Search:
    puzzle: Puzzle
    clue: Clue
    regular_evals: bool
    complete: bool = True
    effort: int = 0

    def ways(self, bounds: Bounds) -> Iterator[Bounds]:
        for with_losses in self._grids(bounds, Kind.LOSS, self.clue.interval):
            for with_end in self._ends(with_losses):
                if self.regular_evals:
                    yield from self._grids(with_end, Kind.EVAL, Span(1))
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
        if (bounds.low[events] == bounds.high[events]).all():
            if not len(events) or (self.puzzle.bounds.low == self.puzzle.bounds.high)[events].all():
                yield bounds
                return
        # A training is taken to have been logged from its start, unless that cannot be.
        for from_start in (True, False):
            found = False
            for head, tail in self._exceptions(bounds, events, kind):
                for placed in self._even(bounds, events, head, tail, interval, from_start):
                    found = True
                    yield placed
            if found:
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
        for head in heads:
            yield head, False
            each_epoch = puzzle.epochs[events[len(head) : -1]].are_whole().all()
            if at_end and len(events) > len(head) and (kind is Kind.EVAL or each_epoch):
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


def roundest_first(span: Span) -> Iterator[int]:
    """The whole numbers in `span`. Of equally round ones, those near its middle come first."""
    span &= Span(0, MAX_STEP)
    if span.is_empty:
        return
    seen: set[int] = set()
    for unit in ROUND:
        first, last = ceil(span.low / unit), floor(span.high / unit)
        middle = round(span.middle / unit)
        near = range(max(first, middle - MAX_CHOICES), min(last, middle + MAX_CHOICES) + 1)
        for number in sorted((k * unit for k in near), key=lambda n: abs(n - span.middle)):
            if number not in seen:
                seen.add(number)
                yield number


def _ranked(puzzle: Puzzle, ways: list[Bounds]) -> list[Bounds]:
    """Those that print the epochs exactly, if any do. Neighbours of one epoch are likely one step."""
    if len(ways) == 1:
        return ways
    placed = np.flatnonzero(ways[0].low == ways[0].high)
    exact = [way for way in ways if puzzle.epochs[placed].printed_at(way.low[placed])] or ways
    alike = (np.diff(puzzle.epochs.printed) == 0) & (np.diff(puzzle.least_advance) == 0)
    losses = puzzle.kind == Kind.LOSS
    return sorted(
        exact,
        key=lambda way: (
            not np.array_equal(way.low[losses], exact[0].low[losses]),
            np.count_nonzero(np.diff(way.low)[alike]),
        ),
    )


def _filled(puzzle: Puzzle, bounds: Bounds) -> Ints:
    """A record that no grid placed goes as near to its epoch as its neighbours allow."""
    rate = bounds.rate.middle if isfinite(bounds.rate.high) else 0
    by_epoch = np.round(np.nan_to_num(puzzle.epochs.printed) * rate)
    same_epoch = np.append(False, np.diff(puzzle.epochs.printed) == 0)
    wanted = np.where(same_epoch, bounds.low, by_epoch)
    steps = np.maximum.accumulate(np.clip(wanted, bounds.low, bounds.high))
    return np.minimum(steps, MAX_STEP).astype(np.int64)


def _by_epochs(puzzle: Puzzle, clues: Sequence[Clue]) -> Solution:
    """For records on no grid, as when a tracker dropped some: each goes by its own epoch."""
    epochs, (low, high, _) = puzzle.epochs, puzzle.bounds
    pinned = low == high
    pins = Clue("the bar's redraws", epochs[pinned].rate(low[pinned], high[pinned], 0.5))
    for clue in (pins, *clues):
        rate = clue.rate
        if puzzle.kind[-1] == Kind.SUMMARY and not isfinite(rate.high):
            rate = epochs[-1:].rate(*(np.array([end]) for end in clue.last_step), slack=0)
        if isfinite(rate.high):
            break
    else:
        return _in_order(puzzle)
    wanted = np.nan_to_num(epochs.printed) * rate.middle
    for kind in (Kind.LOSS, Kind.EVAL):
        rows = puzzle.kind == kind
        margin = np.minimum(epochs.high - epochs.low, 1)[rows] * rate.middle / 2 + 0.5
        wanted[rows] = _snapped(wanted[rows], margin)
    advance = puzzle.least_advance
    steps = np.maximum.accumulate(np.maximum(np.round(wanted), low) - advance) + advance
    steps = np.minimum(np.where(pinned, low, steps), MAX_STEP)
    return Solution(steps.astype(np.int64), StepBasis.ESTIMATED, clue, rate)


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


def _in_order(puzzle: Puzzle) -> Solution:
    counted = Kind.LOSS if (puzzle.kind == Kind.LOSS).any() else Kind.EVAL
    counts = np.zeros(len(puzzle.kind), np.int64)
    counts[puzzle.events(counted)] = 1
    # Evaluations that no loss separates still need a step each.
    evals = puzzle.events(Kind.EVAL)
    crowded = evals[1:][np.diff(np.cumsum(counts)[evals]) == 0]
    counts[crowded] = 1
    return Solution(np.cumsum(counts), StepBasis.ORDINAL, Clue(), Span())
