"""Evaluations that are printed in the same words as the training."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tlsync.adapters.text.layout import Role, Style
from tlsync.adapters.text.records import Records, before, first_of_each, stride_of
from tlsync.model import Ints, Mask


def told_apart(records: Records, groups: list[Records]) -> list[Records]:
    """The records, as those of the training and, if there are any, those of an evaluation."""
    form = records.form
    if form.held_out or not records.metrics or not (form.counter or records.epochs is not None):
        return [records]
    headings = [g.lines for g in groups if g.form.held_out and not g.form.has_metrics]
    if not headings and records.epochs is None:
        return [records]
    is_twin = _in_a_shorter_pass(records)
    if headings and form.style is not Style.BAR and not is_twin.any():
        lines = np.sort(np.concatenate(headings))
        is_twin = _announced_repeats(records, lines) | _in_an_announced_pass(records, lines)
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
    # Otherwise it is another training, unless the next epoch has the longer total again.
    lengths = totals[opens]
    goes_on = lengths == np.append(lengths[1:], lengths[-2] if len(lengths) > 1 else 0)
    shorter &= (goes_on | (reached >= lengths - stride_of(records.counts)))[epoch]
    # A bar that first shows after a later epoch is the script's own call to `evaluate`.
    is_regular = records.form.style is not Style.BAR or shorter[epoch == 0].any()
    return np.asarray(shorter & is_regular)


def _announced_repeats(records: Records, headings: Ints) -> Mask:
    """`step 100`, then `Evaluation:`, then `step 100` again."""
    repeats = ~first_of_each(
        records.counts if records.form.counter else records.numbers[Role.EPOCH]
    )
    return repeats & first_of_each(before(headings, records.lines))


def _in_an_announced_pass(records: Records, headings: Ints) -> Mask:
    """`Validating...`, and right below it the batches start again, in the same epoch."""
    if not (records.form.counter and records.epochs is not None):
        return np.zeros(len(records), bool)
    opens = first_of_each(records.epochs)
    starts = np.flatnonzero(records.restarts | opens)
    announced = np.isin(records.lines[starts] - 1, headings)
    if len(starts) == 1 or not announced.all():
        announced &= ~opens[starts]
    return np.repeat(announced, np.diff(starts, append=len(records)))
