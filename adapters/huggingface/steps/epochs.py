"""Printed epochs as ranges, and how they tie in with steps."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil, floor, inf
from typing import NamedTuple

import numpy as np

from tlsync.model import Floats, Ints, Mask

# Where accumulation does not divide an epoch, step = epoch x steps per epoch is off by under 1.
SLACK = 0.9999
_NOISE = 1e-9
_MAX_EPOCH_LENGTHS = 12


class Span(NamedTuple):
    """A closed range."""

    low: float = 0.0
    high: float = inf

    def __and__(self, other: Span) -> Span:
        return Span(max(self.low, other.low), min(self.high, other.high))

    @property
    def is_empty(self) -> bool:
        return not self.low <= self.high

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2


ANY = Span()


@dataclass(frozen=True)
class Epochs:
    printed: Floats
    low: Floats
    high: Floats

    @classmethod
    def from_printed(cls, printed: Floats, least_decimals: int) -> Epochs:
        """Each is as wide as the coarsest rounding that would print all of them."""
        known = (printed >= 0) & (printed < 1e12)
        printed = np.where(known, printed, 0)
        decimals = next((d for d in range(least_decimals, 9) if _is_whole(printed * 10**d)), 9)
        unit = np.full(len(printed), 10.0**-decimals)
        fourth_digit = 10 ** (np.floor(np.log10(np.maximum(printed, 1e-12))) - 3)
        if _is_whole(printed / fourth_digit):
            unit = np.maximum(unit, fourth_digit)
        margin = unit / 2 + _NOISE
        low, high = np.maximum(printed - margin, 0), np.where(known, printed + margin, inf)
        return cls(np.where(known, printed, np.nan), low, high)

    def __len__(self) -> int:
        return len(self.low)

    def __getitem__(self, where: slice | Mask | Ints) -> Epochs:
        return Epochs(self.printed[where], self.low[where], self.high[where])

    def as_stream(self, total: Span) -> Stream:
        passes = np.floor(np.nan_to_num(self.printed)) * (self.printed > 1).any()
        share = Epochs(self.printed - passes, np.maximum(self.low - passes, 0), self.high - passes)
        later = passes > 0
        one_pass = Span(
            share.low.max(initial=0), ((1 - share.low[later]) / passes[later]).min(initial=1)
        )
        least, most = Span(0, 1) if one_pass.is_empty else one_pass
        low, high = share.low + passes * least, share.high + passes * most
        return Stream(self.printed, low, high, passes, share, total, not one_pass.is_empty)

    def rate(self, low: Floats, high: Floats, slack: float = SLACK) -> Span:
        """The steps per epoch that put every record between its `low` and `high` step."""
        begun = self.low > 0
        return Span(
            float(((low - slack) / self.high).max(initial=0)),
            float(((high[begun] + slack) / self.low[begun]).min(initial=inf)),
        )

    def are_whole(self) -> Mask:
        """Which can be an epoch's end. Leftover batches that make no update end it a bit early."""
        whole: Mask = np.abs(np.ceil(self.low) - self.printed) <= 0.25
        return whole & (self.printed > 0.5)

    def start_late(self) -> bool:
        """Whether evenly spaced records are missing before the first."""
        even = self[:-1] if len(self) > 2 else self  # the last may close a partial epoch
        if len(even) < 2 or (len(self) == 2 and even.printed[0] <= 1 and even.are_whole()[0]):
            return False
        return bool(even.low[0] > 1.5 * (even.high[-1] - even.low[0]) / (len(even) - 1))

    def printed_at(self, steps: Floats) -> bool:
        """Whether some version of the Trainer prints exactly these epochs at these steps."""
        if not self.rate(steps, steps, slack=0).is_empty:
            return True
        rate = self.rate(steps, steps)
        if rate.is_empty or rate.high - rate.low > _MAX_EPOCH_LENGTHS:
            return not rate.is_empty
        lengths = range(max(1, floor(rate.low)), ceil(rate.high) + 1)
        return any(self._printed_with(steps, updates) for updates in lengths)

    def _printed_with(self, steps: Floats, updates: int) -> bool:
        """With this many updates in each epoch, and some batches left over or a short last one."""
        done = np.maximum(steps - 1, 0) // updates
        into = steps - done * updates
        part = Epochs(self.printed - done, self.low - done, self.high - done)
        if (part.high <= 0).any():
            return False
        inner = into < updates
        short_last = part[inner].rate(into[inner], into[inner], 0) & Span(updates - 1, updates)
        ends_whole = (part.low[~inner] <= 1).all() and (part.high[~inner] >= 1).all()
        left_over = part.rate(into, into, 0) & Span(updates, updates + 1)
        return bool(ends_whole and not short_last.is_empty) or not left_over.is_empty


@dataclass(frozen=True)
class Stream(Epochs):
    """A data set with no length prints passes done + steps in this pass / total.

    `low` and `high` are shares of the total, so that the total takes the place of steps per epoch.
    """

    passes: Floats
    share: Epochs
    total: Span
    # Some length of a pass fits all the records into the total.
    adds_up: bool

    def __getitem__(self, where: slice | Mask | Ints) -> Stream:
        columns = self.printed[where], self.low[where], self.high[where], self.passes[where]
        return Stream(*columns, self.share[where], self.total, self.adds_up)

    @property
    def is_plausible(self) -> bool:
        """Its epochs jump, which those of a data set with a length do only when logged by epoch."""
        return self.adds_up and bool(self.share.low[self.passes > 0].any())

    def printed_at(self, steps: Floats) -> bool:
        """Whether one length of a pass accounts for the steps before each record's pass."""
        least = steps - self.share.high * self.total.high
        most = steps - self.share.low * self.total.low
        later = self.passes > 0
        length = Span(
            (least[later] / self.passes[later]).max(initial=0),
            (most[later] / self.passes[later]).min(initial=inf),
        )
        return not length.is_empty and bool(((least <= 0) & (most >= 0))[~later].all())


def _is_whole(numbers: Floats) -> bool:
    return bool((np.abs(numbers - np.round(numbers)) < 1e-6).all())
