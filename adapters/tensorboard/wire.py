"""Protocol buffers, read by the column: the same field of many messages in one numpy step."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tlsync.adapters.bulk.grouping import grouped
from tlsync.errors import ReadError
from tlsync.model import Bytes, Ints, Mask

# A buffer ends in this many spare bytes, so that a read that starts inside it never leaves it.
PADDING = 32
MAX_FIELDS = 100_000

VARINT, FIXED64, NESTED, FIXED32 = 0, 1, 2, 5
_TOO_LONG = 2**40
_FIXED_SIZES = {FIXED64: 8, FIXED32: 4}
_LEADING_BYTES = np.tri(PADDING + 1, PADDING, -1, np.uint8) * np.uint8(0xFF)


Where = slice | Mask | Ints


@dataclass(frozen=True, slots=True, eq=False)
class Spans:
    """Stretches of one buffer, in order: messages, strings or numbers."""

    data: Bytes
    starts: Ints
    ends: Ints
    # For a field, the index of the message that holds it.
    owners: Ints

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, where: Where) -> Spans:
        return Spans(self.data, self.starts[where], self.ends[where], self.owners[where])

    def only(self, kept: Mask) -> Spans:
        return self if kept.all() else self[np.flatnonzero(kept)]

    @property
    def sizes(self) -> Ints:
        return self.ends - self.starts

    def numbers(self, dtype: str) -> NDArray[Any]:
        """The fixed-width number at the start of each span."""
        numbers: NDArray[Any] = unaligned(self.data, dtype)[self.starts]
        return numbers

    def varints(self) -> Ints:
        return _varints(self.data, self.starts)[0].astype(np.int64)

    def varint_sizes(self) -> Ints:
        return _varints(self.data, self.starts)[1] - self.starts

    def short_strings(self) -> NDArray[np.bytes_]:
        """For spans of at most PADDING bytes."""
        strings = self.numbers(f"S{PADDING}")
        matrix = strings.view(np.uint8).reshape(-1, PADDING)
        matrix &= _LEADING_BYTES.take(self.sizes, axis=0)
        return strings

    def texts(self) -> list[str]:
        view, bounds = self.data.data, zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [str(view[start:end], "utf-8", "replace") for start, end in bounds]

    def fields(self) -> Fields:
        return Fields(self)


class Fields:
    """The fields of many messages. A malformed message ends at its last whole field."""

    def __init__(self, messages: Spans) -> None:
        self._none = messages[:0]
        self._found: dict[int, list[Spans]] = defaultdict(list)
        rest = Spans(messages.data, messages.starts, messages.ends, np.arange(len(messages)))
        for _ in range(MAX_FIELDS):
            rest = rest.only(rest.starts < rest.ends)
            if not rest:
                return
            rest = Spans(rest.data, self._take_one(rest), rest.ends, rest.owners)
        raise ReadError(f"a record has more than the limit of {MAX_FIELDS:,} fields")

    def _take_one(self, rest: Spans) -> Ints:
        """Files the first field of each, and gives where those end."""
        keys, after = _varints(rest.data, rest.starts)
        if keys.min() == keys.max():
            return self._file(int(keys[0]), Spans(rest.data, after, rest.ends, rest.owners))
        for key, rows in grouped(keys).items():
            own = Spans(rest.data, after[rows], rest.ends[rows], rest.owners[rows])
            after[rows] = self._file(key, own)
        return after

    def _file(self, key: int, behind_key: Spans) -> Ints:
        starts, ends = _content(behind_key.data, behind_key.starts, key & 7)
        found = Spans(behind_key.data, starts, ends, behind_key.owners)
        self._found[key].append(found.only(ends <= behind_key.ends))
        return ends

    def get(self, number: int, kind: int = NESTED) -> Spans:
        parts = self._found.get(number << 3 | kind, [self._none])
        if len(parts) == 1:
            return parts[0]
        joined = Spans(
            self._none.data,
            np.concatenate([part.starts for part in parts]),
            np.concatenate([part.ends for part in parts]),
            np.concatenate([part.owners for part in parts]),
        )
        return joined[np.argsort(joined.starts, kind="stable")]


def descend(messages: Spans, *numbers: int) -> Spans:
    """The field at a path of nested fields. Its owners are indexes into `messages`."""
    owners = np.arange(len(messages))
    for number in numbers:
        messages = messages.fields().get(number)
        owners = owners[messages.owners]
    return Spans(messages.data, messages.starts, messages.ends, owners)


def spread(values: NDArray[Any], owners: Ints, count: int, default: float = 0) -> NDArray[Any]:
    """A field's value for each of `count` messages, some of which lack it."""
    column = np.full(count, default, values.dtype)
    column[owners] = values
    return column


def unaligned(data: Bytes, dtype: str) -> NDArray[Any]:
    """A view with a number starting at every byte."""
    return np.ndarray(len(data) - np.dtype(dtype).itemsize + 1, dtype, data, strides=(1,))


def _content(data: Bytes, at: Ints, kind: int) -> tuple[Ints, Ints]:
    """Where the content starts and ends of the fields whose keys end at these positions."""
    if kind == NESTED:
        sizes, starts = _varints(data, at)
        return starts, starts + (sizes if sizes.itemsize == 1 else sizes & (_TOO_LONG - 1))
    return at, _varints(data, at)[1] if kind == VARINT else at + _FIXED_SIZES.get(kind, _TOO_LONG)


def _varints(data: Bytes, at: Ints) -> tuple[NDArray[Any], Ints]:
    """The number at each position, as one byte if all are, and the position after it."""
    byte, ends = data.take(at), at + 1
    if byte.max(initial=0) < 0x80:
        return byte, ends
    numbers = (byte & 0x7F).astype(np.int64)
    for shift in range(7, 70, 7):
        more = byte >> 7
        if not more.any():
            break
        byte = data.take(ends) * more
        numbers |= (byte & 0x7F).astype(np.int64) << shift
        ends += more
    return numbers, ends
