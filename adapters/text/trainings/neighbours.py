"""Steps for lines that state none, from the lines around them that do."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tlsync.adapters.text.layout import Form, Metric
from tlsync.adapters.text.records import Records, before, first_of_each, stride_of
from tlsync.adapters.text.trainings.axis import Axis
from tlsync.adapters.text.vocabulary import is_loss, is_metric
from tlsync.model import Ints, StepBasis

NO_STEP = -1
# How many lines of a record may come before the one with its counter.
MAX_LINES_AHEAD = 3


class Anchors(NamedTuple):
    """The lines whose steps are known, in file order."""

    axis: Axis
    lines: Ints
    steps: Ints
    # The step of a summary that follows each.
    summary_steps: Ints
    # The training's own values come before the first of them, so they close their records.
    close_records: bool

    @classmethod
    def of(cls, axis: Axis, groups: list[Records]) -> Anchors:
        lines = np.concatenate([group.lines for group in axis.steps])
        order = np.argsort(lines, kind="stable")
        steps = summary_steps = np.concatenate(list(axis.steps.values()))[order]
        if axis.summary_steps is not None:
            summaries = {**axis.steps, axis.main: axis.summary_steps}
            summary_steps = np.concatenate(list(summaries.values()))[order]
        close_records = any(
            is_loss(metric.name) and group.lines_of(points)[0] < lines[order[0]]
            for group in groups
            for metric, points in group.metrics.items()
            if not metric.held_out and 0 <= len(points.values) - len(axis.main) <= 1
        )
        return cls(axis, lines[order], steps, summary_steps, close_records)

    def keeps_pace(self, lines: Ints) -> bool:
        """Whether these lines come with most steps, and not once an epoch."""
        return 2 * len(lines) > len(self.axis.main) and self.axis.basis is not StepBasis.EPOCH

    def steps_for(self, lines: Ints, metric: Metric, form: Form, *, live: bool) -> Ints:
        """Mostly the step of the anchor above. NO_STEP where none fits, or none is sure yet."""
        above = before(self.lines, lines)
        if (counted := self._one_a_step(above)) is not None:
            return counted
        stride = int(stride_of(self.steps))
        ahead = form.ahead or self._runs_ahead(lines, metric)
        if ahead or self._opens_round_steps(above, live=live):
            upcoming = self.steps[-1] + (0 if form.ahead else stride)
            return np.append(self.steps, NO_STEP if live else upcoming)[above + 1]

        is_summary = form.has_epoch or not self.keeps_pace(lines)
        steps = (self.summary_steps if is_summary else self.steps)[above]
        early = np.count_nonzero(above < 0)
        steps[:early] = NO_STEP
        is_result = metric.held_out and (self.steps[0] > 0 or is_metric(metric.name))
        if is_result and 0 < early < len(lines) and steps[early] > 0:
            # An evaluation before the first record is of the model as it started.
            steps[early - 1] = max(0, self.steps[0] - stride) if len(self.steps) > 1 else 0
        return steps

    def _one_a_step(self, above: Ints) -> Ints | None:
        """The steps of a line printed 50 times between `step 50` and `step 100`, and so on."""
        if len(above) < 2 * len(self.steps) or self.axis.basis is not StepBasis.LOGGED:
            return None
        offsets = self.steps - np.searchsorted(above, np.arange(len(self.steps)))
        if len(offsets) < 2 or (offsets != offsets[0]).any():
            return None
        return np.arange(1, len(above) + 1) + int(offsets[0])

    def _opens_round_steps(self, above: Ints, *, live: bool) -> bool:
        """Whether a loop evaluates at its top: before steps 0, 250 and 500, not after 249."""
        if len(above) < 2 or not above[0] < 0 <= above[1] or self.steps[0] != 0:
            return False
        # The last may be at the training's end.
        regular = above[1 : max(2, len(above) - 1)]
        if regular[-1] + 1 == len(self.steps):
            # Only the next record will tell.
            return live
        return _roundness(self.steps[regular + 1]) > _roundness(self.steps[regular]) == 1

    def _runs_ahead(self, lines: Ints, metric: Metric) -> bool:
        """Whether each of these lines is printed before the line that has its counter."""
        main = self.axis.main
        if lines[0] >= self.lines[0]:
            return False
        epochs = len(main) if main.epochs is None else first_of_each(main.epochs).sum()
        if not any(0 <= len(lines) - turns <= 1 for turns in (len(main), epochs)):
            return False
        # A heading comes first in its record, so an evaluation before it is a baseline.
        is_summary = main.form.has_metrics and main.lines[0] == self.lines[0]
        if lines[-1] < self.lines[-1]:
            return not metric.held_out or self.close_records or (is_summary and len(lines) > 1)
        # The log ends inside a record. One that starts inside a record looks the same.
        is_whole = is_summary or self.steps[0] <= stride_of(self.steps)
        closes = self.close_records or (is_summary and not metric.held_out)
        return closes and is_whole and self.lines[0] - lines[0] <= MAX_LINES_AHEAD


def _roundness(steps: Ints) -> int:
    """Their common divisor that is made of twos and fives."""
    return math.gcd(int(np.gcd.reduce(steps)), 10**9)
