"""From the event files of one directory to its trainings."""

from __future__ import annotations

from bisect import bisect
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from tlsync.adapters.tensorboard.points import Collector, Points, without_reevaluation
from tlsync.adapters.tensorboard.reading import counters
from tlsync.adapters.tensorboard.reading.counters import Recount, Scalars
from tlsync.adapters.tensorboard.reading.events import EventFile
from tlsync.assembly.piece import tells_runs_apart
from tlsync.fragment import LAST_STEP, Fragment
from tlsync.model import Status, StepBasis, TimeBasis
from tlsync.reader import Hints

_PLACEHOLDER_TAG, _PLACEHOLDER = "hp_metric", -1
_LEFT_OUT = ("images", "histograms", "audio", "text", "pr_curves", "mesh")


@dataclass
class _Stretch:
    """One file's part of one training."""

    scalars: Scalars
    file: EventFile
    recount: Recount
    first_line: int

    @property
    def start(self) -> float:
        return min(float(points.times[0]) for points in self.scalars.values())


@dataclass
class _Training:
    stretches: list[_Stretch] = field(default_factory=list)
    # Each tag's points in the first stretch that has it.
    firsts: Scalars = field(default_factory=dict)
    last_steps: dict[str, int] = field(default_factory=dict)

    def admit(self, stretch: _Stretch) -> bool:
        """Take the stretch in, unless it begins another training."""
        scalars, firsts = stretch.scalars, self.firsts
        main = max(filter(tells_runs_apart, firsts), key=lambda tag: len(firsts[tag]), default=None)
        if main is not None and main not in scalars:
            # A test of an earlier checkpoint logs that checkpoint's epoch. It is no resume.
            scalars = self._new_points(scalars, [t for t in scalars if not tells_runs_apart(t)])
        shared = [tag for tag in scalars if tag in firsts]
        tag = max(shared, key=lambda tag: len(scalars[tag]) + len(firsts[tag]), default=None)
        if tag is not None and counters.starts_over(firsts[tag], scalars[tag]):
            if not _is_duplicate(firsts[tag], scalars[tag]):
                return False
            scalars = self._new_points(scalars, shared)
        self.stretches.append(replace(stretch, scalars=scalars))
        self.firsts = scalars | firsts
        self.last_steps |= {tag: int(points.steps[-1]) for tag, points in scalars.items()}
        return True

    def _new_points(self, scalars: Scalars, tags: list[str]) -> Scalars:
        """`scalars`, with only what `tags` add after their last step."""
        known = (tag for tag in tags if tag in self.last_steps)
        cut = {tag: scalars[tag][scalars[tag].steps > self.last_steps[tag]] for tag in known}
        return {tag: points for tag, points in (scalars | cut).items() if points}


def fragments(files: list[EventFile], hints: Hints) -> Iterator[Fragment]:
    trainings = [_Training()]
    stretches = (stretch for file in files for stretch in _stretches(file, hints))
    for stretch in sorted(stretches, key=lambda stretch: stretch.start):
        if not trainings[-1].admit(stretch):
            trainings.append(_Training())
            trainings[-1].admit(stretch)
    # `add_hparams` and its like write files of their own.
    loose = ChainMap(*(file.hparams for file in files if not file.scalars))
    for index, training in enumerate(trainings):
        if training.stretches:
            fragment = _fragment(training.stretches)
            fragment.params |= loose if len(trainings) == 1 else {}
            fragment.resumed = False if index else None
            yield fragment


def _stretches(file: EventFile, hints: Hints) -> list[_Stretch]:
    marker = file.scalars.pop(_PLACEHOLDER_TAG, None)
    if marker and (real := marker[marker.values != _PLACEHOLDER]):
        file.scalars[_PLACEHOLDER_TAG] = real
    if not file.scalars:
        return []
    recount = counters.recounted(file.scalars, hints)
    ordered = {t: counters.in_step_order(p) for t, p in (file.scalars | recount.scalars).items()}
    first, *later = counters.trainings_in(ordered)
    return [
        _Stretch(first, file, recount, 0),
        *(_Stretch(part, file, recount, _first_line(part)) for part in later),
    ]


def _first_line(scalars: Scalars) -> int:
    return min(int(points.lines[0]) for points in scalars.values())


def _is_duplicate(old: Points, new: Points) -> bool:
    """Ranks write the same values at the same time. A second try with one seed comes later."""
    count = min(len(old), len(new))
    same = np.array_equal(old.values[:count], new.values[:count], equal_nan=True)
    return same and bool(new.times[0] <= old.times[-1])


def _fragment(stretches: list[_Stretch]) -> Fragment:
    files = [stretch.file for stretch in stretches]
    scalars = without_reevaluation(_joined(stretches))
    arguments = {name: value for file in files for name, value in file.arguments.items()}
    fragment = Fragment(
        [points.column(tag) for tag, points in scalars.items()],
        evidence="each event carries its step",
        time_basis=TimeBasis.CLOCK,
        params=arguments | dict(ChainMap(*(file.hparams for file in files))),
        notes=list(_notes(files, scalars)),
    )
    if "train/train_runtime" in scalars:
        fragment.status = Status.FINISHED
    elif "num_train_epochs" in arguments and "train/loss" in scalars:
        fragment.status = Status.KILLED  # the Trainer always logs its runtime at the end
    if recounted := sorted({tag for stretch in stretches for tag in stretch.recount.scalars}):
        is_guess = any(stretch.recount.guessed for stretch in stretches)
        fragment.step_basis = StepBasis.ESTIMATED if is_guess else StepBasis.RECOVERED
        fragment.evidence = (
            f"the steps of {_some(recounted)} stay at 0 or start again each epoch, "
            f"so they are counted on{'' if is_guess else ' as given'}; the others are as logged"
        )
    return fragment


def _joined(stretches: list[_Stretch]) -> Scalars:
    """Leaves out what a later SessionLog.START purges: every point at its step or above."""
    offsets = np.cumsum([0, *(stretch.file.lines for stretch in stretches)])
    restarts = [
        (offset + line, step)
        for stretch, offset in zip(stretches, offsets, strict=False)
        for line, step in _own_restarts(stretch)
    ]
    scalars = stretches[0].scalars
    if stretches[1:]:
        collector = Collector()
        for stretch, offset in zip(stretches, offsets, strict=False):
            for tag, points in stretch.scalars.items():
                collector.add(tag, replace(points, lines=points.lines + offset))
        scalars = collector.points()
    if not restarts:
        return scalars
    lines, steps = np.array([*restarts, (LAST_STEP, LAST_STEP)]).T
    limits = np.minimum.accumulate(steps[::-1])[::-1]
    kept = {t: p[p.steps < limits[np.searchsorted(lines, p.lines)]] for t, p in scalars.items()}
    return {tag: points for tag, points in kept.items() if points}


def _own_restarts(stretch: _Stretch) -> list[tuple[int, int]]:
    """Those that the stretch goes on from. One at step 0 or 1 is only a beginning."""
    restarts = stretch.file.restarts
    last = max((int(points.lines[-1]) for points in stretch.scalars.values()), default=0)
    own = restarts[bisect(restarts, (stretch.first_line,)) : bisect(restarts, (last,))]
    return [(line, step) for line, step in own if step > 1]


def _notes(files: list[EventFile], scalars: Scalars) -> Iterator[str]:
    if kinds := [kind for kind in _LEFT_OUT if any(kind in file.others for file in files)]:
        yield f"only scalars are copied; left out: {', '.join(kinds)}"
    if any(file.records.cut for file in files):
        yield "an event file is cut off mid-write; its whole records were read"
    if crowded := [tag for tag, points in scalars.items() if _mostly_repeats(points)]:
        yield f"several values share each step of {_some(crowded)}; the last of them is kept"


def _mostly_repeats(points: Points) -> bool:
    repeated = points.steps[1:] == points.steps[:-1]
    if 2 * np.count_nonzero(repeated) < len(points):
        return False
    return bool((points.values[1:] != points.values[:-1])[repeated].any())


def _some(tags: list[str]) -> str:
    return ", ".join(tags[:3]) + (f" and {len(tags) - 3} more" if len(tags) > 3 else "")
