"""Giving every point a step: its line's own, or that of the counter next to it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tlsync.adapters.text.layout import Metric, Style
from tlsync.adapters.text.records import Mask, Points, Records, before, first_of_each, stride_of
from tlsync.adapters.text.trainings.axis import Axis
from tlsync.model import Floats, Ints, StepBasis

# Two or three results at one step are a model and its average, or boxes and masks. More are the
# rows of a listing.
MAX_AT_ONE_STEP = 3


@dataclass(eq=False)
class Placed:
    metric: Metric
    records: Records
    steps: Ints
    values: Floats
    # Which of the records the points are from. None if all are.
    rows: Ints | None
    # The line has its own counter, or keeps pace with one.
    per_step: bool
    closing: bool = False

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def held_out(self) -> bool:
        return self.metric.split in ("eval", "test")


@dataclass
class Placer:
    axis: Axis
    live: bool

    def place(self, records: Records) -> Iterator[Placed]:
        if records in self.axis.steps:
            yield from self._at_own_steps(records, self.axis.steps[records])
            return
        for metric, points in records.metrics.items():
            if placed := self._by_neighbours(records, metric, points):
                yield placed

    def _at_own_steps(self, records: Records, steps: Ints) -> Iterator[Placed]:
        whole = self._in_order(steps)
        rows_of_whole = None if whole is None else np.flatnonzero(whole)
        steps_of_whole = steps if whole is None else steps[whole]
        per_step = bool(records.form.counter)
        for metric, (values, rows) in records.metrics.items():
            if rows is None:
                values = values if whole is None else values[whole]
                yield Placed(metric, records, steps_of_whole, values, rows_of_whole, per_step)
                continue
            if (kept := self._in_order(steps[rows])) is not None:
                rows, values = rows[kept], values[kept]
            yield Placed(metric, records, steps[rows], values, rows, per_step)

    def _in_order(self, steps: Ints) -> Mask | None:
        """The last point at each step, without those that look back, as at the best epoch."""
        if (steps[1:] > steps[:-1]).all():
            return None
        highest = np.maximum.accumulate(steps)
        current = np.flatnonzero(steps == highest)
        kept = np.zeros(len(steps), bool)
        # Where steps repeat, the last may still be printed again.
        kept[current[np.append(np.diff(steps[current]) > 0, not self.live)]] = True
        return kept

    @cached_property
    def _anchors(self) -> tuple[Ints, Ints, Ints]:
        """The lines with a known step, their steps, and the steps of a summary after them."""
        axis = self.axis
        summaries = dict(axis.steps)
        if axis.summary_steps is not None:
            summaries[axis.main] = axis.summary_steps
        lines = np.concatenate([group.lines for group in axis.steps])
        order = np.argsort(lines, kind="stable")
        steps, ends = (
            np.concatenate(list(each.values()))[order] for each in (axis.steps, summaries)
        )
        return lines[order], steps, ends

    def _by_neighbours(self, records: Records, metric: Metric, points: Points) -> Placed | None:
        anchors, anchor_steps, summary_steps = self._anchors
        main, lines = self.axis.main, records.lines_of(points)
        held_out = metric.split in ("eval", "test")
        above = before(anchors, lines)
        per_step = 2 * len(lines) > len(main) and self.axis.basis is not StepBasis.EPOCH
        steps = (anchor_steps if per_step and not records.form.has_epoch else summary_steps)[above]
        kept = above >= 0

        if (counted := self._one_a_step(above)) is not None:
            steps, kept = counted, counted >= 0
        elif records.form.ahead or self._runs_ahead(lines, held_out=held_out):
            after = anchor_steps[-1] + (0 if records.form.ahead else int(stride_of(anchor_steps)))
            steps = np.append(anchor_steps, after)[above + 1]
            kept = (above + 1 < len(anchors)) | (not self.live)
        elif held_out and not kept[0] and kept[-1] and anchor_steps[0] > 0:
            # An evaluation before the first record is of the untrained model.
            first = int(anchor_steps[0])
            start = max(0, first - int(stride_of(anchor_steps))) if len(anchors) > 1 else 0
            steps[~kept], kept[np.count_nonzero(~kept) - 1] = start, True

        rows = np.flatnonzero(kept)
        fresh = first_of_each(np.maximum.accumulate(steps[rows]))
        if records.epochs is not None:
            epochs = (records.epochs if points.rows is None else records.epochs[points.rows])[rows]
            if first_of_each(epochs).sum() > fresh.sum() + 1:
                # Epochs are shorter than the gap between steps, so only their numbers place them.
                steps[rows] = epochs
                fresh = first_of_each(np.maximum.accumulate(steps[rows]))
        differs = fresh | first_of_each(points.values[rows])
        if not len(rows) or differs.sum() > MAX_AT_ONE_STEP * fresh.sum():
            return None
        rows = rows[fresh]
        alone_at_the_end = len(rows) == 1 and lines[rows[0]] > main.lines[-1] and len(main) > 1
        closing = bool(alone_at_the_end) and not records.form.has_epoch
        closing |= records.form.style is Style.CLOSING
        own_rows = rows if points.rows is None else points.rows[rows]
        return Placed(
            metric, records, steps[rows], points.values[rows], own_rows, per_step, closing
        )

    def _one_a_step(self, above: Ints) -> Ints | None:
        """The steps of a line printed 50 times between `step 50` and `step 100`, and so on."""
        anchor_steps = self._anchors[1]
        if len(above) < 2 * len(anchor_steps) or self.axis.basis is not StepBasis.LOGGED:
            return None
        printed = np.searchsorted(above, np.arange(len(anchor_steps)))
        offsets = anchor_steps - printed
        if len(offsets) < 2 or (offsets != offsets[0]).any():
            return None
        return np.arange(1, len(above) + 1) + int(offsets[0])

    def _runs_ahead(self, lines: Ints, *, held_out: bool) -> bool:
        """Whether each of these lines is printed before the line that has its counter."""
        anchors, main = self._anchors[0], self.axis.main
        turns = (
            [len(main)] if main.epochs is None else [len(main), first_of_each(main.epochs).sum()]
        )
        if lines[0] >= anchors[0] or not any(0 <= len(lines) - count <= 1 for count in turns):
            return False
        is_summary = main.form.has_metrics and main.lines[0] == anchors[0]
        if lines[-1] < anchors[-1]:
            return not held_out or (is_summary and len(lines) > 1)
        return is_summary and not held_out and lines[0] + 3 >= anchors[0]
