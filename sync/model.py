"""The canonical step stream: what every log becomes and every sink is given."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Param = str | int | float | bool


class StepBasis(StrEnum):
    """How a run's steps are known, strongest first."""

    LOGGED = "logged"
    RECOVERED = "recovered"
    EPOCH = "epoch"
    ESTIMATED = "estimated"
    ORDINAL = "ordinal"

    @property
    def is_guess(self) -> bool:
        return self in (StepBasis.ESTIMATED, StepBasis.ORDINAL)


class TimeBasis(StrEnum):
    """How a run's wall times are known, strongest first."""

    CLOCK = "clock"
    ELAPSED = "elapsed"
    FILE_DATE = "file-date"


class Status(StrEnum):
    RUNNING = "RUNNING"
    FINISHED = "FINISHED"
    FAILED = "FAILED"
    KILLED = "KILLED"


@dataclass(frozen=True, slots=True, eq=False)
class Series:
    """One metric's points. Steps strictly increase, and times (Unix seconds) never decrease.

    The arrays may be read-only and shared between series.
    """

    steps: Ints
    values: Floats
    times: Floats

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, where: slice | NDArray[np.bool_] | Ints) -> Series:
        return Series(self.steps[where], self.values[where], self.times[where])


class Source(NamedTuple):
    """A file that a run was read from, as it was when read."""

    uri: str
    size: int
    mtime: float
    reader: str
    # Which of the file's runs this is, and how many it holds.
    part: int = 0
    parts: int = 1
    # The first values of its leading metric, which tell a grown file from an overwritten one.
    opening: tuple[str, ...] = ()
    # The length and digest of its trace, which identify it wherever it is moved.
    length: int = 0
    digest: int = 0


class Step(NamedTuple):
    step: int
    epoch: float | None
    wall_time: float
    metrics: dict[str, float]


@dataclass(eq=False, repr=False)
class Run:
    """One training."""

    name: str
    series: dict[str, Series]
    params: dict[str, Param] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    status: Status = Status.FINISHED
    start_time: float = 0.0
    end_time: float = 0.0
    user: str | None = None
    sources: list[Source] = field(default_factory=list)
    step_basis: StepBasis = StepBasis.LOGGED
    time_basis: TimeBasis = TimeBasis.CLOCK
    # How the steps are known, as a sentence, and what else the log's owner should hear.
    evidence: str = ""
    notes: list[str] = field(default_factory=list)
    # Which of `series` holds the epoch.
    epoch_metric: str | None = None
    # For each source, its leading metric's values in file order, redone steps included.
    traces: list[Floats] = field(default_factory=list)
    # `Options.reading` of the options that it was read with.
    reading: str = ""
    # The URI of its run folder, and a digest of all the logs that were assembled with it.
    home: str = ""
    company: str = ""
    # The name of the PATH that it was found in, and the folders between that and its log.
    collection: str = "tlsync"
    folders: tuple[str, ...] = ()

    @property
    def points(self) -> int:
        return sum(map(len, self.series.values()))

    @property
    def step_range(self) -> tuple[int, int]:
        filled = [series.steps for series in self.series.values() if len(series)]
        if not filled:
            return 0, 0
        return int(min(steps[0] for steps in filled)), int(max(steps[-1] for steps in filled))

    def epochs_at(self, steps: Ints) -> Floats:
        """The epoch logged at each of `steps`, or NaN."""
        epochs = self.series.get(self.epoch_metric or "")
        if not epochs:
            return np.full(len(steps), np.nan)
        at, found = locate(steps, epochs.steps)
        return np.where(found, epochs.values[at], np.nan)

    def steps(self) -> Iterator[Step]:
        """The run row by row: each step with the metrics logged at it."""
        from tlsync.frames import rows

        return rows(self)

    def to_frame(self) -> pd.DataFrame:
        """One row a step, indexed by step: `wall_time`, then a column a metric."""
        from tlsync.frames import to_frame

        return to_frame(self)

    def _repr_html_(self) -> str:
        from tlsync.overview import html_of

        return html_of(self)

    def __repr__(self) -> str:
        first, last = self.step_range
        return (
            f"<Run {self.name!r}: {len(self.series)} metrics, {self.points} points, "
            f"steps {first}..{last} ({self.step_basis}), {self.status}>"
        )


def locate(steps: Ints, among: Ints) -> tuple[Ints, NDArray[np.bool_]]:
    """For each step, an index into the sorted, non-empty `among`, and whether it is found there."""
    at = np.minimum(np.searchsorted(among, steps), len(among) - 1)
    return at, among[at] == steps
