"""The steps of an attempt's main lines, and how they are known."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tlsync.adapters.text.layout import Counter, Role, Style
from tlsync.adapters.text.records import (
    Records,
    before,
    first_of_each,
    last_of_each,
    stride_of,
)
from tlsync.adapters.text.trainings.attempts import counts_batches
from tlsync.adapters.text.vocabulary import is_loss, is_metric, is_of_training
from tlsync.model import Floats, Ints, Mask, StepBasis
from tlsync.reader import Hints

# With more points than this for each epoch or heading, a metric has its own pace.
PILED_UP = 1.5


@dataclass
class Axis:
    main: Records
    basis: StepBasis
    evidence: str
    # For the main lines, and for all others whose counters say where they are.
    steps: dict[Records, Ints] = field(default_factory=dict)
    # For each main line, the step of a summary after it: at an epoch's end, the epoch's last.
    summary_steps: Ints | None = None
    epoch_length: float = 0.0
    # The last step of the epoch numbered 0
    zeroth_end: float = 0.0

    def ends_of(self, epochs: Floats) -> Ints:
        """The last steps of epochs or, if their length is unknown, their numbers."""
        ends = epochs * (self.epoch_length or 1) + self.zeroth_end
        return np.clip(ends, 0, 2.0**62).astype(np.int64)


class Earlier(NamedTuple):
    """The epochs of the training that an attempt may resume."""

    first_epoch: float | None = None
    epoch_length: float = 0.0


def axis_of(groups: list[Records], hints: Hints, earlier: Earlier) -> Axis | None:
    if main := _main_counter(groups):
        if main.epochs is not None and _is_per_epoch(main, main.epochs, earlier):
            return _from_batches(main, main.epochs, groups, hints, earlier)
        return _as_logged(main, groups)
    by_epoch = [group for group in groups if group.epochs is not None]
    return _ordinal(groups, by_epoch, hints) or _from_epochs(by_epoch, hints, earlier.first_epoch)


def _weight(records: Records) -> tuple[bool, bool, bool, int]:
    known = records.has_known_metric
    return known and not records.form.held_out, known, bool(records.metrics), len(records)


def _main_counter(groups: list[Records]) -> Records | None:
    """The counter on the most telling lines, or one that heads the lines with the metrics."""
    bare = [group for group in groups if not group.form.counter and group.epochs is None]
    bare_metrics, bare_losses = _most_points(bare, is_metric), _most_points(bare, is_loss)
    by_epoch = _most_points([g for g in groups if not g.form.counter and g not in bare], is_metric)

    def leads(group: Records) -> bool:
        counts_the_losses = abs(bare_losses - group.counts[-1]) <= stride_of(group.counts)
        outpaced = bare_losses > PILED_UP * len(group) + 1 and not counts_the_losses
        if group.has_known_metric:
            has_loss = not group.form.held_out and _most_points([group], is_loss) > 0
            return (len(group) > 1 or by_epoch <= 1) and (has_loss or not outpaced)
        heads = _fewest_below(group, by_epoch) <= bare_metrics <= len(group) * PILED_UP
        return heads or (bool(group.metrics) and len(group) > max(1, by_epoch) and not outpaced)

    return max((g for g in groups if g.form.counter and leads(g)), key=_weight, default=None)


def _fewest_below(counter: Records, by_epoch: int) -> float:
    """How many records a counter must head, so as not to be a mere sign of progress."""
    if restarts := counter.restarts.sum():
        return max(len(counter) / 2, restarts + 2)
    is_a_step = counter.form.counter >= Counter.STEP and not by_epoch
    return min(len(counter) / 2, 2 if is_a_step else np.inf)


def _most_points(groups: list[Records], counts: Callable[[str], bool]) -> int:
    lengths = (
        len(p.values) for g in groups for metric, p in g.metrics.items() if counts(metric.name)
    )
    return max(lengths, default=0)


def _is_per_epoch(records: Records, epochs: Floats, earlier: Earlier) -> bool:
    counts = records.counts
    turns = np.flatnonzero(epochs[1:] > epochs[:-1])
    if len(turns):
        gains = counts[turns + 1] - counts[turns]
        return bool((gains < 0).any() or (gains == 0).all())
    if 0 < counts[-1] <= earlier.epoch_length and epochs[0] > 1:
        return True
    if records.form.counter is Counter.GLOBAL or not np.isfinite(records.totals[-1]):
        return False
    return counts_batches(records) or bool(
        0 <= records.totals[-1] - counts[-1] <= stride_of(counts)
    )


def _as_logged(main: Records, groups: list[Records]) -> Axis:
    steps = {
        group: group.counts.astype(np.int64)
        for group in groups
        if group is main or (group.form.counter and _keeps_time_with(group, main))
    }
    if (unrounded := _unrounded(steps[main])) is not None:
        evidence = "the later steps are rounded, and fit the spacing of the first"
        return Axis(main, StepBasis.RECOVERED, evidence, steps | {main: unrounded})
    if main.form.counter is Counter.UNNAMED:
        return Axis(main, StepBasis.LOGGED, "each record starts with a rising number", steps)
    return Axis(main, StepBasis.LOGGED, "each record states its step", steps)


def _unrounded(steps: Ints) -> Ints | None:
    """400, 800, 1K, 2K, 2K are 400, 800, 1200, 1600, 2000."""
    # Two records at 1000 may be a training's last step, printed twice.
    if len(steps) < 5 or steps[-1] % 1000 or steps[-3] < 1000 or not steps[0] < steps[1] < 1000:
        return None
    if not (steps[1:] == steps[:-1]).any():
        return None
    even: Ints = steps[0] + (steps[1] - steps[0]) * np.arange(len(steps))
    unit = np.where(even < 1000, 1, np.where(even < 10**6, 1000, 10**6))
    is_rounded = (steps % unit == 0) & (2 * np.abs(steps - even) <= unit)
    return even if is_rounded.all() else None


def _keeps_time_with(records: Records, main: Records) -> bool:
    if not records.metrics:
        # An evaluation may count its own batches in the same word.
        reached = main.counts[np.maximum(before(main.lines, records.lines), 0)]
        lags = records.counts < reached - stride_of(main.counts)
        return records.form.counter is main.form.counter and bool(lags.mean() < 0.5)
    if records.form.counter is Counter.UNNAMED and not records.has_known_metric:
        return main.form.counter is Counter.UNNAMED
    return bool(records.restarts.sum() <= 1 or records.form.counter is main.form.counter)


def _from_batches(
    main: Records, epochs: Floats, groups: list[Records], hints: Hints, earlier: Earlier
) -> Axis:
    counts = main.counts
    stride = stride_of(counts) if counts.min() < counts.max() else max(counts[0], 1)
    from_zero = bool(counts[first_of_each(epochs)][:2].min() == 0)
    origin = _origin(epochs, earlier.first_epoch, from_zero=from_zero)
    ends = last_of_each(np.maximum.accumulate(epochs))
    numbers, lengths = np.maximum.accumulate(epochs)[ends], main.totals[ends]

    basis = StepBasis.RECOVERED
    if hints.steps_per_epoch:
        lengths, source = np.full(len(numbers), float(hints.steps_per_epoch)), "--steps-per-epoch"
    elif ((lengths > 0) & (lengths < 1e11)).all():
        # Some count from 0 up to and including the total.
        lengths = lengths + (from_zero and bool((counts == main.totals).any()))
        source = "the batch counter's total"
    else:
        # A resume may end before it shows a whole epoch.
        at_least = earlier.epoch_length if epochs[0] > origin else 0
        lengths = np.full(len(numbers), max(counts.max() + (stride if from_zero else 0), at_least))
        source = "the highest batch logged"
        basis = StepBasis.RECOVERED if stride == 1 else StepBasis.ESTIMATED
    skipped = np.diff(numbers, prepend=origin - 1) - 1
    starts = np.cumsum(lengths * (skipped + 1)) - lengths

    def steps_of(records: Records) -> Ints:
        if records.epochs is None:
            own = epochs[np.maximum(before(main.lines, records.lines), 0)]
        else:
            own = records.epochs
        at = np.maximum(np.searchsorted(numbers, own, "right") - 1, 0)
        steps: Floats = starts[at] + (own - numbers[at]) * lengths[at] + records.counts
        return np.clip(steps, 0, 2.0**62).astype(np.int64)

    evidence = f"batches restart in each epoch, and {source} gives {lengths[0]:.0f} an epoch"
    if main.form.counter is Counter.SAMPLE:
        basis, evidence = StepBasis.ESTIMATED, "the log counts samples, so steps are samples seen"
    axis = Axis(main, basis, evidence, epoch_length=float(lengths[0]))
    axis.zeroth_end = axis.epoch_length * (1 - origin) - from_zero
    for group in groups:
        if group.form.counter is Counter.GLOBAL and group is not main:
            axis.steps[group] = group.counts.astype(np.int64)
        elif group is main or (group.form.counter and group.metrics):
            axis.steps[group] = steps_of(group)

    complete = np.append(np.ones(len(numbers) - 1, bool), counts[-1] >= lengths[-1] - stride)
    rows = np.flatnonzero(ends)[complete]
    axis.summary_steps = axis.steps[main].copy()
    last_steps = np.clip(starts + lengths - from_zero, 0, 2.0**62)[complete]
    axis.summary_steps[rows] = np.maximum(last_steps, axis.summary_steps[rows])
    return axis


def _origin(epochs: Floats, first_epoch: float | None, *, from_zero: bool = False) -> float:
    """The number of a training's first epoch, also where the log starts later."""
    if first_epoch is not None and first_epoch <= 1 and epochs[0] > first_epoch:
        return first_epoch
    return float(epochs[0] if epochs[0] <= 1 else not from_zero)


def _from_epochs(groups: list[Records], hints: Hints, first_epoch: float | None) -> Axis | None:
    if not groups:
        return None
    main = max(groups, key=_weight)
    epochs = {group: group.numbers[Role.EPOCH] for group in groups}
    if not (length := hints.steps_per_epoch):
        steps = {group: own.astype(np.int64) for group, own in epochs.items()}
        return Axis(main, StepBasis.EPOCH, "the log has only epochs", steps)
    # A fraction says how far the training is, and a whole number which epoch has ended.
    done = 0 if (epochs[main] % 1).any() else 1 - _origin(epochs[main], first_epoch)
    steps = {g: np.rint((own + done) * length).astype(np.int64) for g, own in epochs.items()}
    return Axis(main, StepBasis.RECOVERED, f"--steps-per-epoch gives {length} an epoch", steps)


def _ordinal(groups: list[Records], by_epoch: list[Records], hints: Hints) -> Axis | None:
    """Number a loss's records, if there are more of them than the epochs can tell apart."""
    losses = [
        (group, points)
        for group in groups
        if group.form.style is Style.PLAIN or group.epochs is not None
        for metric, points in group.metrics.items()
        if hints.pattern
        or is_of_training(metric.name)
        or (group.form.has_epoch and is_metric(metric.name))
    ]
    if not losses:
        return None
    group, points = max(losses, key=lambda loss: (not loss[0].form.held_out, len(loss[1].values)))
    rows = group.rows_of(points)
    epochs = _epochs_around(group, by_epoch)
    slots = (
        np.zeros(len(rows)) if epochs is None else epochs[rows] * (hints.steps_per_epoch or 1) // 1
    )
    # Two handlers of one logger print every line twice.
    differs = first_of_each(slots) | first_of_each(points.values.view(np.int64))
    if by_epoch and differs.sum() <= max(2, PILED_UP * first_of_each(slots).sum()):
        return None

    kept = np.zeros(len(group), bool)
    kept[rows[differs] if _is_doubled(differs) else rows] = True
    numbers = group.numbers if epochs is None else {**group.numbers, Role.EPOCH: epochs}
    main = Records(group.form, group.lines, numbers).where(kept)
    steps = {main: np.arange(1, len(main) + 1) * (hints.log_every or 1)}
    if hints.log_every:
        return Axis(main, StepBasis.RECOVERED, f"--log-every gives {hints.log_every}", steps)
    return Axis(main, StepBasis.ORDINAL, "the records state no step, so they are numbered", steps)


def _epochs_around(records: Records, by_epoch: list[Records]) -> Floats | None:
    if records.epochs is not None or not by_epoch:
        return records.epochs
    source = max(by_epoch, key=len)
    epochs, above = source.numbers[Role.EPOCH], before(source.lines, records.lines)
    if above[0] >= 0:
        return epochs[above]
    # The epochs follow their records. A lone later one says nothing about where they began.
    return source.epochs_ending_after(records.lines) if epochs[0] <= 1 or len(epochs) > 1 else None


def _is_doubled(differs: Mask) -> bool:
    """Whether every value comes twice or more in a row, and not just some of a flat curve."""
    return bool(differs.sum() > 1 and not (differs[1:] & differs[:-1]).any() and not differs[-1])
