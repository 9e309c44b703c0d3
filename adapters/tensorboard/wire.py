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
_FIXED_SIZES = np.array([0, 8, 0, _TOO_LONG, _TOO_LONG, 4, _TOO_LONG, _TOO_LONG])
_LOW_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)
_LEADING_BYTES = np.tri(PADDING + 1, PADDING, -1, np.uint8) * np.uint8(0xFF)
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)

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
        return _varints(self.data, self.starts)[0]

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

    def hashes(self) -> NDArray[np.uint64]:
        words, left = unaligned(self.data, "<u8"), self.sizes
        hashes, at, rows = left.astype(np.uint64) * _HASH_FACTOR, self.starts, np.arange(len(self))
        result = np.empty_like(hashes)
        while len(rows):
            hashes = (hashes ^ (words[at] & _LOW_BYTES[np.minimum(left, 8)])) * _HASH_FACTOR
            hashes ^= hashes >> 29
            at, left = at + 8, left - 8
            if not (more := left > 0).all():
                result[rows] = hashes
                hashes, at, left, rows = hashes[more], at[more], left[more], rows[more]
        return result

    def fields(self) -> Fields:
        return Fields(self)


class Fields:
    """The fields of many messages. A malformed message ends at its last whole field."""

    def __init__(self, messages: Spans) -> None:
        self._none = messages[:0]
        self._found: dict[int, list[Spans]] = defaultdict(list)
        data = messages.data
        rest = Spans(data, messages.starts, messages.ends, np.arange(len(messages)))
        for _ in range(MAX_FIELDS):
            rest = rest.only(rest.starts < rest.ends)
            if not rest:
                return
            keys, starts, ends = _next_field(data, rest.starts)
            whole = ends <= rest.ends
            self._file(keys[whole], Spans(data, starts, ends, rest.owners).only(whole))
            rest = Spans(data, ends, rest.ends, rest.owners)
        raise ReadError(f"a record has more than the limit of {MAX_FIELDS:,} fields")

    def _file(self, keys: Ints, fields: Spans) -> None:
        if len(keys) and (keys == keys[0]).all():
            self._found[int(keys[0])].append(fields)
        else:
            for key, rows in grouped(keys).items():
                self._found[key].append(fields[rows])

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


def _next_field(data: Bytes, at: Ints) -> tuple[Ints, Ints, Ints]:
    """The key of the field at each position, and where its content starts and ends."""
    keys, starts = _varints(data, at)
    kinds = keys & 7
    ends = starts + _FIXED_SIZES.take(kinds)
    nested, varint = kinds == NESTED, kinds == VARINT
    if nested.all():
        sizes, starts = _varints(data, starts)
        return keys, starts, starts + (sizes & (_TOO_LONG - 1))
    rows = np.flatnonzero(nested | varint)
    sizes, after = _varints(data, starts[rows])
    ends[rows] = after + (sizes & (_TOO_LONG - 1)) * nested[rows]
    starts[rows] = np.where(nested[rows], after, starts[rows])
    return keys, starts, ends


def _varints(data: Bytes, at: Ints) -> tuple[Ints, Ints]:
    """The number at each position, and the position after it."""
    byte = data.take(at)
    numbers, ends = (byte & 0x7F).astype(np.int64), at + 1
    for shift in range(7, 70, 7):
        more = byte >> 7
        if not more.any():
            break
        byte = data.take(ends) * more
        numbers |= (byte & 0x7F).astype(np.int64) << shift
        ends += more
    return numbers, ends
