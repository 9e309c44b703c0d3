"""Digests of values. They are stored in records, so the method is part of that format."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from tlsync.model import Floats, Run, Source

# Runs of one seed share a first loss, and a second too if the learning rate starts at 0.
OPENING_VALUES = 3


def digest(array: NDArray[Any]) -> int:
    return xxh3_64_intdigest(np.ascontiguousarray(array).data)


def fingerprint(trace: Floats) -> tuple[tuple[str, ...], int, int]:
    """`Source.opening`, `length` and `digest`. The opening is text because JSON has no NaN."""
    return tuple(map(repr, trace[:OPENING_VALUES].tolist())), len(trace), digest(trace)


def logs_among(sources: Sequence[Source]) -> list[Source]:
    """Without configs, and without the many checkpoints that one reading covered."""
    distinct = {(s.reader, s.part, s.digest): s for s in reversed(sources) if s.length}
    return list(distinct.values())


def open_alike(old: Source, new: Source) -> bool:
    # The last value of a file that has grown may have been read half written.
    unsure = 1 < old.length <= OPENING_VALUES and old.size < new.size
    pairs = list(zip(old.opening[: -1 if unsure else None], new.opening, strict=False))
    return bool(pairs) and all(ours == theirs for ours, theirs in pairs)


def begins(source: Source, run: Run) -> bool:
    """Whether all that `source` held is the beginning of one of the run's sources."""
    return any(
        len(trace) >= source.length and digest(trace[: source.length]) == source.digest
        for trace in run.traces
    )


def details_of(run: Run) -> str:
    return _text_digest((sorted(run.params.items()), sorted(run.tags.items())))


def company_of(sources: Iterable[Source]) -> str:
    return _text_digest(sorted({source.uri for source in sources if source.length}))


def _text_digest(value: object) -> str:
    return f"{xxh3_64_intdigest(ascii(value).encode()):016x}"
