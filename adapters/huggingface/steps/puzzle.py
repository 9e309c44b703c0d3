"""What the solver works on: one `train()` call's records, and clues to their steps."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor
from typing import NamedTuple

import numpy as np

from tlsync.adapters.huggingface.records import MAX_STEP, Kind
from tlsync.adapters.huggingface.steps.epochs import ANY, SLACK, Epochs, Span
from tlsync.gaps import median_rise
from tlsync.model import Floats, Ints, Mask, StepBasis

# People choose round intervals, so these are tried first.
ROUND = (1000, 500, 100, 50, 25, 10, 5, 1)
MAX_CHOICES = 200


@dataclass(frozen=True)
class Clue:
    # For the user: "a bar ending at 9538".
    says: str = ""
    rate: Span = ANY
    last_step: Span = ANY
    interval: Span = ANY
    eval_interval: Span = ANY
    # No record up to this step is missing.
    reached: float = 0
    proves: bool = True

    def __and__(self, other: Clue) -> Clue:
        news = "" if other.says in self.says else other.says
        return Clue(
            " and ".join(filter(None, (self.says, news))),
            self.rate & other.rate,
            self.last_step & other.last_step,
            self.interval & other.interval,
            self.eval_interval & other.eval_interval,
            max(self.reached, other.reached),
            self.proves and other.proves,
        )


class Bounds(NamedTuple):
    """The lowest and highest step of each record, and the steps per epoch that they allow."""

    low: Floats
    high: Floats
    rate: Span = ANY


@dataclass(frozen=True)
class Puzzle:
    """A summary, if there is one, is the last record."""

    kind: Ints
    # Records of one evaluation, over several data sets, share a number. Others have their own.
    event: Ints
    epochs: Epochs
    # The same as those of a data set with no length, if that is possible but not known.
    other_epochs: Epochs | None
    bounds: Bounds
    # The planned number of steps.
    total: Span
    # transformers 5 evaluates at the last step even where that is off the grid.
    evaluates_at_end: bool

    def events(self, kind: Kind) -> Ints:
        return first_of_events(self.kind == kind, self.event)

    @cached_property
    def least_advance(self) -> Floats:
        """How far each record is past the first, at least. A loss precedes its evaluation."""
        before, after = self.kind[:-1], self.kind[1:]
        regular = (before <= Kind.EVAL) & (np.diff(self.event) > 0)
        advances = regular & ((after == Kind.LOSS) | ((after == before) & (after == Kind.EVAL)))
        # Once an epoch, though, a loss is logged after all else at its step.
        if self.epochs[self.events(Kind.LOSS)[:-1]].are_whole().all():
            advances &= before == after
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
    # Which records' steps are proved. In a recovered solution only the summary's may not be.
    is_sure: Mask


def first_of_events(wanted: Mask, event: Ints) -> Ints:
    return np.flatnonzero(wanted & (np.diff(event, prepend=-1) > 0))


def usual_gap(steps: Ints | Floats) -> int:
    """The median rise between neighbours, or 0."""
    return int(median_rise(steps))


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
