"""Arrow's string kernels on numpy arrays, without the imports that cost more than a small log.

`pyarrow.compute` builds a wrapper and a docstring for each of 300 kernels, and the conversions
from and to numpy import pandas.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow._compute import (
    CastOptions,
    MatchSubstringOptions,
    ReplaceSubstringOptions,
    call_function,
)

from tlsync.adapters.bulk.grouping import grouped
from tlsync.model import Bytes, Floats, Ints, Mask

T = TypeVar("T", bound=np.generic)


def from_numpy(values: NDArray[Any], known: Mask | None = None) -> pa.Array:
    validity = None if known is None else pa.py_buffer(np.packbits(known, bitorder="little"))
    buffers = [validity, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_strings(strings: Sequence[str]) -> pa.Array:
    encoded = [string.encode(errors="replace") for string in strings]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def scalar(string: str) -> pa.Scalar:
    return from_strings([string])[0]


def strings(text: bytes | Bytes, bounds: Ints) -> pa.Array:
    """The stretches of `text` between each bound and the next, not copied."""
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)


def contents(texts: pa.Array) -> tuple[Bytes, Ints]:
    """The reverse of `strings`."""
    _, offsets, content = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(texts) + 1)
    return np.frombuffer(content, np.uint8, bounds[-1]), bounds


def stretches(text: Bytes, starts: Ints, ends: Ints) -> pa.Array:
    """Like `strings`, for stretches that are in order and may have gaps between them."""
    bounds = np.full(2 * len(starts) + 1, len(text))
    bounds[:-1:2], bounds[1::2] = starts, ends
    return take(strings(text, bounds), np.arange(0, len(bounds) - 1, 2))


def take(array: pa.Array, indices: Ints) -> pa.Array:
    return call_function("array_take", [array, from_numpy(indices)])


def compress(codes: Bytes, kept: Mask) -> Bytes:
    """`codes[kept]`, twice as fast."""
    bits = pa.py_buffer(np.packbits(kept, bitorder="little"))
    mask = pa.Array.from_buffers(pa.bool_(), len(kept), [None, bits])
    return _numpy(call_function("array_filter", [from_numpy(codes), mask]), np.uint8)


def numbered(array: pa.Array) -> tuple[Ints, pa.Array]:
    """Each item's number, in order of first appearance, and the distinct items."""
    encoded = call_function("dictionary_encode", [array])
    return _numpy(encoded.indices, np.int32).astype(np.int64), encoded.dictionary


def distinct(keys: Ints) -> tuple[Ints, Ints]:
    """Each key's number in order of first appearance, and where each first appears."""
    numbers, _ = numbered(from_numpy(keys))
    return numbers, first_places(numbers)


def first_places(numbers: Ints) -> Ints:
    highest = np.maximum.accumulate(numbers)
    return highest.searchsorted(np.arange(highest[-1] + 1 if len(highest) else 0))


def places_by_text(texts: pa.Array) -> dict[bytes, Ints]:
    """Each distinct text's positions, in order of first appearance."""
    numbers, kinds = numbered(texts)
    return dict(zip(kinds.to_pylist(), grouped(numbers).values(), strict=True))


def floats(texts: pa.Array) -> Floats:
    """Raises `ValueError` if one of them is no number."""
    return _numpy(call_function("cast", [texts], CastOptions.safe(pa.float64())), np.float64)


def matches(texts: pa.Array, regex: str) -> Mask:
    found = call_function("match_substring_regex", [texts], MatchSubstringOptions(regex))
    bits = np.frombuffer(found.buffers()[1], np.uint8)
    return np.unpackbits(bits, count=len(found), bitorder="little").view(np.bool_)


def replace(texts: pa.Array, regex: str, instead: str) -> pa.Array:
    return call_function(
        "replace_substring_regex", [texts], ReplaceSubstringOptions(regex, instead)
    )


def _numpy(array: pa.Array, kind: type[T]) -> NDArray[T]:
    return np.frombuffer(array.buffers()[1], kind, len(array))
