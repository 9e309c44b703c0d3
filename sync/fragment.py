"""What a reader hands to assembly: one file's view of one training."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from tlsync.model import Floats, Ints, Mask, Param, Status, StepBasis, TimeBasis

EPOCH = "train/epoch"
MAX_METRICS = 10_000
# The step of a closing result in a file that does not know how long the training was.
LAST_STEP = np.iinfo(np.int64).max


@dataclass(eq=False, slots=True)
class Column:
    """One metric's points in file order. Steps may repeat or fall back: assembly mends that.

    Columns of the same lines should share their `steps`, `times` and `lines` arrays. That saves
    memory, and assembly works on each shared array once.
    """

    # From `names.canonical`, or a tracker's own name. Assembly keeps clashing names apart.
    name: str
    # The log's spelling, for `--metric-names original`.
    original: str
    steps: Ints
    values: Floats
    # Unix seconds or seconds elapsed, as the fragment's `time_basis` says. NaN where unknown.
    times: Floats | None = None
    # Each point's position in the file. Needed only where steps can fall back.
    lines: Ints | None = None
    # A summary after training. It fills an empty step, and never overwrites a point of a curve,
    # so it may share its name with the curve's column.
    closing: bool = False

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, where: slice | Mask | Ints) -> Column:
        return Column(
            self.name,
            self.original,
            self.steps[where],
            self.values[where],
            None if self.times is None else self.times[where],
            None if self.lines is None else self.lines[where],
            self.closing,
        )


@dataclass(eq=False)
class Fragment:
    """Columns that belong together, with what the file says about them.

    Where steps fall back, assembly cuts the fragment: to the first logged step or below is a new
    run, anything else a resume. A reader that knows better yields a fragment an attempt and sets
    `resumed`. A fragment with no columns, or only closing ones at `LAST_STEP`, is no run of its
    own: it adds its params, tags and results to the runs of its folder.
    """

    columns: list[Column] = field(default_factory=list)
    step_basis: StepBasis = StepBasis.LOGGED
    # How the steps are known: "95 records and a bar ending at 9538 fit only every 100 steps".
    evidence: str = ""
    time_basis: TimeBasis = TimeBasis.FILE_DATE
    # Only what the file shows: FINISHED at an end marker, FAILED after a traceback, KILLED when
    # it stops short of a total that it states. Assembly decides the rest, RUNNING included.
    status: Status | None = None
    # True: continues an earlier attempt, in this file or another. False: a training's start.
    resumed: bool | None = None
    # Tells the runs of a file with many apart. It is appended to the name from the path.
    label: str | None = None
    # A tracker's own name for the run. It replaces the name from the path.
    title: str | None = None
    # Fragments of one run folder with the same family are one run's pieces (a file a metric, or
    # a split), and merge without needing an overlap, provided that no values conflict.
    family: str | None = None
    params: dict[str, Param] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    # Shown to the user: "cut off mid-write; the 41 whole records were read".
    notes: list[str] = field(default_factory=list)
    # Unix seconds, where the file states them.
    start_time: float | None = None
    end_time: float | None = None
    user: str | None = None
