"""What event files hold. Field numbers are those of event.proto, summary.proto and tensor.proto."""

from collections import defaultdict
from typing import BinaryIO, NamedTuple

import numpy as np

from tlsync.adapters.tensorboard.records import Records
from tlsync.adapters.tensorboard.wire import (
    FIXED32,
    FIXED64,
    VARINT,
    descend,
    groups,
    spread,
)
from tlsync.model import Floats, Ints


class Points(NamedTuple):
    steps: Ints
    values: Floats
    times: Floats
    lines: Ints


class Events:
    def __init__(self) -> None:
        self._chunks: dict[str, list[Points]] = defaultdict(list)
        self._count = 0

    def read(self, stream: BinaryIO) -> Records:
        records = Records(stream)
        for events in records:
            fields = events.fields()
            time, step = fields.get(1, FIXED64), fields.get(2, VARINT)
            times = spread(time.numbers("<f8"), time.owners, len(events), np.nan)
            steps = spread(step.varints(), step.owners, len(events))
            summaries = fields.get(5)
            values = descend(summaries, 1)
            event_of = summaries.owners[values.owners]
            inner = values.fields()
            tags, simple = inner.get(1), inner.get(2, FIXED32)
            numbers = spread(simple.numbers("<f4").astype(np.float64), simple.owners, len(values))
            tags = tags[spread(np.ones(len(simple), bool), simple.owners, len(values))[tags.owners]]
            for rows in groups(tags.hashes()):
                at = tags.owners[rows]
                event = event_of[at]
                self._chunks[tags[rows[:1]].texts()[0]].append(
                    Points(steps[event], numbers[at], times[event], event + self._count)
                )
            self._count += len(events)
        return records

    def scalars(self) -> dict[str, Points]:
        return {
            tag: Points(*map(np.concatenate, zip(*chunks, strict=True)))
            for tag, chunks in self._chunks.items()
        }
