"""Event records as bytes. Field numbers are those of event.proto and summary.proto."""

import struct
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tlsync.adapters.tensorboard import HPARAMS_TAG, checksum
from tlsync.model import Param, Series

CHUNK_BYTES = 512 * 1024
# More would save next to nothing, and reading back takes a numpy step for each tag of a record.
_TAGS_A_RECORD = 32
_LARGEST_EXACT_INTEGER = 2**53


def file_version(time: float) -> bytes:
    """Without this first record, the Python loader drops points whenever a step falls back."""
    return _record(_double(1, time) + _nested(3, b"brain.Event:2"))


def session_start(time: float) -> bytes:
    """Makes the Python loader forget what the folder's earlier files held."""
    return _record(_double(1, time) + _nested(7, _integer(1, 1)))


def hparams(params: Mapping[str, Param], time: float) -> bytes:
    """A row of the HParams tab. With no group name, the row is named after the run's folder."""
    entries = (_nested(1, _text(1, key) + _nested(2, _param(params[key]))) for key in params)
    session = b"".join(entries) + _double(5, time)
    plugin = _text(1, "hparams") + _nested(2, _nested(3, session))
    value = _text(1, HPARAMS_TAG) + _nested(9, _nested(1, plugin))
    return _record(_double(1, time) + _nested(5, _nested(1, value)))


class Scalars:
    """Series with the same steps and times, as one record a step.

    All of the records have one length, so they are a matrix: a template repeated, with columns
    for the time, the step and the values.
    """

    _TIME_AT, _STEP_AT = 13, 22

    def __init__(self, series: Mapping[str, Series]) -> None:
        first = next(iter(series.values()))
        self._steps, self._times = first.steps, first.times
        # A varint may be padded, so every step takes the width of the widest.
        widest = -1 if first.steps[0] < 0 else int(first.steps[-1])
        self._step_width = len(_varint(widest))
        values = [_nested(1, _text(1, tag) + b"\x15\0\0\0\0") for tag in series]
        summary = b"".join(values)
        self._template = _record(_double(1, 0) + _integer(2, widest) + _nested(5, summary))
        end = len(self._template) - 4 - len(summary)
        self._columns = []
        for value, points in zip(values, series.values(), strict=True):
            end += len(value)
            self._columns.append((end - 4, points.values))

    @property
    def size(self) -> int:
        return len(self._template) * len(self._steps)

    def chunks(self) -> Iterator[bytearray]:
        rows = max(CHUNK_BYTES // len(self._template), 128)
        for start in range(0, len(self._steps), rows):
            yield self._chunk(slice(start, start + rows))

    def _chunk(self, rows: slice) -> bytearray:
        steps, width = self._steps[rows].astype(np.uint64), len(self._template)
        chunk = bytearray(self._template) * len(steps)

        def column(offset: int, dtype: str) -> NDArray[Any]:
            return np.ndarray(len(steps), dtype, chunk, offset, (width,))

        column(self._TIME_AT, "<f8")[:] = self._times[rows]
        for index in range(self._step_width):
            more = 0x80 if index < self._step_width - 1 else 0
            column(self._STEP_AT + index, "u1")[:] = (steps >> 7 * index).astype(np.uint8) | more
        with np.errstate(over="ignore", invalid="ignore"):
            for offset, values in self._columns:
                column(offset, "<f4")[:] = values[rows]
        column(width - 4, "<u4")[:] = checksum.of_each(column(12, f"V{width - 16}"))
        return chunk


def scalars(points: Mapping[str, Series]) -> list[Scalars]:
    groups: list[dict[str, Series]] = []
    latest: dict[tuple[int, int], dict[str, Series]] = {}
    for tag, series in points.items():
        if not series:
            continue
        outline = len(series), int(series.steps[-1])
        group = latest.get(outline)
        if not group or len(group) == _TAGS_A_RECORD or not _aligned(series, group):
            group = latest[outline] = {}
            groups.append(group)
        group[tag] = series
    return [Scalars(group) for group in groups]


def _aligned(one: Series, group: Mapping[str, Series]) -> bool:
    other = next(iter(group.values()))
    pairs = (one.steps, other.steps), (one.times, other.times)
    return all(mine is theirs or np.array_equal(mine, theirs) for mine, theirs in pairs)


def _record(event: bytes) -> bytes:
    length = struct.pack("<Q", len(event))
    return length + checksum.of_bytes(length) + event + checksum.of_bytes(event)


def _param(value: Param) -> bytes:
    """A google.protobuf.Value. Its numbers are finite doubles, so others go as text."""
    if isinstance(value, bool):
        return _integer(4, value)
    if isinstance(value, str) or not abs(value) <= _LARGEST_EXACT_INTEGER:
        return _text(3, str(value))
    return _double(2, value)


def _varint(number: int) -> bytes:
    number &= 2**64 - 1
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def _integer(field: int, number: int) -> bytes:
    return bytes([field << 3]) + _varint(number)


def _double(field: int, number: float) -> bytes:
    return struct.pack("<Bd", field << 3 | 1, number)


def _nested(field: int, content: bytes) -> bytes:
    return bytes([field << 3 | 2]) + _varint(len(content)) + content


def _text(field: int, text: str) -> bytes:
    return _nested(field, text.encode(errors="replace"))
