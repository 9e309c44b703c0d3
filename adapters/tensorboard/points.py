"""One metric's points as a tracker recorded them, and collecting them block by block."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tlsync.adapters.tensorboard.wire import Where
from tlsync.errors import ReadError
from tlsync.fragment import MAX_METRICS, Column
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
        self._parts: dict[str, list[Points]] = {}

    def add(self, name: str, points: Points) -> None:
        if len(points):
            self._parts.setdefault(name, []).append(points)
        if len(self._parts) > MAX_METRICS:
            raise ReadError(f"it has more than the limit of {MAX_METRICS:,} distinct metrics")

    def take(self) -> dict[str, Points]:
        """Empties the collector as it goes, so that only one metric is ever held twice."""
        return {name: joined(self._parts.pop(name)) for name in list(self._parts)}


def joined(parts: Sequence[Points]) -> Points:
    if len(parts) == 1:
        return parts[0]
    return Points(
        np.concatenate([part.steps for part in parts]),
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.times for part in parts]),
        np.concatenate([part.lines for part in parts]),
    )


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
