"""A JSON document's runs: its tables, interpreted and put together."""

from collections import defaultdict
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from tlsync.adapters.tables import vocabulary as words
from tlsync.adapters.tables.dialects import TRACKER, with_catboost_names
from tlsync.adapters.tables.meaning.filenames import fragments_in
from tlsync.adapters.tables.meaning.interpret import fragments_of
from tlsync.adapters.tables.parsing.json_documents import Found, Path, tables_in
from tlsync.adapters.tables.table import Table
from tlsync.errors import NotALog
from tlsync.files.file import File
from tlsync.fragment import EPOCH, Column, Fragment
from tlsync.model import Param, StepBasis
from tlsync.names import split_of
from tlsync.params import flatten
from tlsync.reader import Hints

MAX_TABLES = 100_000
_MOST_PARAMS = 500


def runs_in(document: Any, file: File, hints: Hints) -> list[Fragment]:
    runs: dict[str, list[Fragment]] = defaultdict(list)
    refusal = NotALog("a JSON document with no history of a training")
    beginnings: list[Found] = []
    for count, found in enumerate(tables_in(with_catboost_names(document))):
        if count == MAX_TABLES:
            raise NotALog(f"more than the limit of {MAX_TABLES:,} lists", notable=bool(runs))
        if _label(found.path) and _is_one_point(found.table):
            beginnings.append(found)
            continue
        try:
            label, fragments = _interpret(found, file, hints)
        except NotALog as reason:
            refusal = reason if not found.path and isinstance(document, list) else refusal
            beginnings += [found] * _is_one_point(found.table)
            continue
        for fragment in fragments:
            runs["/".join(filter(None, [*label, fragment.label]))].append(fragment)
    if not runs:
        raise refusal
    for path, table in beginnings:
        if pieces := runs.get("/".join(_label(path))):
            with suppress(NotALog):
                pieces += fragments_of(table, hints, split=_split(path), vouched=True)
    fragments = [_joined(pieces) for pieces in runs.values()]
    settings = _settings(document)
    for name, fragment in zip(runs, fragments, strict=True):
        fragment.label = name if name and len(runs) > 1 else None
        fragment.params = settings | fragment.params
    return fragments


def _interpret(found: Found, file: File, hints: Hints) -> tuple[list[str], list[Fragment]]:
    """The keys above a table name its metric, its split or its run."""
    path, table = found
    if not path:
        return [], fragments_in(file, table, hints)
    values = table.numbers_like(words.VALUE)
    if values and not table.texts_like(words.METRIC):
        is_sacred = "timestamps" in table.texts and "steps" in table.numbers
        depth = 2 if len(path) > 1 and not words.is_metric(path[-1]) else 1
        table = table.renamed(values[0], "/".join(path[-depth:]))
        path = path[:-depth]
        if is_sacred:
            return list(path), fragments_of(table, hints, dialect=TRACKER, vouched=True)
    return _label(path), fragments_of(table, hints, split=_split(path))


def _is_one_point(table: Table) -> bool:
    """Too little to be a run, but beside one it is the first evaluation."""
    counted = any(map(words.is_counter, table.numbers))
    return table.length == 1 and counted and any(map(words.speaks_of_training, table.numbers))


def _label(path: Path) -> list[str]:
    return [key for key in path if not _describes_contents(key)]


def _split(path: Path) -> str | None:
    return next(filter(None, map(split_of, reversed(path))), None)


def _describes_contents(key: str) -> bool:
    """`val_history` and `epochs` do, but `resnet` and `fold_2` name a run."""
    tests = (split_of, words.CONTAINER.match, words.is_counter, words.is_metric)
    parts = set(words.key_of(key).split("_")) - {"per", "by", "all", "curve", "curves"}
    return all(any(test(part) for test in tests) for part in parts)


def _joined(pieces: list[Fragment]) -> Fragment:
    """One fragment of the tables of one run."""
    if len(pieces) == 1:
        return pieces[0]
    main = max(pieces, key=lambda piece: max(map(len, piece.columns)))
    epochs = next((column for column in main.columns if column.name == EPOCH), None)
    names = {column.name for column in main.columns}
    for piece in pieces:
        if piece is main:
            continue
        if (
            epochs
            and piece.step_basis is StepBasis.EPOCH
            and main.step_basis is not StepBasis.EPOCH
        ):
            _move_to_epoch_ends(piece.columns, epochs)
        else:
            main.step_basis = max(main.step_basis, piece.step_basis, key=list(StepBasis).index)
        for column in piece.columns:
            if column.name != EPOCH or EPOCH not in names:
                column.times = column.times if piece.time_basis is main.time_basis else None
                main.columns.append(column)
                names.add(column.name)
        main.params |= piece.params
    for column in main.columns:
        column.lines = None  # rows of different tables are in no order
    return main


def _move_to_epoch_ends(columns: list[Column], epochs: Column) -> None:
    reached = np.maximum.accumulate(epochs.values)
    for column in columns:
        last = np.searchsorted(reached, column.steps, "right") - 1
        column.steps = epochs.steps[np.maximum(last, 0)]


def _settings(document: Any) -> dict[str, Param]:
    """The single values beside the history, and its config."""
    if not isinstance(document, dict):
        return {}
    settings: dict[str, Param] = {}
    for key, value in islice(document.items(), _MOST_PARAMS):
        if isinstance(value, dict) and words.CONFIG_GROUP.match(f"{key}/"):
            settings |= flatten(value)
        elif isinstance(value, Param) and not key.isdigit():
            settings[key] = value
    return settings
