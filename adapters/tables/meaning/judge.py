"""Tells a training log from a data set, predictions, trials or final results."""

import re
from collections.abc import Collection

import numpy as np

from tlsync.adapters.tables import vocabulary as words
from tlsync.adapters.tables.dialects import GENERAL, dialect_of
from tlsync.adapters.tables.meaning.sheet import Sheet
from tlsync.adapters.tables.table import Table, without_gaps
from tlsync.errors import NotALog
from tlsync.model import Floats, Ints
from tlsync.names import split_of

NO_COUNTER = "a table with neither a step or epoch column nor a loss"
NO_METRIC = "a table with no metric of a training"
RESULTS = "a table of results or trials, not of one training's progress"
_CHECKPOINT = re.compile("checkpoint|ckpt|epoch|step|iter", re.IGNORECASE)


def check_header(names: Collection[str]) -> None:
    """Raises `NotALog` if the names alone rule a log out."""
    hopeful = (
        words.is_counter(name) or words.speaks_of_training(name) or words.VALUE.match(name.lower())
        for name in names
    )
    if not any(hopeful) and dialect_of(names) is GENERAL:
        raise NotALog(NO_COUNTER)


def check_runs(runs: list[Sheet]) -> None:
    """One convincing run vouches for the others of its table, which may have just begun."""
    refusal = NotALog(NO_METRIC)
    for run in runs:
        try:
            return _check_run(run)
        except NotALog as reason:
            refusal = reason
    raise refusal


def _check_run(sheet: Sheet) -> None:
    """Raises `NotALog` unless the rows follow one training."""
    table, metrics, rows = sheet.table, sheet.metrics, sheet.lead_cells.rows
    from_a_framework = sheet.dialect is not GENERAL
    sure = from_a_framework or any(map(words.speaks_of_training, metrics))
    if sheet.counters:
        likely = any(words.is_metric(name) or split_of(name) for name in metrics)
        keys = map(words.key_of, sheet.counters)
        if not (sure or likely or any(map(words.TRAINING_COUNTER.match, keys))):
            raise NotALog(NO_METRIC)
        _check_progress(sheet, sure=sure)
        _check_one_model(table, rows)
        if "action" in table.names and not (sheet.epoch or table.numbers_like(words.LOSS)):
            raise NotALog("an agent's trajectory, not its training")
    elif not sure:
        raise NotALog(NO_COUNTER)
    elif len(rows) < 2 or words.NOT_OVER_TIME.match(words.key_of(sheet.lead)):
        raise NotALog(RESULTS)
    elif not from_a_framework:
        _check_only_metrics(sheet)
    settings = table.numbers_like(words.SETTING) + table.numbers_like(words.RATE)[:1]
    if sum(_wanders(table.numbers[name].values) for name in settings) >= 2:
        raise NotALog(RESULTS)


def _check_only_metrics(sheet: Sheet) -> None:
    """With no counter, nothing else may tell the rows apart."""
    table, metrics = sheet.table, sheet.metrics
    familiar = sum(words.is_metric(name) or bool(split_of(name)) for name in metrics)
    if 2 * familiar < len(metrics) or _describes_samples(table):
        raise NotALog("a table of samples or predictions, with no step or epoch column")
    if any(map(table.varies, sheet.labels)):
        raise NotALog(RESULTS)


def _check_progress(sheet: Sheet, *, sure: bool) -> None:
    table, progress = sheet.table, without_gaps(sheet.lead_progress)
    if len(progress) < 2 and not (sure and _has_just_begun(sheet, progress)):
        raise NotALog("a single record, not a training's progress")
    before, after = progress[:-1], progress[1:]
    rises, falls = np.count_nonzero(after > before), np.count_nonzero(after < before)
    if len(after) - rises - falls > rises and (not sure or _describes_samples(table)):
        raise NotALog("a table of samples or predictions, with many rows a step")
    # Several short trainings fall back often too, but always to the same step.
    restarts = np.count_nonzero((after < before) & (after == progress[:1]))
    if 3 * (falls - restarts) > rises or falls > rises:
        # So do two writers of one file, but they keep reaching new steps.
        records = np.count_nonzero(after > np.maximum.accumulate(before))
        if records < max(8, len(after) / 8):
            raise NotALog(RESULTS)


def _has_just_begun(sheet: Sheet, progress: Floats) -> bool:
    """Whether a lone record is a log's first, rather than a final result."""
    table = sheet.table
    if table.numbers_like(words.TOTAL_STEPS):
        return True
    training = table.numbers_like(words.LOSS, words.RATE)
    only_training = not sheet.labels and all(
        name in training and split_of(name) in (None, "train") for name in sheet.metrics
    )
    is_first = progress.size and (progress[0] <= 1 or table.length > 1)
    return bool(is_first or (sheet.step and only_training))


def _check_one_model(table: Table, rows: Ints) -> None:
    for name in table.texts_like(words.RUN, words.VARIANT):
        models = len(np.unique(table.codes(name)[rows]))
        if 2 * models > len(rows) + 1 and not _CHECKPOINT.search(table.texts[name].first):
            raise NotALog(RESULTS)


def _describes_samples(table: Table) -> bool:
    names = table.numbers_like(words.SAMPLE) + table.texts_like(words.SAMPLE)
    return any(table.varies(name) and not words.is_metric(name) for name in names)


def _wanders(values: Floats) -> bool:
    """Whether a setting goes up and down from row to row, as in a search."""
    signs = np.sign(np.diff(values))
    signs = signs[signs != 0]
    return 5 * int(np.count_nonzero(signs[1:] != signs[:-1])) >= len(values)
