"""The global step of each row."""

from typing import NamedTuple

import numpy as np

from tlsync.adapters.tables import vocabulary as words
from tlsync.adapters.tables.meaning.sheet import Sheet, is_whole, restarts_each_epoch
from tlsync.adapters.tables.table import carried_forward, without_gaps
from tlsync.model import Floats, Mask, Status, StepBasis
from tlsync.precision import identical
from tlsync.reader import Hints


class Steps(NamedTuple):
    # NaN on the rows before the first that has a step.
    of_row: Floats
    basis: StepBasis
    evidence: str


def steps_of(sheet: Sheet, training: Mask, hints: Hints) -> Steps:
    """`training` marks the rows with a training record."""
    table = sheet.table
    steps, epochs = table.dense(sheet.step), table.dense(sheet.epoch)
    trained = slice(None) if training.all() else training
    if sheet.step is not None and not _stands_still(steps[trained]):
        if sheet.epoch and _counts_within_epochs(sheet.step, steps[trained], epochs[trained]):
            return _from_batches(sheet, training, hints)
        placed = _at_epoch_ends(steps, epochs) if sheet.epoch else carried_forward(steps)
        return Steps(placed, StepBasis.LOGGED, f"the column {sheet.step!r}")
    if sheet.epoch is not None and not hints.log_every:
        whole = is_whole(epochs)
        one_row_each = whole and not (
            _stands_still(epochs[training]) or shares_steps(sheet, epochs)
        )
        epochs = carried_forward(epochs)
        if (length := hints.steps_per_epoch) and (one_row_each or not whole):
            done = epochs - _first_epoch(epochs) + 1 if whole else epochs
            evidence = f"the column {sheet.epoch!r}, at {length} steps an epoch as given"
            return Steps(np.rint(done * length), StepBasis.RECOVERED, evidence)
        if one_row_each:
            return Steps(epochs, StepBasis.EPOCH, f"the column {sheet.epoch!r}")
    records = np.cumsum(training, dtype=np.float64)
    if hints.log_every:
        evidence = f"a record every {hints.log_every} steps, as given"
        return Steps(records * hints.log_every, StepBasis.RECOVERED, evidence)
    if (index := sheet.row_index) is not None:
        return Steps(table.dense(index), StepBasis.ORDINAL, "no step column; the rows' own numbers")
    return Steps(records, StepBasis.ORDINAL, "no step column; the records are counted from 1")


def with_proved_counts(sheet: Sheet) -> Sheet:
    """Fills a record's empty step or epoch where its neighbours leave just that gap: 2, 3, _, 5."""
    table = sheet.table
    if not _has_empty_counts(sheet):
        return sheet
    rows, counts = sheet.lead_cells.rows, table.dense(sheet.counters[0]).copy()
    is_empty = np.isnan(counts[rows])
    stated, empty = np.flatnonzero(~is_empty), np.flatnonzero(is_empty)
    known, apart = counts[rows[stated]], np.diff(stated)
    paces = np.diff(known) / apart
    if not (len(empty) and (apart == 1).any() and (stride := np.median(paces[apart == 1])) > 0):
        return sheet
    proved = empty[np.concatenate(([0], paces, [0]))[np.searchsorted(stated, empty)] == stride]
    counts[rows[proved]] = np.interp(proved, stated, known)
    return Sheet(table.with_numbers(sheet.counters[0], counts), sheet.dialect)


def unplaced_rows(sheet: Sheet, steps: Floats) -> int:
    """How many rows lose a result for want of a step: none precedes them, or that one is taken."""
    table = sheet.table
    if not _has_empty_counts(sheet):
        return 0
    uncounted, lost = ~table.filled(*sheet.counters), np.zeros(table.length, bool)
    for name in filter(words.is_result, sheet.metrics):
        rows = table.numbers[name].rows
        is_taken = np.diff(steps[rows], prepend=np.nan) == 0
        lost[rows] |= np.isnan(steps[rows]) | (uncounted[rows] & is_taken)
    return int(lost.sum())


def _has_empty_counts(sheet: Sheet) -> bool:
    table = sheet.table
    return bool(sheet.counters) and len(table.numbers[sheet.counters[0]]) != table.length


def status_of(sheet: Sheet) -> Status | None:
    """Whether a stated total was reached, give or take the steps between two records."""
    table = sheet.table
    totals = [name for name in table.numbers_like(words.TOTAL_STEPS) if name != sheet.step]
    for name in reversed(sheet.counters):
        total = table.totals.get(name)
        if name == sheet.step and totals:
            total = table.numbers[totals[0]].values[-1]
        if total:
            counts = table.numbers[name].values
            stride = np.diff(counts[-10:]).max(initial=1)
            return Status.FINISHED if counts[-1] + stride > total else Status.KILLED
    return None


def shares_steps(sheet: Sheet, steps: Floats) -> bool:
    """Whether records with different values often have one step, so that many would be lost."""
    cells = sheet.lead_cells
    steps = steps if len(cells) == len(steps) else steps[cells.rows]
    again = np.flatnonzero(steps[1:] == steps[:-1])
    clashes = ~identical(cells.values[again], cells.values[again + 1])
    return 3 * int(np.count_nonzero(clashes)) > len(cells)


def _stands_still(counts: Floats) -> bool:
    """Whether it mostly repeats, more than a row written twice would explain."""
    counts = without_gaps(counts)
    return 1 + int(np.count_nonzero(counts[1:] != counts[:-1])) < len(counts) / 2.5


def _first_epoch(epochs: Floats) -> float:
    return min(float(np.nanmin(epochs)), 1)


def _counts_within_epochs(name: str, steps: Floats, epochs: Floats) -> bool:
    """During the first epoch only the name can tell."""
    one_epoch = len(epochs) > 0 and (epochs == epochs[0]).all() and not np.isnan(steps).all()
    named_so = words.BATCH.match(words.key_of(name))
    return bool(one_epoch and named_so) or restarts_each_epoch(steps, epochs)


def _at_epoch_ends(steps: Floats, epochs: Floats) -> Floats:
    """A row without a step sits at the row before it, or if that is of a later epoch, at the
    last row of its own."""
    placed = carried_forward(steps)
    if placed is steps:
        return steps
    stepped = ~np.isnan(steps) & ~np.isnan(epochs)
    late = np.isnan(steps) & (epochs < carried_forward(np.where(stepped, epochs, np.nan)))
    if late.any():
        ends = np.searchsorted(np.maximum.accumulate(epochs[stepped]), epochs[late], "right") - 1
        placed[late] = steps[stepped][np.maximum(ends, 0)]
    return placed


def _from_batches(sheet: Sheet, training: Mask, hints: Hints) -> Steps:
    table = sheet.table
    batches, epochs = table.dense(sheet.step), carried_forward(table.dense(sheet.epoch))
    seen = batches[training & ~np.isnan(batches)]
    stated = [table.numbers[name].values[0] for name in table.numbers_like(words.EPOCH_LENGTH)]
    length = hints.steps_per_epoch or table.totals.get(sheet.step or "") or next(iter(stated), 0)
    basis, why = StepBasis.RECOVERED, "as given" if hints.steps_per_epoch else "as stated"
    if not seen.max() <= length < 2**31:
        length, why = seen.max() + (seen.min() == 0), "since every batch is logged"
        if not (np.diff(seen) == 1).any():
            basis, why = StepBasis.ESTIMATED, "or a few more, since not every batch is logged"
    last = length - (seen.min() == 0 and seen.max() < length)
    # Validation may count batches of its own, and more of them.
    lengths = np.where(training | np.isnan(batches), length, max(length, np.nanmax(batches)))
    steps = (epochs - _first_epoch(epochs)) * lengths + np.where(np.isnan(batches), last, batches)
    # An evaluation that does not close its epoch belongs to the record before it.
    following = carried_forward(np.where(training, epochs, np.nan)[::-1])[::-1]
    steps[np.isnan(batches) & ~training & (following == epochs)] = np.nan
    evidence = f"{sheet.step!r} restarts with each epoch of {length:.0f} steps, {why}"
    return Steps(carried_forward(steps), basis, evidence)
