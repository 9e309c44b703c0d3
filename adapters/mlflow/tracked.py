"""A run as either of MLflow's stores holds it, and the fragment that it becomes."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tlsync.adapters.mlflow import legal, tags
from tlsync.fragment import Column, Fragment
from tlsync.model import Status, StepBasis, TimeBasis

_ENDINGS = {status.value: status for status in (Status.FINISHED, Status.FAILED, Status.KILLED)}
_PARENT = "mlflow.parentRunId"
# These are stored in other ways, or point to what is not copied.
_LEFT_BEHIND = (
    *(tags.PREFIX, tags.RUN_NAME, tags.USER, _PARENT),
    *("mlflow.log-model.history", "mlflow.loggedArtifacts", "mlflow.loggedImages"),
)


@dataclass
class Tracked:
    id: str
    name: str | None = None
    user: str | None = None
    status: str | None = None
    # Milliseconds.
    start_time: float | None = None
    end_time: float | None = None
    experiment: str | None = None
    params: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    # Arrays of `legal.POINT`, in the order written.
    metrics: dict[str, NDArray[np.void]] = field(default_factory=dict)

    def fragment(self) -> Fragment:
        user = self.tags.get(tags.USER) or self.user
        kept = {key: value for key, value in self.tags.items() if not key.startswith(_LEFT_BEHIND)}
        origin = {"source.experiment": self.experiment, "source.parent": self.tags.get(_PARENT)}
        stepless = [key for key, points in self.metrics.items() if _has_no_steps(points)]
        return Fragment(
            [_column(key, points, key in stepless) for key, points in self.metrics.items()],
            StepBasis.ORDINAL if stepless else StepBasis.LOGGED,
            f"{', '.join(stepless[:3])} logged without a step; counted" if stepless else "",
            TimeBasis.CLOCK,
            _ENDINGS.get(self.status or ""),
            resumed=False,
            label=self.id,
            title=self.tags.get(tags.RUN_NAME) or self.name or None,
            params={**self.params},
            tags={key: value for key, value in origin.items() if value} | kept,
            start_time=self.start_time / 1000 if self.start_time else None,
            end_time=self.end_time / 1000 if self.end_time else None,
            user=None if user == "unknown" else user or None,
        )


def _has_no_steps(points: NDArray[np.void]) -> bool:
    """`log_metric` without a step puts a whole curve at step 0."""
    return not points["step"].any() and len(np.unique(points["value"])) > 1


def _column(key: str, points: NDArray[np.void], stepless: bool) -> Column:
    if not (points["step"][1:] > points["step"][:-1]).all():
        # Batches arrive in any order, so only a repeated step shows that the training went back.
        repeats = len(np.unique(points["step"])) < len(points)
        points = points[np.argsort(points["timestamp" if repeats else "step"], kind="stable")]
    steps = np.arange(1, len(points) + 1) if stepless else points["step"].copy()
    values, written = legal.with_infinities(points["value"]), points["timestamp"]
    return Column(key, key, steps, values, written / 1000, np.maximum.accumulate(written))
