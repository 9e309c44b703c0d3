"""One metric's points as a tracker recorded them, and collecting them block by block."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from tlsync.adapters.bulk.growing import Growing, check_metrics
from tlsync.adapters.tensorboard.wire import Where
from tlsync.fragment import Column
from tlsync.model import Floats, Ints


@dataclass(frozen=True, slots=True, eq=False)
class Points:
    steps: Ints
    values: Floats
    times: Floats
    # Where each point's record comes among all records.
    lines: Ints

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, where: Where) -> Points:
        return Points(self.steps[where], self.values[where], self.times[where], self.lines[where])

    def column(self, name: str) -> Column:
        return Column(name, name, self.steps, self.values, self.times, self.lines)


class Collector:
    def __init__(self) -> None:
        self._columns: dict[str, list[Growing]] = defaultdict(lambda: [Growing() for _ in range(4)])

    def add(self, name: str, points: Points) -> None:
        if len(points):
            own = points.steps, points.values, points.times, points.lines
            for column, items in zip(self._columns[name], own, strict=True):
                column.extend(items)
        check_metrics(len(self._columns))

    def points(self) -> dict[str, Points]:
        return {name: Points(*(c.array for c in own)) for name, own in self._columns.items()}


def without_reevaluation(metrics: dict[str, Points]) -> dict[str, Points]:
    """The Trainer logs `evaluate()` of its best checkpoint over the last real point."""
    if not any(name.startswith("eval/") and name.endswith("runtime") for name in metrics):
        return metrics
    kept = dict(metrics)
    for name, points in metrics.items():
        if name.startswith("eval/"):
            earlier = np.flatnonzero(points.steps != points.steps[-1])
            kept[name] = points[: earlier[-1] + 2 if len(earlier) else 1]
    return kept
