"""Seeded curves, and the sums by which an output is checked against them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Each value is weighted by its step modulo this, so a value at the wrong step changes the sum.
WEIGHT_PERIOD = 97


class Tally(NamedTuple):
    points: int
    steps: int
    weighted_values: float

    @classmethod
    def of(cls, steps: ArrayLike, values: ArrayLike) -> Tally:
        steps, values = np.asarray(steps, np.int64), np.asarray(values, np.float64)
        return cls(len(steps), int(steps.sum()), float(values @ (steps % WEIGHT_PERIOD)))

    @classmethod
    def total(cls, tallies: Sequence[Tally]) -> Tally:
        return cls(*(sum(tally[index] for tally in tallies) for index in range(3)))

    def agrees_with(self, other: Tally) -> bool:
        """To the precision of an event file."""
        return self[:2] == other[:2] and math.isclose(self[2], other[2], rel_tol=1e-7)


@dataclass
class Curves:
    names: list[str]
    steps: NDArray[np.int64]
    # A row a step and a column a metric, with NaN where nothing is logged.
    values: NDArray[np.float64]

    @classmethod
    def random(
        cls, rng: Random, points: int, names: Sequence[str], *, density: float = 1, stride: int = 0
    ) -> Curves:
        """About `points` values. The first metric is logged at every step."""
        numbers = np.random.default_rng(rng.getrandbits(64))
        rows = max(4, round(points / (1 + density * (len(names) - 1))))
        steps = np.arange(1, rows + 1) * (stride or rng.choice([1, 5, 10, 20]))
        decay = np.linspace(0.8, 0.2, rows)[:, None]
        values = (decay + numbers.random((rows, len(names))) / 5).round(rng.choice([4, 5, 6]))
        values[:, 1:][numbers.random((rows, len(names) - 1)) >= density] = np.nan
        if "epoch" in names:
            values[:, names.index("epoch")] = (3 * steps / steps[-1]).round(2)
        return cls(list(names), steps, values)

    def rows(self) -> Iterator[tuple[int, dict[str, float]]]:
        for step, row in zip(self.steps.tolist(), self.values, strict=True):
            logged = zip(self.names, row.tolist(), strict=True)
            yield step, {name: value for name, value in logged if not math.isnan(value)}

    def tally(self) -> Tally:
        rows, columns = np.nonzero(~np.isnan(self.values))
        return Tally.of(self.steps[rows], self.values[rows, columns])
