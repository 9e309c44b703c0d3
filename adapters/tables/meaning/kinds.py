"""What kind of record each row is: `loss` on a validation row is not the training loss."""

from typing import NamedTuple

import numpy as np

from tlsync.adapters.tables import vocabulary as words
from tlsync.adapters.tables.meaning.sheet import Sheet
from tlsync.adapters.tables.table import Codes, carried_forward
from tlsync.names import SPLITS, split_of

_SAYS_NOTHING = {"step", "batch", "iter", "log", "metrics", "end", "result", "results"}


class Kind(NamedTuple):
    split: str | None = None
    # Added to a metric's name if a kind of the same split has taken the bare one.
    detail: str = ""
    closing: bool = False


PLAIN = Kind()
TRAINING = Kind("train")
PER_EPOCH = Kind(detail="epoch")
# Settings at the top, or results at the bottom.
UNCOUNTED = Kind(closing=True)
# The Trainer's last record, and what it evaluates after that.
TRAINER_SUMMARY = Kind(detail="summary", closing=True)


class Kinds(NamedTuple):
    # An index into `kinds` for each row.
    of_row: Codes
    kinds: list[Kind]


def kinds_of(sheet: Sheet) -> Kinds:
    table = sheet.table
    kinds = [PLAIN, PER_EPOCH, UNCOUNTED, TRAINER_SUMMARY]
    of_row = np.zeros(table.length, np.int32)
    if (column := sheet.kind_column) is not None:
        stated = [_kind(text) for text in table.texts[column].spellings]
        kinds = list(dict.fromkeys(kinds + stated))
        of_row = np.array([*map(kinds.index, stated), 0], np.int32)[table.codes(column)]
    plain = of_row == 0
    if sheet.step is not None:
        of_row[plain & ~table.filled(sheet.step)] = kinds.index(PER_EPOCH)
    if sheet.counters:
        of_row[plain & ~table.filled(*sheet.counters)] = kinds.index(UNCOUNTED)
    if sheet.counters and TRAINING in kinds and (plain := of_row == 0).any():
        # A row that does not name its split is a training record, unless its step has one.
        trained = sheet.progress[of_row == kinds.index(TRAINING)]
        if not np.isin(sheet.progress[plain], trained).any():
            of_row[plain] = kinds.index(TRAINING)
    if "train_runtime" in table.numbers and "train_samples_per_second" in table.numbers:
        progress = carried_forward(sheet.progress)
        summary = table.filled("train_runtime")
        ended_at = carried_forward(np.where(summary, progress, np.nan))
        of_row[summary | (progress == ended_at)] = kinds.index(TRAINER_SUMMARY)
    return Kinds(of_row, kinds)


def _kind(text: str) -> Kind:
    split = split_of(text)
    rest = [word for word in words.key_of(text).split("_") if word not in SPLITS]
    if split in (None, "train"):
        if "epoch" in rest:
            return Kind(split, "epoch")
        return Kind(split, closing=bool(words.CLOSING_WORDS.intersection(rest)))
    detail = "_".join(word for word in rest if word not in _SAYS_NOTHING)
    return Kind(split, detail, closing="final" in rest or "best" in rest)
