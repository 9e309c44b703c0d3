"""Running values are not points. Of a bar or of a pass over a test set, only the end is one."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tlsync.adapters.text.layout import Counter, Role, Style
from tlsync.adapters.text.records import Records, before, first_of_each, last_of_each, stride_of
from tlsync.adapters.text.trainings.attempts import MAX_LAG, counts_batches
from tlsync.model import Floats


def without_running_values(groups: list[Records], *, live: bool) -> list[Records]:
    counted = [g for g in groups if Role.COUNT in g.numbers and not g.form.held_out]
    training = max(counted, key=lambda g: (g.has_known_metric, len(g)), default=None)
    printed = any(g.has_training_loss and g.form.style is not Style.BAR for g in groups)
    last_epoch = max((g.epochs.max() for g in groups if g.epochs is not None), default=0.0)
    settled = []
    for group in groups:
        if group.form.style is Style.STEP_BAR and live:
            settled.append(group.where(group.counts < group.counts[-1]))
        elif training is not None and _repeats_the_epoch(group, training):
            settled.append(group.uncounted())
        elif group.form.style is not Style.BAR:
            is_evaluating = _is_evaluating(group, training)
            settled.append(_pass_ends(group, training, live=live) if is_evaluating else group)
        elif group.form.held_out:
            settled.append(_pass_ends(group, training, live=live))
        elif not group.metrics:
            settled.append(group.uncounted())
        elif group.epochs is not None:
            settled.append(_epoch_ends(group, group.epochs, last_epoch, live=live))
        elif not (printed or live):
            # A lone bar spans the training, unless it turns out to be the first epoch's.
            form = group.form._replace(style=Style.STEP_BAR, counter=Counter.UNNAMED)
            settled.append(replace(group, form=form))
    return [group for group in settled if len(group)]


def _repeats_the_epoch(records: Records, training: Records) -> bool:
    """The `3/50` of `val 3/50`, after the training's `3/50 120/400`."""
    epochs = training.numbers.get(Role.EPOCHS)
    if epochs is None or records.form.counter is not Counter.UNNAMED or records is training:
        return False
    return bool(records.totals[0] == epochs[0] != training.totals[0])


def _is_evaluating(records: Records, training: Records | None) -> bool:
    """Whether the counter runs through a held-out set, as in `Test: [50/79]`."""
    if not (records.form.held_out and records.form.counter):
        return training is not None and _is_a_shorter_pass(records, training)
    if records.form.counter is Counter.EPISODE and training is None:
        return stride_of(records.counts) == 1
    if counts_batches(records) and records.epochs is not None and not records.has_known_metric:
        return True
    counts, total = records.counts, records.totals[0]
    if counts.min() == counts.max() and any(len(p.values) > 1 for p in records.metrics.values()):
        return True
    if training is not None and training.form.counter:
        # `step 500 val loss` comes after the training's step 500, or its last one logged.
        above = training.counts[np.maximum(before(training.lines, records.lines), 0)]
        if np.array_equal(total, training.totals[0], equal_nan=True):
            if (counts >= above).mean() > 0.75:
                return False
        elif total < above[-1] or _has_its_own_extent(records, training):
            return True
    if training is None and _is_one_an_epoch(records):
        return False
    is_a_batch = counts_batches(records) and (records.epochs is not None or np.isfinite(total))
    return bool(is_a_batch or records.restarts.sum() > 1)


def _is_a_shorter_pass(records: Records, training: Records) -> bool:
    """`Batch 5/9` between the training's `Epoch 1 Batch 40/40` and its next epoch."""
    if records.form.counter is not Counter.BATCH or records.form.has_epoch or records.form.split:
        return False
    is_between = records.lines[0] < training.lines[-1] or not records.has_training_loss
    return bool(training.form.has_epoch and is_between and records.totals[0] < training.totals[0])


def _has_its_own_extent(records: Records, training: Records) -> bool:
    """It ends before the training's total, is at its end at once, or goes beyond the training's."""
    first, total, extent = records.counts[0], records.totals[0], training.totals[0]
    return bool(total < extent or first == total or (training.epochs is None and first > extent))


def _is_one_an_epoch(records: Records) -> bool:
    """`Valid 3/50` counts epochs if it goes up by one, with the training's output in between."""
    turns = first_of_each(records.counts)
    by_one = turns.sum() > 2 and (np.diff(records.counts[turns]) == 1).all()
    is_validation = records.form.split == "eval" and records.epochs is None
    return bool(is_validation and by_one and np.diff(records.lines[turns]).min() > 2)


def _pass_ends(records: Records, training: Records | None, *, live: bool) -> Records:
    """The results among a test set's lines: averages at its end, and what is printed only there."""
    starts = records.restarts
    if records.epochs is not None:
        starts |= first_of_each(records.epochs)
    if training is not None:
        starts |= first_of_each(before(training.lines, records.lines))
    passes = np.cumsum(starts, dtype=np.int64)
    is_running = records.form.averaged or records.form.style is Style.BAR
    metrics = {
        metric: points
        for metric, points in records.metrics.items()
        if metric.split != "train"
        if is_running or first_of_each(passes[records.rows_of(points)]).all()
    }
    # Printed batches may count from 0, but a bar ends at its total.
    last = records.totals - (records.form.style is not Style.BAR)
    ended = last_of_each(passes) & ~(records.counts < last)
    if live and training is not None and training.lines[-1] < records.lines[-1]:
        # More batches may follow, or a summary that takes over the names.
        ended[-1] = False
    return replace(records, metrics=metrics).where(ended).uncounted()


def _epoch_ends(bar: Records, epochs: Floats, last_epoch: float, *, live: bool) -> Records:
    """Each epoch's last redraw. A later bar under the same heading evaluates or predicts."""
    opens = first_of_each(epochs)
    totals = np.nan_to_num(bar.totals)
    own = totals == totals[opens][np.cumsum(opens) - 1]
    bar, epochs = bar.where(own), epochs[own]

    opens = first_of_each(epochs)
    # Threads may redraw out of turn, which sets an unfinished bar back a little.
    slips = (np.diff(bar.counts) >= -MAX_LAG) & (bar.counts < bar.totals)[:-1]
    passes = np.cumsum((bar.restarts & ~np.append(False, slips)) | opens, dtype=np.int64)
    first_pass = passes == passes[opens][np.cumsum(opens) - 1]
    over = epochs < last_epoch
    ended = (over & (bar.counts > 0)) | ((bar.counts >= bar.totals) & (not live))
    return bar.where(last_of_each(passes) & first_pass & ended).uncounted()
