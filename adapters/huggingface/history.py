"""A Trainer state's history and fields."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import numpy as np

from tlsync.adapters.bulk.growing import check_metrics
from tlsync.adapters.bulk.objects import KnownKeys, columns_of
from tlsync.adapters.huggingface import state
from tlsync.adapters.huggingface.phrases import holds
from tlsync.adapters.huggingface.records import Collector, Entry, Records, are_steps
from tlsync.errors import NotALog, ReadError
from tlsync.files.file import File
from tlsync.files.pasted import without_frame
from tlsync.files.text import MAX_LINE_BYTES, to_utf8
from tlsync.fragment import Fragment
from tlsync.model import Ints, Status, TimeBasis
from tlsync.params import flatten

BATCH_BYTES = 256 * 1024
PARAMS = (
    *("max_steps", "num_train_epochs", "train_batch_size"),
    *("logging_steps", "eval_steps", "save_steps", "trial_params"),
)
TAGS = ("best_metric", "best_model_checkpoint", "best_global_step", "trial_name")

_HISTORY = re.compile(state.HISTORY)
_FIELD = re.compile(rf'"({"|".join(PARAMS + TAGS)}|global_step|should_training_stop)"\s*:\s*')
# Python writes these though JSON has none. As strings, they still convert to floats.
_NOT_FINITE = (b"NaN", b"-Infinity", b"Infinity")
_ENTRIES = msgspec.json.Decoder(list[Entry])


class History(NamedTuple):
    records: Records
    # Just past the last whole record.
    end: int
    closed: bool


def read_state(file: File) -> Iterator[Fragment]:
    text = without_frame(file.text())
    opening = _HISTORY.search(text)
    start = opening.end() if opening else len(text)
    records, end, closed = _history(text, start)
    if closed and _HISTORY.search(text, end):
        return  # several states in one file, or a log that prints them: not one training's state
    steps = records.values("step")
    records = records.take(np.flatnonzero(are_steps(steps)))
    if not records.by_key.keys() - {"step"}:
        if not closed and not file.live:
            raise ReadError("cut off or damaged before its first record; use a checkpoint's copy")
        raise NotALog("a Trainer state in which nothing was logged yet")
    fields = _fields(text[max(0, start - BATCH_BYTES) : start] + text[end : end + BATCH_BYTES])
    fragment = _fragment(records, fields)
    if not closed:
        fragment.notes.append(f"cut off or damaged; the {records.size:,} whole records were read")
    _claim_earlier_copies(file, text, start, end)
    yield fragment


def _history(text: bytes, start: int) -> History:
    collector = _Entries()
    size = BATCH_BYTES
    while True:
        window = text[start : start + size]
        # If all up to the last brace is whole entries, as it mostly is, their ends are not needed.
        last = window.rfind(b"}") + 1
        if last and collector.collect(window[:last]):
            start += last
            continue
        ends, closed = _entry_ends(window)
        whole = _collect_undamaged(window, ends, collector)
        at_the_end = start + size >= len(text)
        start += int(ends[whole - 1]) if whole else 0
        if closed or at_the_end or whole < len(ends) or size > MAX_LINE_BYTES:
            return History(collector.finish(), start, closed and whole == len(ends))
        size = BATCH_BYTES if whole else size * 2


def _entry_ends(window: bytes) -> tuple[Ints, bool]:
    """Where each entry of a JSON list ends, and whether the list does."""
    if b"\\" in window:
        window = window.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    characters = np.frombuffer(window, np.uint8)
    curly = characters | 0x20  # turns square brackets into braces
    brackets = np.flatnonzero((curly == ord("{")) | (curly == ord("}")))
    quotes_before = np.searchsorted(np.flatnonzero(characters == ord('"')), brackets)
    brackets = brackets[quotes_before % 2 == 0]
    depth = np.cumsum(np.where(curly[brackets] == ord("{"), 1, -1))
    inside = np.minimum.accumulate(depth) >= 0
    return brackets[inside & (depth == 0)] + 1, not inside.all()


def _collect_undamaged(window: bytes, ends: Ints, collector: _Entries) -> int:
    """Collect the entries up to the first damaged one, and count them."""
    done, batch = 0, len(ends)
    while batch and done < len(ends):
        upto = min(done + batch, len(ends))
        if collector.collect(window[ends[done - 1] if done else 0 : ends[upto - 1]]):
            done = upto
        else:
            batch //= 2
    return done


class _Entries(Collector):
    def __init__(self) -> None:
        super().__init__()
        self._known = KnownKeys()

    def collect(self, entries: bytes) -> bool:
        """All of them, or none if they are not valid."""
        for word in _NOT_FINITE:
            if holds(entries, word):
                entries = re.sub(word + rb"(?=\s*[,\]}])", b'"%b"' % word, entries)
        listed = b"[%b]" % entries.lstrip(b", \t\n")
        columns = self._known.columns_in(listed, as_lines=False)
        if columns is None:
            try:
                columns = columns_of(_ENTRIES.decode(listed), check_metrics)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                return False
            self._known.note(columns)
        self.add_columns(columns)
        return True


def _fields(around_history: bytes) -> dict[str, Any]:
    """Field by field, since page text may surround the state and its end may be missing."""
    text = around_history.decode(errors="replace")
    fields: dict[str, Any] = {}
    for match in _FIELD.finditer(text):
        if match[1] not in fields:
            fields[match[1]] = None
            with suppress(ValueError, RecursionError):
                value, end = json.JSONDecoder().raw_decode(text, match.end())
                fields[match[1]] = value if end < len(text) else None
    return fields


def _fragment(records: Records, fields: dict[str, Any]) -> Fragment:
    steps = records.values("step").astype(np.int64)
    # `evaluate(metric_key_prefix="train")` logs a runtime too, but no total of operations.
    summaries = np.flatnonzero(records.having("total_flos") & records.having("train_runtime"))
    last_loss = np.flatnonzero(records.having("loss")).max(initial=-1)
    summary = next((row for row in summaries if row > last_loss), records.size)
    finished = summary < records.size
    runtime = records.values("train_runtime")[summary] if finished else np.nan
    times = steps * (runtime / max(steps[summary], 1)) if 0 < runtime < np.inf else None
    return Fragment(
        records.columns(steps, times, np.arange(records.size) >= summary, without=["step"]),
        evidence="every record of the state names its step",
        time_basis=TimeBasis.FILE_DATE if times is None else TimeBasis.ELAPSED,
        status=Status.FINISHED if finished else _status(fields),
        params=flatten({key: fields.get(key) for key in PARAMS}),
        tags={key: str(fields[key]) for key in TAGS if fields.get(key) is not None},
    )


def _status(fields: dict[str, Any]) -> Status | None:
    reached, total = fields.get("global_step"), fields.get("max_steps")
    if not (isinstance(reached, int) and isinstance(total, int)):
        return None
    stopped = reached >= total or fields.get("should_training_stop")
    return Status.FINISHED if stopped else Status.KILLED


def _claim_earlier_copies(file: File, text: bytes, start: int, end: int) -> None:
    """A checkpoint whose history begins this one, byte for byte, need not be parsed."""
    for other in file.folder:
        if other.uri == file.uri or other.name != file.name or other.size > file.size:
            continue
        with suppress(OSError), other.open() as stream:
            copy = to_utf8(stream.read(len(text) * 2), "utf_8")
            opening, closing = _HISTORY.search(copy), copy.rfind(b"\n  ]")
            if not opening or closing < opening.end():
                continue
            if text.startswith(memoryview(copy)[opening.end() : closing], start, end):
                file.claim(other)
