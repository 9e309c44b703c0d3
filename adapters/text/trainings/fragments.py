"""A fragment for each attempt that is a training."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tlsync.adapters.text.layout import Role, Style
from tlsync.adapters.text.records import Records, last_of_each, stride_of
from tlsync.adapters.text.trainings.attempts import Attempt, attempts_in
from tlsync.adapters.text.trainings.axis import Axis, Earlier, axis_of
from tlsync.adapters.text.trainings.clock import Clock
from tlsync.adapters.text.trainings.context import in_context
from tlsync.adapters.text.trainings.passes import without_running_values
from tlsync.adapters.text.trainings.placing import Placer
from tlsync.adapters.text.trainings.series import columns_of, is_wanted, shows_training
from tlsync.assembly.piece import starts_afresh
from tlsync.fragment import EPOCH, Column, Fragment
from tlsync.model import Ints, Status
from tlsync.reader import Hints


class Training(NamedTuple):
    fragment: Fragment
    first_line: int
    last_line: int


@dataclass
class Reading:
    hints: Hints
    file_date: float
    live: bool
    # Where the training began that the next attempt may resume.
    _first_steps: Ints | None = None
    _earlier: Earlier = field(default_factory=Earlier)
    _had_a_loss: bool = False
    _status: Status | None = None

    def trainings(self, found: list[Records]) -> Iterator[Training]:
        for attempt in attempts_in(in_context(found)):
            if training := self._training(attempt):
                yield training

    def _training(self, attempt: Attempt) -> Training | None:
        live = self.live and attempt.is_last
        groups = without_running_values(attempt.groups, live=live)
        axis = axis_of(groups, self.hints, self._earlier)
        if axis is None:
            return None
        series = list(Placer(axis, groups, live).series())
        if not self.hints.pattern:
            series = [placed for placed in series if is_wanted(placed, axis)]
        if not any(self.hints.pattern or shows_training(placed, axis) for placed in series):
            return None

        resumes = self._resumes(axis)
        has_loss = any(group.has_training_loss for group in groups)
        if resumes and self._had_a_loss and not has_loss:
            # It evaluates old checkpoints, and must not replace the steps that made them.
            return None
        self._had_a_loss = has_loss

        clock = Clock(groups, axis.main, self.file_date)
        fragment = Fragment(
            [*columns_of(series, clock), *_epochs(axis, clock)],
            axis.basis,
            axis.evidence,
            clock.basis,
            _status(attempt.groups, axis),
            resumes,
        )
        self._status = fragment.status
        return Training(fragment, int(axis.main.lines[0]), int(axis.main.lines[-1]))

    def _resumes(self, axis: Axis) -> bool | None:
        steps, epochs = axis.steps[axis.main], axis.main.epochs
        earlier = self._first_steps
        if earlier is not None and steps[0] > max(earlier[0], 1):
            # Another script starts at its own first step, which may be later than this one's.
            is_other = self._status is Status.FINISHED or stride_of(steps) != stride_of(earlier)
            if not (is_other and starts_afresh(steps)):
                return True
        self._first_steps = steps
        self._earlier = Earlier(None if epochs is None else float(epochs[0]), axis.epoch_length)
        return None if earlier is None and not starts_afresh(steps) else False


def _epochs(axis: Axis, clock: Clock) -> Iterator[Column]:
    main, steps = axis.main, axis.steps[axis.main]
    if main.epochs is None:
        return
    column = Column(EPOCH, "epoch", steps, main.epochs, clock.of(main))
    if not (steps[1:] > steps[:-1]).all():
        column = column[steps == np.maximum.accumulate(steps)]
        column = column[last_of_each(column.steps)]
    yield column


def _status(groups: list[Records], axis: Axis) -> Status | None:
    after = {group.form.style for group in groups if group.lines[-1] >= axis.main.lines[-1]}
    if after & {Style.END, Style.CLOSING, Style.RECAP}:
        return Status.FINISHED
    if Style.TRACEBACK in after:
        return Status.FAILED
    return _progress(groups, axis.main)


def _progress(groups: list[Records], main: Records) -> Status | None:
    """Whether the records reach the total that they state, or stop clearly short of it."""
    left, slack = np.nan, 0.0
    if main.form.counter:
        left, slack = main.totals[-1] - main.counts[-1], stride_of(main.counts)
    stated = [group for group in groups if Role.EPOCHS in group.numbers and group.form.has_epoch]
    if stated and main.epochs is not None:
        numbers = max(stated, key=len).numbers
        epochs_left = numbers[Role.EPOCHS][-1] - main.epochs[-1]
        # Counted from 0, the last of ten epochs is 9, whether the total says 9 or 10.
        if epochs_left > (numbers[Role.EPOCH][0] == 0) or left > slack:
            return Status.KILLED
        return Status.FINISHED if epochs_left <= 0 and not left > 0 else None
    if left > slack:
        return Status.KILLED
    # With epochs of an unknown number, the total may be that of one.
    return Status.FINISHED if left <= 0 and main.epochs is None else None
