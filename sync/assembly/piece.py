"""A piece: a training as far as it is assembled."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from tlsync.fingerprint import OPENING_VALUES
from tlsync.fragment import LAST_STEP, Column, Fragment
from tlsync.gaps import median_rise
from tlsync.model import Floats, Ints, Run, Source
from tlsync.precision import identical

# Every run of a sweep has the same values of these.
_SAYS_LITTLE = re.compile(r"(?:^|[/_])(?:epoch|learning_rate|lr|step|steps|hp_metric)$")


@dataclass(eq=False)
class Piece:
    # Params, status, bases and the rest. Its own columns have moved to `curves` and `closing`.
    about: Fragment
    # By name. Steps strictly increase, and times are Unix seconds.
    curves: dict[str, Column]
    closing: list[Column]
    sources: list[Source]
    # The file's path below PATH, for each file that it has points from.
    paths: list[str]
    traces: list[Floats]
    live: bool = False

    @property
    def is_run(self) -> bool:
        return bool(self.curves) or any(column.steps[0] != LAST_STEP for column in self.closing)

    @property
    def reader(self) -> str:
        return self.sources[0].reader

    @cached_property
    def stem(self) -> str:
        return stem_of(self.paths[0])

    @cached_property
    def lead(self) -> Column:
        return lead_of(self.curves.values() or self.closing)

    @cached_property
    def first_step(self) -> int:
        return int(self.lead.steps[0])

    @cached_property
    def last_step(self) -> int:
        ends = (int(column.steps[-1]) for column in (*self.curves.values(), *self.closing))
        return max((end for end in ends if end != LAST_STEP), default=0)


def tells_runs_apart(name: str) -> bool:
    return not _SAYS_LITTLE.search(name.lower())


def lead_of(columns: Iterable[Column]) -> Column:
    """The column that best identifies a training: its loss, unless that begins flat."""
    return min(
        columns,
        key=lambda column: (
            not tells_runs_apart(column.name),
            is_flat(column.values[:OPENING_VALUES]),
            column.name != "train/loss",
            "loss" not in column.name.lower(),
            -len(column),
        ),
    )


def is_flat(values: Floats) -> bool:
    """As the loss of policy optimisation is at first, in every run alike."""
    return len(values) > 1 and bool(identical(values, values[:1]).all())


def leading_metric(run: Run) -> str:
    return lead_of(Column(name, name, s.steps, s.values) for name, s in run.series.items()).name


def stride_of(steps: Ints) -> int:
    """The usual distance between the first few points. 0 for a single point."""
    return int(median_rise(steps[:12]))


def starts_afresh(steps: Ints) -> bool:
    """Whether no record can have come before the first: 50, 100, 150, but not 100, 150, 200."""
    return bool(steps[0] <= max(1, stride_of(steps)))


def stem_of(path: str) -> str:
    """The file's name without its suffixes: `job.log.1` is `job`, but `lr0.01` stays."""
    name = posixpath.basename(path)
    return re.sub(r"(?<=.)(?:\.[A-Za-z][A-Za-z0-9]{0,6}(?:\.\d{1,2})?|\.log\.json)$", "", name)
