"""What a record takes from the lines around it: its box's step, its split and its epoch."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tlsync.adapters.text.layout import Counter, Form, Role, Style
from tlsync.adapters.text.records import Points, Records, before, first_of_each, last_of_each
from tlsync.adapters.text.trainings.attempts import counts_batches
from tlsync.adapters.text.trainings.twins import told_apart
from tlsync.adapters.text.vocabulary import is_loss
from tlsync.model import Floats, Ints

# Far above any training, and low enough for epochs times batches to stay exact.
_LARGEST = {Role.COUNT: 2.0**53, Role.EPOCH: 1e7}


def in_context(found: list[Records]) -> list[Records]:
    recaps = next((g.lines + 1 for g in found if g.form.style is Style.RECAP), None)
    if recaps is not None:
        found = [records.where(~np.isin(records.lines, recaps)) for records in found]
    found = [_below_their_names(g, found) if g.form.style is Style.NUMBER else g for g in found]
    groups = [group for records in found if len(group := _first_rank(_sound(records)))]
    groups = [group for group in _unboxed(groups) if not _is_setting(group)]
    groups = [_with_splits(group, groups) for group in groups]
    source = _epoch_source(groups)
    groups = [
        dated for group in groups if len(dated := _with_epochs(_without_length(group), source))
    ]
    return [part for group in groups for part in told_apart(group, groups)]


def _below_their_names(numbers: Records, found: list[Records]) -> Records:
    below = [group.lines + 1 for group in found if group.form.style is Style.NAME]
    named = numbers.where(np.isin(numbers.lines, np.concatenate([[], *below])))
    return replace(named, form=named.form._replace(style=Style.PLAIN))


def _sound(records: Records) -> Records:
    for role, largest in _LARGEST.items():
        if role is Role.EPOCH:
            expected = records.form.has_epoch
        else:
            expected = bool(records.form.counter) or records.form.style is Style.BAR
        if expected:
            numbers = records.column(role)
            records = records.where((numbers >= 0) & (numbers < largest))
    return records


def _first_rank(records: Records) -> Records:
    """What every rank prints counts once."""
    ranks = records.numbers.get(Role.RANK)
    if ranks is None or np.isnan(ranks).all():
        return records
    others = ranks > np.nanmin(ranks)
    # A number that never comes again numbers the lines.
    if len(ranks) > 64 and len(ranks) - others.sum() == 1:
        return records
    return records.where(~others)


def _is_setting(records: Records) -> bool:
    """A counter advances. `epoch: 90`, alone on its line and never another number, is a setting."""
    numbers = records.numbers
    counters = [numbers[role] for role in (Role.EPOCH, Role.COUNT) if role in numbers]
    if records.has_known_metric or records.form.split or {Role.EPOCHS, Role.TOTAL} & set(numbers):
        return False
    return bool(counters) and all(1 < column.min() == column.max() for column in counters)


def _without_length(records: Records) -> Records:
    """The `steps: 266` of every epoch's summary is the epoch's length."""
    epochs = records.epochs
    if epochs is None or records.form.counter is not Counter.STEP or Role.TOTAL in records.numbers:
        return records
    is_constant = epochs[0] != epochs[-1] and records.counts.min() == records.counts.max()
    return records.uncounted() if is_constant else records


def _unboxed(groups: list[Records]) -> list[Records]:
    """Make one record of each box, on the line of its counter."""
    boxed = [group for group in groups if group.form.style is Style.BOX]
    rules = next((group for group in groups if group.form.style is Style.RULE), None)
    others = [group for group in groups if group.form.style not in (Style.BOX, Style.RULE)]
    counters = [group for group in boxed if group.form.counter or group.form.has_epoch]
    # Stray boxes among other records are results, but a log may consist of uncounted boxes.
    if not any(group.metrics and (group.form.counter or group.form.has_epoch) for group in others):
        counters = counters or [group for group in boxed if group.metrics and len(group) > 2]
    if rules is None or not counters:
        return others
    counter = max(counters, key=lambda group: (group.form.counter, len(group)))
    counter = counter.where(last_of_each(before(rules.lines, counter.lines)))
    boxes = before(rules.lines, counter.lines)

    def in_boxes(lines: Ints, values: Floats) -> Points:
        own = before(rules.lines, lines)
        rows = before(boxes, own)
        kept = (boxes[rows] == own) & last_of_each(own)
        return Points(values[kept], None if kept.sum() == len(boxes) else rows[kept])

    form = Form(Style.PLAIN, counter.form.counter, counter.form.has_epoch, has_metrics=True)
    merged = Records(form, counter.lines, dict(counter.numbers))
    for group in boxed:
        for metric, points in group.metrics.items():
            if len((own := in_boxes(group.lines_of(points), points.values)).values):
                merged.metrics[metric] = own
        if (elapsed := group.numbers.get(Role.ELAPSED)) is not None:
            own = in_boxes(group.lines[elapsed >= 0], elapsed[elapsed >= 0])
            if own.rows is None:
                merged.numbers[Role.ELAPSED] = own.values
    return [*others, merged]


def _with_splits(records: Records, groups: list[Records]) -> Records:
    """A bare `Accuracy: 91.2` that follows `Validation:` or `Test: [50/79]` is of that split."""
    form = records.form
    others = [g for g in groups if g.form.split or g.form.counter or g.form.has_epoch]
    if records in others or form.style is Style.BAR or not any(g.form.held_out for g in others):
        return records
    # A `train loss` ends what a heading announced.
    ends = [
        records.lines_of(points)
        for metric, points in records.metrics.items()
        if metric.split == "train" and is_loss(metric.name)
    ]
    unowned = np.concatenate([[-1], *ends])
    lines = np.concatenate([unowned, *(group.lines for group in others)])
    order = np.argsort(lines, kind="stable")
    owners = np.repeat(np.arange(len(others) + 1), [len(unowned), *map(len, others)])[order]
    splits = np.array(["", *(g.form.split if g.form.held_out else "" for g in others)])
    announces = np.array([False, *(not g.form.has_metrics or _is_a_pass(g) for g in others)])

    metrics = {}
    for metric, points in records.metrics.items():
        above = before(lines[order], records.lines_of(points))
        split = splits[owners[above]]
        held_out = split != ""
        # A training's own `loss:` lines also follow an evaluation, but many at a time.
        inherits = first_of_each(above[held_out]).all() and (
            held_out.all() or announces[owners[above[held_out]]].all()
        )
        if metric.split or not inherits:
            metrics[metric] = points
            continue
        rows = records.rows_of(points)
        for name in dict.fromkeys(split.tolist()):
            own = split == name
            metrics[metric._replace(split=name or None)] = Points(points.values[own], rows[own])
    return replace(records, metrics=metrics)


def _is_a_pass(records: Records) -> bool:
    return counts_batches(records) and Role.TOTAL in records.numbers


def _epoch_source(groups: list[Records]) -> Records | None:
    """Of the lines that give most epochs, the first. Others may count from another number."""
    counted = {g: (np.diff(g.epochs) > 0).sum() + 1 for g in groups if g.epochs is not None}
    most = max(counted.values(), default=0)
    candidates = [group for group, count in counted.items() if 2 * count > most]
    return min(candidates, key=lambda group: group.lines[0], default=None)


def _with_epochs(records: Records, source: Records | None) -> Records:
    """Batches and bars are in the epoch that a heading opens, or that a summary closes."""
    is_bar = records.form.style is Style.BAR
    if records.form.has_epoch or records.form.held_out or not (records.form.counter or is_bar):
        return records
    if source is None or source.epochs is None:
        if (is_bar or records.form.counter is Counter.BATCH) and records.restarts.any():
            return records.with_number(Role.EPOCH, records.restarts.cumsum(dtype=np.float64) + 1)
        return records

    restarts = records.restarts
    epochs, above = source.epochs, before(source.lines, records.lines)
    if above[0] >= 0:
        return records.with_number(Role.EPOCH, epochs[above])
    is_summary = source.form.has_metrics and source.form.style is not Style.BAR
    if is_summary or (not is_bar and restarts[(above == 0).argmax()]):
        return records.with_number(Role.EPOCH, source.epochs_ending_after(records.lines))
    if is_bar:
        # A bar before the first epoch loads or checks something.
        return records.with_number(Role.EPOCH, epochs[above]).where(above >= 0)
    if restarts.any() and above[restarts.argmax()] >= 0 and len(source) > 1:
        # The log starts in the middle of an epoch.
        return records.with_number(Role.EPOCH, np.append(max(epochs[0] - 1, 0), epochs)[above + 1])
    return records
