"""One run's table as a fragment: which columns are curves, and what they are called."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from tlsync.adapters.bulk.grouping import grouped
from tlsync.adapters.huggingface.names import trainer_name
from tlsync.adapters.tables import vocabulary as words
from tlsync.adapters.tables.dialects import Dialect
from tlsync.adapters.tables.meaning.clock import clock_of
from tlsync.adapters.tables.meaning.kinds import TRAINER_SUMMARY, UNCOUNTED, Kind, Kinds, kinds_of
from tlsync.adapters.tables.meaning.sheet import Sheet
from tlsync.adapters.tables.meaning.steps import shares_steps, status_of, steps_of, unplaced_rows
from tlsync.adapters.tables.table import Numbers, Table, carried_forward
from tlsync.fragment import EPOCH, Column, Fragment
from tlsync.model import Floats, Ints, Mask, Param, Status, StepBasis
from tlsync.names import canonical, split_of
from tlsync.reader import Hints

_LONGEST_PARAM = 250


@dataclass(frozen=True)
class Curve:
    name: str
    original: str
    cells: Numbers
    closing: bool


def fragment_of(sheet: Sheet, hints: Hints, split: str | None) -> Fragment:
    """`split` is what the table as a whole is about."""
    table, dialect, metrics = sheet.table, sheet.dialect, sheet.metrics
    kinds = kinds_of(sheet)
    curves = {name: list(_curves(name, sheet, kinds, split)) for name in metrics}
    training = _training_rows(table, curves)
    steps = steps_of(sheet, training, hints)
    clock = clock_of(table, steps.of_row)
    axes = _Axes(steps.of_row, clock.of_row)
    basis, evidence = dialect.derived or (steps.basis, steps.evidence)
    fragment = Fragment(step_basis=basis, evidence=evidence, time_basis=clock.basis)
    fragment.status = status_of(sheet)
    fragment.notes = [*clock.notes]
    if steps.basis is StepBasis.LOGGED and shares_steps(sheet, table.dense(sheet.step)):
        fragment.notes.append(f"several values of {sheet.lead} share a step; the last is kept")
    if lost := unplaced_rows(sheet, steps.of_row):
        fragment.notes.append(f"rows left out because they have values but no step: {lost:,}")
    if (kinds.of_row == kinds.kinds.index(TRAINER_SUMMARY)).any():
        fragment.status = Status.FINISHED

    drawn = {*sheet.counters, *clock.columns, sheet.kind_column}
    for name in metrics:
        is_summary = all(curve.closing for curve in curves[name])
        if name not in drawn and (dialect.tracked or is_summary or not _is_setting(table, name)):
            columns = [column for curve in curves[name] if (column := axes.column(curve))]
            fragment.columns += columns
            drawn.update([name] if columns else [])
    if steps.basis is StepBasis.ORDINAL:
        _count_apart(fragment.columns)
    if fragment.columns and sheet.epoch is not None:
        fragment.columns += _epoch_curve(table, sheet.epoch, _in_step(steps.of_row, training), axes)
    fragment.params = _constants(table.without(*filter(None, drawn)))
    return fragment


def _curves(name: str, sheet: Sheet, kinds: Kinds, split: str | None) -> Iterator[Curve]:
    """A curve for each kind of row that fills the column."""
    table, dialect = sheet.table, sheet.dialect
    cells = table.numbers[name]
    codes = kinds.of_row if len(cells.rows) == table.length else kinds.of_row[cells.rows]
    if (codes == codes[0]).all():
        parts = {int(codes[0]): cells}
    else:
        parts = {code: cells[at] for code, at in grouped(codes).items()}
    # Beside `loss_avg`, `loss_val` is a meter's latest value, not a validation loss.
    is_meter = name.endswith("_val") and f"{name[:-4]}_avg" in table.numbers
    spelling = f"{name[:-4]}_value" if is_meter else name
    is_rate = words.RATE.match(words.key_of(name))
    taken: set[str] = set()
    for code, part in parts.items():
        kind = kinds.kinds[code]
        if (is_rate and taken) or (kind == UNCOUNTED and not words.is_result(name)):
            continue
        metric = _metric_name(spelling, kind, dialect, None if is_rate else kind.split or split)
        original = name if kind.split in (None, "train") or is_rate else f"{kind.split}_{name}"
        if kind.detail and not kind.closing and metric in taken:
            metric, original = f"{metric}_{kind.detail}", f"{original}_{kind.detail}"
        if not kind.closing:
            taken.add(metric)
        yield Curve(metric, original, part, kind.closing)


def _metric_name(name: str, kind: Kind, dialect: Dialect, split: str | None) -> str:
    if dialect.held_out and re.match(dialect.held_out, name):
        split = "eval"
    for pattern, replacement in dialect.renames.items():
        name = re.sub(pattern, replacement, name)
    if kind == TRAINER_SUMMARY and not dialect.tracked:
        return trainer_name(name)
    if dialect.namer:
        return dialect.namer(f"{kind.split}/{name}" if kind.split else name)
    return canonical(name, split)


def _training_rows(table: Table, curves: dict[str, list[Curve]]) -> Mask:
    """The rows of the longest curve, which is one of training if there is any."""

    def rank(curve: Curve) -> tuple[bool, bool, bool, int]:
        trains = split_of(curve.name) in (None, "train")
        return not curve.closing, words.is_result(curve.original), trains, len(curve.cells)

    training = np.zeros(table.length, bool)
    if longest := max(chain.from_iterable(curves.values()), key=rank, default=None):
        training[longest.cells.rows] = True
    return training


def _in_step(steps: Floats, training: Mask) -> Mask:
    """The training rows, and others that lie between their neighbours' steps."""
    if training.all():
        return training
    trained = np.where(training, steps, np.nan)
    before, after = carried_forward(trained), carried_forward(trained[::-1])[::-1]
    in_step: Mask = training | ~((steps < before) | (steps > after))
    return in_step


class _Axes:
    """Steps and times for a curve's rows, shared among the curves with the same rows."""

    def __init__(self, steps: Floats, times: Floats | None) -> None:
        self._placed = ~np.isnan(steps)
        self._all_placed = self._placed.all()
        self._steps = steps.astype(np.int64)
        self._times = times
        self._shared: dict[tuple[int, int, int], tuple[Ints, Ints, Floats | None]] = {}

    def column(self, curve: Curve) -> Column | None:
        cells = curve.cells if self._all_placed else curve.cells[self._placed[curve.cells.rows]]
        if not cells:
            return None
        rows, steps, times = self._at(cells.rows)
        return Column(curve.name, curve.original, steps, cells.values, times, rows, curve.closing)

    def _at(self, rows: Ints) -> tuple[Ints, Ints, Floats | None]:
        key = (len(rows), int(rows[0]), int(rows[-1]))
        known = self._shared.get(key)
        if known is None or not (known[0] is rows or np.array_equal(known[0], rows)):
            at = slice(None) if len(rows) == len(self._steps) else rows
            times = None if self._times is None else self._times[at]
            known = self._shared[key] = (rows, self._steps[at], times)
        return known


def _count_apart(columns: list[Column]) -> None:
    """A curve whose rows do not alternate with the training records is counted on its own."""
    longest = max(map(len, columns), default=0)
    for column in columns:
        shifted = len(column) == longest and column.steps[0] != columns[0].steps[0]
        if shifted or (np.diff(column.steps) == 0).any():
            column.steps = np.arange(1, len(column) + 1)


def _epoch_curve(table: Table, name: str, rows: Mask, axes: _Axes) -> list[Column]:
    """`train/epoch`, or `train/episode` and the like."""
    is_epoch = not words.EPOCHS[-1].match(words.key_of(name))
    epochs = table.numbers[name]
    kept = rows[epochs.rows] & ~np.isnan(epochs.values)
    epochs = epochs if kept.all() else epochs[kept]
    column = axes.column(Curve(EPOCH if is_epoch else canonical(name), name, epochs, closing=False))
    if column is None:
        return []
    # Assembly finds resumes in the longest column, and repeated steps must not make it this one.
    moves = column.steps[1:] != column.steps[:-1]
    return [column if moves.all() else column[np.append(moves, True)]]


def _is_setting(table: Table, name: str) -> bool:
    return not (words.is_metric(name) or split_of(name) or "/" in name or table.varies(name))


def _constants(table: Table) -> dict[str, Param]:
    params: dict[str, Param] = {}
    for name, numbers in table.numbers.items():
        value = float(numbers.values[0])
        if numbers.is_constant and not np.isnan(value):
            params[name] = int(value) if value.is_integer() and abs(value) < 2**53 else value
    for name, texts in table.texts.items():
        if texts.is_constant and len(texts.first) <= _LONGEST_PARAM:
            params[name] = texts.first.strip()
    return {
        words.CONFIG_GROUP.sub("", name, count=1).replace("/", "."): value
        for name, value in params.items()
        if not words.BOOKKEEPING.match(words.key_of(name)) and words.key_of(name)
    }
