"""From the shapes that tables come in to one: a table a run, a column a metric, oldest first."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tlsync.adapters.bulk.grouping import grouped
from tlsync.adapters.tables import vocabulary as words
from tlsync.adapters.tables.meaning.sheet import Sheet
from tlsync.adapters.tables.parsing.builder import check_width
from tlsync.adapters.tables.table import Numbers, Table, without_gaps
from tlsync.model import Floats, Ints
from tlsync.names import unused

# W&B exports a chart with a column for each run and metric, and twins for the band around it.
_CHART_COLUMN = re.compile(r"(.+) - (.+)")
_CHART_BAND = ("__MIN", "__MAX")
_MOST_LABEL_COLUMNS = 12


def long_columns(table: Table) -> tuple[str, str] | None:
    """The columns of metric names and of values, in a table with a row a point."""
    names, values = table.texts_like(words.METRIC), table.numbers_like(words.VALUE)
    names.sort(key=lambda name: words.key_of(name) == "name")
    return (names[0], values[0]) if names and values else None


def widened(table: Table, name_column: str, value_column: str) -> Table:
    values, spellings = table.numbers[value_column], table.texts[name_column].spellings
    wide = table.without(name_column, value_column)
    codes = table.codes(name_column)
    for code, at in grouped(codes if len(values) == table.length else codes[values.rows]).items():
        if code >= 0:
            name = spellings[code]
            name = unused(name, wide.texts) if name in wide.texts else unused(name, wide.numbers)
            wide.numbers[name] = values[at]
            check_width(len(wide.numbers))
    return wide


def charted_runs(table: Table) -> dict[str, Table]:
    """The runs of a chart export, or none if the table is something else."""
    unbanded = "Step" in table.numbers and all(" - " in n or n == "Step" for n in table.numbers)
    if not (unbanded or any(name.endswith(_CHART_BAND) for name in table.numbers)):
        return {}
    shared: dict[str, Numbers] = {}
    runs: dict[str, dict[str, Numbers]] = defaultdict(dict)
    for name, column in table.numbers.items():
        if not (found := _CHART_COLUMN.fullmatch(name)):
            shared[name] = column
        elif not name.endswith(_CHART_BAND):
            runs[found[1].removeprefix("Name: ")][found[2]] = column
    return {
        run: replace(table, numbers={**shared, **_own_metrics(columns)})
        for run, columns in runs.items()
    }


def _own_metrics(columns: dict[str, Numbers]) -> dict[str, Numbers]:
    return {name: column for name, column in columns.items() if name != "_step"}


def stacked_runs(sheet: Sheet) -> list[tuple[str | None, Sheet]]:
    """A table for each run, with its label. A column tells runs apart if it is named so, or if
    it explains why the leading metric has the same step again."""
    table, kinds = sheet.table, sheet.kind_column
    rows = table.numbers[sheet.lead].rows
    progress = sheet.progress if len(rows) == table.length else sheet.progress[rows]
    # Where the steps simply go on, a new id or setting is a resumed job's.
    is_named = any(map(table.varies, table.texts_like(words.RUN_NAME)))
    if not is_named and (progress[1:] > progress[:-1]).all():
        return [(None, sheet)]
    within = np.zeros(len(rows), np.int64) if kinds is None else _labels(table, kinds)[rows]
    candidates = [
        *table.texts_like(words.RUN, words.VARIANT),
        *table.numbers_like(words.RUN, words.VARIANT),
        *table.texts,
        *table.numbers_like(words.SETTING, words.RATE),
    ]
    candidates = [name for name in dict.fromkeys(candidates) if name != kinds]
    groups = np.zeros(table.length, np.int64)
    chosen: list[str] = []
    repeats = _repeats(within, progress)
    for name in candidates[:_MOST_LABEL_COLUMNS]:
        named_so = words.RUN.match(words.key_of(name))
        if not (table.varies(name) and (repeats or named_so)):
            continue
        finer = _combined(groups, _labels(table, name))
        _, firsts = np.unique(finer[rows], return_index=True)
        if 2 * len(firsts) > len(rows) + 1 or len(firsts) == len(np.unique(groups[rows])):
            continue
        left = _repeats(_combined(finer[rows], within), progress)
        # A resume may change a setting too, but it does not begin at the first step.
        explains_all = repeats > left == 0 and len(np.unique(progress[firsts])) == 1
        if named_so or explains_all or (left < repeats and words.is_label(name)):
            groups, repeats = finer, left
            chosen.append(name)
    if not chosen:
        return [(None, sheet)]
    return [(_label(part, chosen), Sheet(part, sheet.dialect)) for part in table.parted(groups)]


def in_order(sheet: Sheet) -> Sheet:
    """Sorts a log that was saved newest first, or sorted by something else than its steps."""
    order = _order_of_training(sheet)
    return sheet if order is None else Sheet(sheet.table.reordered(order), sheet.dialect)


def _order_of_training(sheet: Sheet) -> Ints | None:
    table = sheet.table
    if not sheet.counters:
        index = table.dense(sheet.row_index)
        return np.argsort(index) if _is_shuffled(index) else None
    steps = sheet.lead_progress
    falls = np.count_nonzero(steps[1:] < steps[:-1])
    if not falls:
        return None
    outermost = without_gaps(table.dense(sheet.counters[-1]))
    if 2 * falls >= len(steps) and (outermost[1:] <= outermost[:-1]).all():
        return None if _lists_trials(sheet) else np.arange(table.length)[::-1]
    if np.isnan(sheet.progress).any() or not _is_shuffled(steps):
        return None
    strides = np.diff(np.sort(steps))
    evenly_spaced = (strides[1:] == strides.max()).all()  # 1, 10, 20, 30 is too
    # 1, 10, 100, 2, 20. After a restart the least step would not come first.
    as_text = steps.argmin() == 0 and all(f"{a:.0f}" < f"{b:.0f}" for a, b in pairwise(steps))
    # A resume falls back only now and then, and trials are ranked beside their last epoch.
    by_metric = sheet.step and 4 * falls > len(steps) and _is_ranked(sheet)
    if evenly_spaced or ((as_text or by_metric) and not _lists_trials(sheet)):
        return np.argsort(sheet.progress, kind="stable")
    return None


def _is_shuffled(counts: Floats) -> bool:
    """Out of order, but unlike after a restart, with no count twice."""
    return bool((counts[1:] < counts[:-1]).any()) and len(np.unique(counts)) == len(counts)


def _is_ranked(sheet: Sheet) -> bool:
    results = filter(words.is_result, sheet.metrics)
    changes = (np.diff(sheet.table.numbers[name].values) for name in results)
    return any(each.any() and ((each >= 0).all() or (each <= 0).all()) for each in changes)


def _lists_trials(sheet: Sheet) -> bool:
    """A leaderboard is sorted too, and its steps are where each trial stopped."""
    return any(map(sheet.table.varies, sheet.labels))


def _labels(table: Table, name: str) -> Ints:
    if name in table.texts:
        tidy = [" ".join(spelling.split()) for spelling in table.texts[name].spellings]
        label_of = {spelling: label for label, spelling in enumerate(tidy, 1)}
        return np.array([*map(label_of.get, tidy), 0])[table.codes(name)]
    return np.unique(table.dense(name), return_inverse=True)[1]


def _combined(first: Ints, second: Ints) -> Ints:
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def _repeats(groups: Ints, progress: Floats) -> int:
    """How many rows have a step that an earlier row of their group had."""
    order = np.lexsort((progress, groups))
    return int(np.count_nonzero((np.diff(groups[order]) == 0) & (np.diff(progress[order]) == 0)))


def _label(table: Table, columns: list[str]) -> str | None:
    parts = []
    for name in columns:
        if name in table.texts:
            text = table.texts[name].first.strip()
            parts.append(f"{name}-{text}" if text.isdigit() else text)
        elif name in table.numbers:
            parts.append(f"{name}-{table.numbers[name].values[0]:.15g}")
    return "_".join(parts) or None
