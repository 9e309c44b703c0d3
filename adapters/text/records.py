"""The lines of one form, as columns."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tlsync.adapters.text.layout import Counter, Form, Metric, Role
from tlsync.adapters.text.vocabulary import is_loss, is_metric
from tlsync.assembly.timing import constant
from tlsync.gaps import median_rise
from tlsync.model import Floats, Ints, Mask


class Points(NamedTuple):
    values: Floats
    # Which of the records have this metric. None if all do.
    rows: Ints | None = None


@dataclass(eq=False)
class Records:
    form: Form
    # Their line numbers, ascending.
    lines: Ints
    # NaN on a line that lacks the number.
    numbers: dict[Role, Floats] = field(default_factory=dict)
    metrics: dict[Metric, Points] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def epochs(self) -> Floats | None:
        return self.numbers.get(Role.EPOCH)

    @property
    def counts(self) -> Floats:
        return self.numbers[Role.COUNT]

    @property
    def totals(self) -> Floats:
        return self.column(Role.TOTAL)

    @property
    def has_known_metric(self) -> bool:
        return any(is_metric(metric.name) for metric in self.metrics)

    @property
    def has_training_loss(self) -> bool:
        return any(is_loss(metric.name) and not metric.held_out for metric in self.metrics)

    @property
    def restarts(self) -> Mask:
        """The records whose count is lower than the one before."""
        return np.concatenate(([False], self.counts[1:] < self.counts[:-1]))

    def column(self, role: Role) -> Floats:
        """All NaN if no line has the number."""
        return self.numbers[role] if role in self.numbers else constant(np.nan, len(self))

    def rows_of(self, points: Points) -> Ints:
        return np.arange(len(self)) if points.rows is None else points.rows

    def epochs_ending_after(self, lines: Ints) -> Floats:
        """The epoch of each line, where these records close their epochs."""
        epochs = self.numbers[Role.EPOCH]
        return np.append(epochs, epochs[-1] + 1)[before(self.lines, lines) + 1]

    def lines_of(self, points: Points) -> Ints:
        return self.lines if points.rows is None else self.lines[points.rows]

    def between(self, first_line: int, end_line: int) -> Records:
        start, end = self.lines.searchsorted((first_line, end_line)).tolist()
        if end - start == len(self):
            return self
        metrics = {}
        for metric, (values, rows) in self.metrics.items():
            low, high = (start, end) if rows is None else np.searchsorted(rows, (start, end))
            if high > low:
                own = None if rows is None or high - low == end - start else rows[low:high] - start
                metrics[metric] = Points(values[low:high], own)
        numbers = {role: column[start:end] for role, column in self.numbers.items()}
        return Records(self.form, self.lines[start:end], numbers, metrics)

    def where(self, kept: Mask) -> Records:
        if kept.all():
            return self
        new_row = np.cumsum(kept) - 1
        metrics = {}
        for metric, (values, rows) in self.metrics.items():
            own = kept if rows is None else kept[rows]
            if own.any():
                metrics[metric] = Points(values[own], None if rows is None else new_row[rows[own]])
        numbers = {role: column[kept] for role, column in self.numbers.items()}
        return Records(self.form, self.lines[kept], numbers, metrics)

    def uncounted(self) -> Records:
        numbers = {
            role: self.numbers[role] for role in self.numbers.keys() - {Role.COUNT, Role.TOTAL}
        }
        return replace(self, form=self.form._replace(counter=Counter.NONE), numbers=numbers)

    def with_number(self, role: Role, column: Floats) -> Records:
        return replace(self, numbers={**self.numbers, role: column})


def before(anchors: Ints, lines: Ints) -> Ints:
    """For each line, the index of the last anchor at or before it, or -1."""
    return anchors.searchsorted(lines, "right") - 1


def last_of_each(keys: Floats | Ints) -> Mask:
    """The last of each stretch of equal keys."""
    return np.concatenate((keys[1:] != keys[:-1], [True]))[: len(keys)]


def first_of_each(keys: Floats | Ints) -> Mask:
    return np.concatenate(([True], keys[1:] != keys[:-1]))[: len(keys)]


def stride_of(counts: Floats | Ints) -> float:
    """The usual gap between records."""
    return float(median_rise(counts[:1000]) or 1)
