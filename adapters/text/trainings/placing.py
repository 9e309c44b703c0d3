"""Giving every point a step: its line's own, or that of the counter next to it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tlsync.adapters.text.layout import Metric, Style
from tlsync.adapters.text.records import Points, Records, first_of_each
from tlsync.adapters.text.trainings.axis import Axis
from tlsync.adapters.text.trainings.neighbours import Anchors
from tlsync.model import Floats, Ints, Mask

# Two or three results at one step are a model and its average, or boxes and masks. More are the
# rows of a listing.
MAX_AT_ONE_STEP = 3
# Ranks repeat one result exactly. So many that ever differ are the scores of single samples.
MAX_REPEATS = 16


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
    def lines(self) -> Ints:
        return self.records.lines if self.rows is None else self.records.lines[self.rows]


@dataclass
class Placer:
    axis: Axis
    groups: list[Records]
    live: bool

    def series(self) -> Iterator[Placed]:
        for records in self.groups:
            if records in self.axis.steps:
                yield from self._at_own_steps(records, self.axis.steps[records])
                continue
            for metric, points in records.metrics.items():
                if placed := self._by_neighbours(records, metric, points):
                    yield placed

    def _at_own_steps(self, records: Records, steps: Ints) -> Iterator[Placed]:
        is_dense = any(points.rows is None for points in records.metrics.values())
        whole = self._in_order(steps) if is_dense else None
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
    def _anchors(self) -> Anchors:
        return Anchors.of(self.axis, self.groups)

    def _by_neighbours(self, records: Records, metric: Metric, points: Points) -> Placed | None:
        main, form, lines = self.axis.main, records.form, records.lines_of(points)
        steps = self._anchors.steps_for(lines, metric, form, live=self.live)
        kept = _first_at_each_step(steps)
        if records.epochs is not None:
            epochs = records.epochs[records.rows_of(points)]
            if first_of_each(epochs[steps >= 0]).sum() > kept.sum() + 1:
                # Epochs are shorter than the gap between steps, so only their numbers place them.
                steps = self.axis.ends_of(epochs)
                kept = _first_at_each_step(steps)
        different = kept | (first_of_each(points.values) & (steps >= 0))
        is_crowded = np.count_nonzero(steps >= 0) > MAX_REPEATS * kept.sum()
        if not kept.any() or different.sum() > (1 if is_crowded else MAX_AT_ONE_STEP) * kept.sum():
            return None

        is_alone_at_the_end = kept.sum() == 1 and len(main) > 1 and lines[kept][0] > main.lines[-1]
        closing = form.style is Style.CLOSING or bool(is_alone_at_the_end and not form.has_epoch)
        values, rows = points
        if not kept.all():
            steps, values, rows = steps[kept], values[kept], records.rows_of(points)[kept]
        # The lines of one record share their steps, in memory too.
        if np.array_equal(steps, self.axis.steps[main]):
            steps = self.axis.steps[main]
        return Placed(
            metric, records, steps, values, rows, self._anchors.keeps_pace(lines), closing
        )


def _first_at_each_step(steps: Ints) -> Mask:
    """A later result at the same step evaluates something else, such as the best checkpoint."""
    return first_of_each(np.maximum.accumulate(steps)) & (steps >= 0)
