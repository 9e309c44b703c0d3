"""What a file's name adds to a table that does not say it: the metric, the split or the run."""

import posixpath
import re
from dataclasses import replace

from tlsync.adapters.tables import vocabulary as words
from tlsync.adapters.tables.dialects import TRACKER
from tlsync.adapters.tables.meaning.interpret import fragments_of
from tlsync.adapters.tables.table import Table
from tlsync.files.file import File
from tlsync.fragment import Fragment
from tlsync.names import SPLITS
from tlsync.reader import Hints

_TENSORBOARD_EXPORT = re.compile(r"run[-_](.*?)[-_,]tag[-_](.+?)(?: ?\(\d+\))?")
_KERAS_FOLDER = re.compile(r"(?:(.*)_)?(train|validation)")
_SPLIT_WORDS = {**SPLITS, "learn": "train"}
_SPLIT_WORD = re.compile(rf"(?<![a-z])(?:{'|'.join(_SPLIT_WORDS)})(?![a-z])")


def fragments_in(file: File, table: Table, hints: Hints) -> list[Fragment]:
    stem = posixpath.splitext(file.name)[0]
    values = table.numbers_like(words.VALUE)
    if values and not table.texts and len(table.numbers) <= 4:
        if "wall_time" in map(words.key_of, table.numbers):
            return _tensorboard_export(stem, table, values[0], hints)
        if words.is_result(stem):
            fragments = fragments_of(table.renamed(values[0], stem), hints)
            return [replace(fragment, family="a file a metric") for fragment in fragments]
        if set(map(words.key_of, table.numbers)) == {"step", "value"}:
            return fragments_of(table, hints, vouched=True)
    split, family = _split_and_family(file)
    return [replace(each, family=family) for each in fragments_of(table, hints, split=split)]


def _tensorboard_export(stem: str, table: Table, value: str, hints: Hints) -> list[Fragment]:
    run: str | None = None
    if found := _TENSORBOARD_EXPORT.fullmatch(stem):
        run, metric = found.groups()
        if keras := _KERAS_FOLDER.fullmatch(found[1]):
            run, metric = keras[1], f"{keras[2]}/{metric}"
        family = f"tensorboard {run}"
    elif words.is_metric(stem):
        metric, family = stem, "tensorboard"
    else:  # Newer versions name the file after the run alone.
        metric, family = "value", f"tensorboard {stem}"
    fragments = fragments_of(table.renamed(value, metric), hints, dialect=TRACKER, vouched=True)
    title = run if run and run.strip(".") else None
    return [replace(fragment, family=family, title=title) for fragment in fragments]


def _split_and_family(file: File) -> tuple[str | None, str | None]:
    """`train_log.csv` and `val_log.csv` are one run. `test.csv` alone may be anything."""
    name = file.name.lower()
    found = _SPLIT_WORD.search(name)
    if not found:
        return None, None
    split, family = _SPLIT_WORDS[found[0]], _SPLIT_WORD.sub("*", name)
    relatives = (_SPLIT_WORD.sub("*", other.name.lower()) == family for other in file.folder)
    is_sure = split == "train" or found[0].startswith(("val", "eval")) or sum(relatives) > 1
    return (split, family) if is_sure else (None, None)
