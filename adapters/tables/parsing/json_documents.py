"""Finds the tables in a JSON document, however it is laid out."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tlsync.adapters.bulk.objects import packed
from tlsync.adapters.tables import vocabulary as words
from tlsync.adapters.tables.parsing.builder import Builder, check_width, distinct
from tlsync.adapters.tables.parsing.json_records import (
    MAX_NESTING,
    add_records,
    add_values,
    by_key,
    too_deep,
)
from tlsync.adapters.tables.table import Table
from tlsync.names import SPLITS, split_of

Path = tuple[str, ...]
_NUMBERED_KEY = re.compile(r"(?i)(?:(epoch|step|iter|iteration|round|episode)[ _-]?)?(\d{1,15})")
_PAIRS = {2: ("step", "value"), 3: ("wall_time", "step", "value")}


class Found(NamedTuple):
    # The keys that lead to it.
    path: Path
    table: Table


def tables_in(value: Any, path: Path = ()) -> Iterator[Found]:
    if len(path) > MAX_NESTING:
        raise too_deep()
    if isinstance(value, list) and value:
        yield from _in_list(value, path)
    elif isinstance(value, dict) and value and "_type" not in value:  # not W&B's media
        yield from _in_object(value, path)


def _in_list(items: list[Any], path: Path) -> Iterator[Found]:
    first = items[0]
    if isinstance(first, dict):
        if any(map(words.is_counter, _single_values(first))) or not _holds_history(first):
            yield Found(path, _of_records([item for item in items if isinstance(item, dict)]))
        else:
            for number, item in enumerate(items, 1):
                yield from tables_in(item, (*path, _own_name(item) or str(number)))
    elif not path and _is_series(items):
        yield Found(path, _of_lists({"value": items}))
    elif _is_header(first) and (table := _of_rows(distinct(first), items[1:])):
        yield Found(path, table)
    elif _is_series(first) and (table := _of_rows(_PAIRS.get(len(first), ()), items)):
        steps = table.dense("step")
        if (np.diff(steps) >= 0).mean() > 0.9 and (steps == np.floor(steps)).all():
            yield Found(path, table)


def _in_object(members: dict[str, Any], path: Path) -> Iterator[Found]:
    if isinstance(members.get("columns"), list) and isinstance(members.get("data"), list):
        if table := _of_rows(distinct(map(str, members["columns"])), members["data"]):
            yield Found(path, table)
        return
    if (counter := _numbered(members, path)) and not _holds_history(next(iter(members.values()))):
        rows = [
            {counter: _number_in(key)} | (value if isinstance(value, dict) else {"value": value})
            for key, value in members.items()
        ]
        yield Found(path, _of_records(rows))
        return
    lists = _lists_in(members, path)
    yield from (Found(path, _of_lists(alike)) for alike in _by_length(lists))
    for key, value in members.items():
        if key not in lists and not _is_config(key) and not _is_by_split(key, value):
            yield from tables_in(value, (*path, key))


def _lists_in(members: dict[str, Any], path: Path) -> dict[str, list[Any]]:
    """Its columns, also those spelled `{"0": 0.9, "1": 0.7}` or `{"train": [], "val": []}`."""
    lists: dict[str, list[Any]] = {}
    index: list[str] | None = None
    for key, value in members.items():
        if _is_series(value):
            lists[key] = value
        elif _is_by_split(key, value):
            lists |= {f"{key}/{inner}": cells for inner, cells in value.items()}
        elif _is_indexed_series(value) and index in (None, list(value)):
            lists[key], index = list(value.values()), list(value)
    if index and not any(map(words.is_counter, lists)):
        lists[_numbered(dict.fromkeys(index), path) or ""] = list(map(_number_in, index))
    check_width(len(lists))
    return lists


def _is_indexed_series(value: Any) -> bool:
    return isinstance(value, dict) and bool(_numbered(value, ())) and _is_series([*value.values()])


def _is_by_split(key: str, value: Any) -> bool:
    """Whether it is `"train": {"loss": [...]}` or `"loss": {"train": [...]}`."""
    if not isinstance(value, dict) or not value or not all(map(_is_series, value.values())):
        return False
    if any(words.is_counter(inner) or words.VALUE.match(inner) for inner in value):
        return False
    return key.lower() in SPLITS or (words.is_metric(key) and all(map(split_of, value)))


def _by_length(lists: dict[str, list[Any]]) -> list[dict[str, list[Any]]]:
    """Lists of one length are a table. One that is an item short was still being written."""
    tables: dict[int, dict[str, list[Any]]] = defaultdict(dict)
    for name, cells in lists.items():
        tables[len(cells)][name] = cells
    for length in sorted(tables):
        if length + 1 in tables and not any(map(words.is_counter, tables[length])):
            tables[length + 1] |= tables.pop(length)
    return list(tables.values())


def _is_series(value: Any) -> bool:
    """A list of single values, each perhaps in a list of its own."""
    if not isinstance(value, list) or not value:
        return False
    first = value[0]
    return not isinstance(first, dict) and not (isinstance(first, list) and len(first) != 1)


def _is_header(value: Any) -> bool:
    is_names = isinstance(value, list) and all(isinstance(name, str) for name in value)
    return is_names and any(map(words.is_counter, value))


def _is_config(key: str) -> bool:
    return bool(words.CONFIG_GROUP.match(f"{key}/"))


def _single_values(record: dict[str, Any]) -> list[str]:
    return [
        key
        for key, value in record.items()
        if not isinstance(value, list | dict) and not key.endswith("s")
    ]


def _holds_history(value: Any, depth: int = 3) -> bool:
    """Whether an object is a whole training rather than one record of it."""
    if not isinstance(value, dict) or not depth:
        return False
    return any(
        (isinstance(inner, list) and len(inner) > 1 and _names_history(key))
        or _holds_history(inner, depth - 1)
        for key, inner in value.items()
    )


def _names_history(key: str) -> bool:
    return words.speaks_of_training(key) or bool(words.CONTAINER.match(key) or key == "epochs")


def _own_name(item: Any) -> str | None:
    members = item.items() if isinstance(item, dict) else ()
    names = (text for key, text in members if words.is_label(key) and isinstance(text, str))
    return next(names, None)


def _numbered(members: dict[str, Any], path: Path) -> str | None:
    """What the keys count, if they are all like `3` or `epoch_3`."""
    first = _NUMBERED_KEY.fullmatch(next(iter(members), ""))
    if not first or not all(map(_NUMBERED_KEY.fullmatch, members)):
        return None
    return first[1] or (path[-1] if path and words.is_counter(path[-1]) else "index")


def _number_in(key: str) -> int:
    return int(re.sub(r"\D", "", key))


def _of_records(records: list[dict[str, Any]]) -> Table:
    builder = Builder()
    add_records(builder, by_key(records))
    return builder.table()


def _of_lists(lists: dict[str, list[Any]]) -> Table:
    builder = Builder()
    for name, cells in lists.items():
        add_values(builder, name, np.arange(len(cells)), packed(cells))
    builder.advance(max(map(len, lists.values())))
    return builder.table()


def _of_rows(names: Sequence[str], rows: list[Any]) -> Table | None:
    whole = [row for row in rows if isinstance(row, list) and len(row) == len(names)]
    if not names or len(whole) < max(2, len(rows) - 1):
        return None
    return _of_lists({name: [row[at] for row in whole] for at, name in enumerate(names)})
