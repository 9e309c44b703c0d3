"""Evaluations that are printed in the same words as the training."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tlsync.adapters.text.layout import Role, Style
from tlsync.adapters.text.records import Mask, Records, before, first_of_each, stride_of


def told_apart(records: Records, groups: list[Records]) -> list[Records]:
    """The records, as those of the training and, if there are any, those of an evaluation."""
    form = records.form
    if form.held_out or not records.metrics or not (form.counter or records.epochs is not None):
        return [records]
    is_twin = _in_a_shorter_pass(records)
    if form.style is not Style.BAR and not is_twin.any():
        is_twin = _announced_repeats(records, groups)
    if not is_twin.any():
        return [records]
    twins = records.where(is_twin)
    metrics = {m._replace(split=m.split or "eval"): points for m, points in twins.metrics.items()}
    return [
        records.where(~is_twin),
        replace(twins, form=form._replace(split="eval"), metrics=metrics),
    ]


def _in_a_shorter_pass(records: Records) -> Mask:
    """`step 5/9` follows `step 40/40`, in the same epoch."""
    totals = records.totals
    if records.epochs is None or not (totals[1:] < totals[:-1]).any():
        return np.zeros(len(records), bool)
    opens = first_of_each(records.epochs)
    epoch = np.cumsum(opens) - 1
    shorter = totals < totals[opens][epoch]
    reached = np.maximum.reduceat(np.where(shorter, 0, records.counts), np.flatnonzero(opens))
    shorter &= (reached >= totals[opens] - stride_of(records.counts))[epoch]
    # A bar that first shows after a later epoch is the script's own call to `evaluate`.
    is_regular = records.form.style is not Style.BAR or shorter[epoch == 0].any()
    return np.asarray(shorter & is_regular)


def _announced_repeats(records: Records, groups: list[Records]) -> Mask:
    """`step 100`, then `Evaluation:`, then `step 100` again."""
    repeats = ~first_of_each(
        records.counts if records.form.counter else records.numbers[Role.EPOCH]
    )
    headings = [g.lines for g in groups if g.form.held_out and not g.form.has_metrics]
    if not (headings and repeats.any()):
        return np.zeros(len(records), bool)
    announced = first_of_each(before(np.sort(np.concatenate(headings)), records.lines))
    return repeats & announced
