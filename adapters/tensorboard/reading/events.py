"""What an event file holds. Field numbers are those of event.proto and summary.proto."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from tlsync.adapters.bulk.grouping import grouped
from tlsync.adapters.tensorboard import HPARAMS_TAG
from tlsync.adapters.tensorboard.points import Collector, Points
from tlsync.adapters.tensorboard.reading import settings
from tlsync.adapters.tensorboard.reading.tensors import single_numbers
from tlsync.adapters.tensorboard.records import Records
from tlsync.adapters.tensorboard.wire import (
    FIXED32,
    FIXED64,
    VARINT,
    Fields,
    Spans,
    descend,
    spread,
)
from tlsync.model import Floats, Ints, Mask, Param

_SESSION_START = 1
_TENSOR = 8
# Summaries from before plugins are known by their field.
_OLD_KINDS = {4: "images", 5: "histograms", 6: "audio"}


@dataclass
class EventFile:
    records: Records
    scalars: dict[str, Points] = field(default_factory=dict)
    # The line and step of each SessionLog.START.
    restarts: list[tuple[int, int]] = field(default_factory=list)
    hparams: dict[str, Param] = field(default_factory=dict)
    # From the Trainer's text summaries.
    arguments: dict[str, Param] = field(default_factory=dict)
    # The plugins whose data is there and is not read: "images", "histograms".
    others: set[str] = field(default_factory=set)
    lines: int = 0


def parse(stream: BinaryIO) -> EventFile:
    parser = _Parser(EventFile(Records(stream)))
    with np.errstate(invalid="ignore"):  # widening a signalling NaN
        for events in parser.file.records:
            parser.add(events)
    parser.file.scalars = parser.collector.take()
    return parser.file


class _Parser:
    def __init__(self, file: EventFile) -> None:
        self.file, self.collector = file, Collector()
        # By the tag's hash. Only a tag's first value need name its plugin.
        self._tags: dict[int, tuple[str, str]] = {}

    def add(self, events: Spans) -> None:
        fields, count = events.fields(), len(events)
        time, step = fields.get(1, FIXED64), fields.get(2, VARINT)
        times = spread(time.numbers("<f8"), time.owners, count, np.nan)
        steps = spread(step.varints(), step.owners, count)
        self._add_restarts(fields.get(7), steps)

        summaries = fields.get(5)
        values = descend(summaries, 1)
        event_of = summaries.owners[values.owners]
        parts = values.fields()
        numbers, is_number = _numbers(parts, len(values))
        self.file.others.update(kind for number, kind in _OLD_KINDS.items() if parts.get(number))
        for tag, plugin, rows in self._by_tag(parts.get(1), values):
            if plugin in ("", "scalars"):
                rows = rows[is_number[rows]]
                at = event_of[rows]
                points = Points(steps[at], numbers[rows], times[at], at + self.file.lines)
                self.collector.add(tag, points)
            else:
                self._add_other(tag, plugin, values[rows])
        self.file.lines += count

    def _by_tag(self, tags: Spans, values: Spans) -> list[tuple[str, str, Ints]]:
        """Each tag, its plugin, and the indexes of its values."""
        rows_of = grouped(tags.hashes())
        if new := [key for key in rows_of if key not in self._tags]:
            firsts = tags[np.array([rows_of[key][0] for key in new])]
            named = descend(values[firsts.owners], 9, 1, 1)
            plugins = dict(zip(named.owners.tolist(), named.texts(), strict=True))
            for index, (key, tag) in enumerate(zip(new, firsts.texts(), strict=True)):
                self._tags[key] = tag, plugins.get(index, "")
        return [(*self._tags[key], tags.owners[rows]) for key, rows in rows_of.items()]

    def _add_restarts(self, session_logs: Spans, steps: Ints) -> None:
        status = session_logs.fields().get(1, VARINT)
        at = session_logs.owners[status.owners[status.varints() == _SESSION_START]]
        self.file.restarts += zip((at + self.file.lines).tolist(), steps[at].tolist(), strict=True)

    def _add_other(self, tag: str, plugin: str, values: Spans) -> None:
        file = self.file
        if tag == HPARAMS_TAG:
            file.hparams = file.hparams or settings.hparams(descend(values[:1], 9, 1, 2))
        elif plugin == "text" and (found := settings.arguments(tag, descend(values, _TENSOR, 8))):
            file.arguments = found | file.arguments  # `args` come first, and outrank the model's
        else:
            file.others.add(plugin)


def _numbers(parts: Fields, count: int) -> tuple[Floats, Mask]:
    """Each summary value's number, and whether it has one."""
    simple, tensors = parts.get(2, FIXED32), parts.get(_TENSOR)
    numbers, is_number = np.zeros(count), np.zeros(count, bool)
    batches = [(tensors.owners[rows], found) for rows, found in single_numbers(tensors)]
    for rows, found in (*batches, (simple.owners, simple.numbers("<f4"))):
        numbers[rows], is_number[rows] = found, True
    return numbers, is_number
