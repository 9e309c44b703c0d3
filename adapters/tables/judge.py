"""Tells a training log from a data set, predictions, trials or final results."""

from collections.abc import Collection

import numpy as np

from tlsync.adapters.tables import vocabulary as words
from tlsync.adapters.tables.counters import Counters
from tlsync.adapters.tables.dialects import GENERAL, dialect_of
from tlsync.adapters.tables.kinds import kind_column
from tlsync.adapters.tables.table import Table, grouped
from tlsync.errors import NotALog
from tlsync.model import Floats, Ints
from tlsync.names import split_of

NO_COUNTER = "a table with neither a step or epoch column nor a loss"
NO_METRIC = "a table with no metric of a training"
RESULTS = "a table of results or trials, not of one training's progress"


def check_header(names: Collection[str]) -> None:
    """Raises `NotALog` if the names alone rule a log out."""
    hopeful = (
        words.is_counter(name) or words.speaks_of_training(name) or words.VALUE.match(name.lower())
        for name in names
    )
    if not any(hopeful) and dialect_of(names) is GENERAL:
        raise NotALog(NO_COUNTER)


def check_run(table: Table, counters: Counters, metrics: list[str], lead: str) -> None:
    """Raises `NotALog` unless the rows follow one training."""
    if counters.names:
        _check_counted(table, counters, metrics, lead)
    else:
        _check_uncounted(table, metrics, lead)
    settings = table.numbers_like(words.SETTING) + table.numbers_like(words.RATE)[:1]
    if sum(_wanders(table.numbers[name].values) for name in settings) >= 2:
        raise NotALog(RESULTS)


def _check_uncounted(table: Table, metrics: list[str], lead: str) -> None:
    if not any(map(words.speaks_of_training, metrics)):
        raise NotALog(NO_COUNTER)
    known = sum(words.is_metric(name) or bool(split_of(name)) for name in metrics)
    if 2 * known < len(metrics) or table.numbers_like(words.SAMPLE):
        raise NotALog("a table of samples or predictions, with no step or epoch column")
    times = table.texts_like(words.CLOCK)
    labels = [
        *(table.texts[name] for name in table.texts if name not in (kind_column(table), *times)),
        *(table.numbers[name] for name in table.numbers_like(words.RUN, words.VARIANT)),
        *(table.numbers[name] for name in table.numbers_like(words.SETTING)),
    ]
    if len(_lead_rows(table, lead)) < 2 or not all(column.is_constant for column in labels):
        raise NotALog(RESULTS)


def _check_counted(table: Table, counters: Counters, metrics: list[str], lead: str) -> None:
    keys = [words.key_of(name) for name in counters.names]
    sure = any(map(words.speaks_of_training, metrics))
    likely = any(words.is_metric(name) or split_of(name) for name in metrics)
    if not (likely or any(map(words.TRAINING_COUNTER.match, keys))):
        raise NotALog(NO_METRIC)
    rows = _lead_rows(table, lead)
    progress = counters.progress(table)[rows]
    progress = progress[~np.isnan(progress)]
    if len(progress) < 2:
        just_begun = len(progress) == 1 and (progress[0] <= 1 or table.length > 1)
        if not (sure and (just_begun or table.numbers_like(words.TOTAL_STEPS))):
            raise NotALog("a single record, not a training's progress")
        return
    changes = np.diff(progress)
    rises, falls = np.count_nonzero(changes > 0), np.count_nonzero(changes < 0)
    stays = len(changes) - rises - falls
    samples = table.numbers_like(words.SAMPLE) + table.texts_like(words.SAMPLE)
    varied = any(not (table.texts.get(name) or table.numbers[name]).is_constant for name in samples)
    if stays > rises and (varied or not sure):
        raise NotALog("a table of samples or predictions, with many rows a step")
    # Several short trainings fall back often too, but always to the same step.
    restarts = np.count_nonzero((changes < 0) & (progress[1:] == progress.min()))
    if 3 * (falls - restarts) > rises or falls > rises:
        raise NotALog(RESULTS)
    for name in table.texts_like(words.RUN, words.VARIANT):
        codes = table.codes(name)[rows]
        if 2 * len(np.unique(codes)) > len(codes) + 1 and not _names_checkpoints(table, name):
            raise NotALog(RESULTS)


def _lead_rows(table: Table, lead: str) -> Ints:
    """The rows with the leading metric, of their commonest kind."""
    rows = table.numbers[lead].rows
    if (kinds := kind_column(table)) is None:
        return rows
    return rows[max((at for _, at in grouped(table.codes(kinds)[rows])), key=len)]


def _names_checkpoints(table: Table, name: str) -> bool:
    spellings = table.texts[name].spellings[:2]
    return all(
        any(mark in text.lower() for mark in ("checkpoint", "ckpt", "epoch", "step", "iter"))
        for text in spellings
    )


def _wanders(values: Floats) -> bool:
    """Whether a setting goes up and down from row to row, as in a search."""
    signs = np.sign(np.diff(values))
    signs = signs[signs != 0]
    return 5 * np.count_nonzero(signs[1:] != signs[:-1]) >= len(values)
