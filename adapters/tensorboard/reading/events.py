"""What an event file holds. Field numbers are those of event.proto and summary.proto."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import BinaryIO, NamedTuple

import numpy as np

from tlsync.adapters.bulk import arrow
from tlsync.adapters.bulk.ahead import map_ahead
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
        for batch in map_ahead(_Batch.of, parser.file.records):
            parser.add(batch)
    parser.file.scalars = parser.collector.points()
    return parser.file


class _Batch(NamedTuple):
    """What a block's events say, whatever came before them."""

    steps: Ints
    session_logs: Spans
    old_kinds: list[str]
    values: Spans
    # By tag: the indexes of its values, and the points of those that are numbers.
    tagged: dict[bytes, tuple[Ints, Points]]

    @classmethod
    def of(cls, events: Spans) -> _Batch:
        fields, count = events.fields(), len(events)
        time, step = fields.get(1, FIXED64), fields.get(2, VARINT)
        times = spread(time.numbers("<f8"), time.owners, count, np.nan)
        steps = spread(step.varints(), step.owners, count)

        summaries = fields.get(5)
        values = descend(summaries, 1)
        event_of = summaries.owners[values.owners]
        parts = values.fields()
        numbers, is_number = _numbers(parts, len(values))
        tags, tagged = parts.get(1), {}
        texts = arrow.stretches(tags.data, tags.starts, tags.ends)
        for tag, places in arrow.places_by_text(texts).items():
            rows = tags.owners[places]
            scalars = rows[is_number[rows]]
            at = event_of[scalars]
            tagged[tag] = rows, Points(steps[at], numbers[scalars], times[at], at)
        old_kinds = [kind for number, kind in _OLD_KINDS.items() if parts.get(number)]
        return cls(steps, fields.get(7), old_kinds, values, tagged)


class _Parser:
    def __init__(self, file: EventFile) -> None:
        self.file, self.collector = file, Collector()
        # Only a tag's first value need name its plugin.
        self._plugins: dict[bytes, str] = {}

    def add(self, batch: _Batch) -> None:
        self._add_restarts(batch.session_logs, batch.steps)
        self.file.others.update(batch.old_kinds)
        self._note_plugins(batch)
        for tag, (rows, points) in batch.tagged.items():
            name, plugin = tag.decode(errors="replace"), self._plugins[tag]
            if plugin in ("", "scalars"):
                self.collector.add(name, replace(points, lines=points.lines + self.file.lines))
            else:
                self._add_other(name, plugin, batch.values[rows])
        self.file.lines += len(batch.steps)

    def _note_plugins(self, batch: _Batch) -> None:
        if new := [tag for tag in batch.tagged if tag not in self._plugins]:
            firsts = batch.values[np.array([batch.tagged[tag][0][0] for tag in new])]
            named = descend(firsts, 9, 1, 1)
            plugins = dict(zip(named.owners.tolist(), named.texts(), strict=True))
            self._plugins |= {tag: plugins.get(index, "") for index, tag in enumerate(new)}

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
