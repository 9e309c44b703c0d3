"""Working on the next pieces of a file while the current one is used."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from itertools import islice
from typing import TypeVar

import numpy as np
import pyarrow as pa

THREADS = 2
# Starting a thread takes longer than reading most logs.
WITHOUT_THREADS = 2
REUSED_BYTES = 16 * 1024**2

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def map_ahead(work: Callable[[Piece], Result], pieces: Iterable[Piece]) -> Iterator[Result]:
    """Like `map`, for work that needs little of the GIL. It runs under the caller's `errstate`."""
    pieces = iter(pieces)
    yield from map(work, islice(pieces, WITHOUT_THREADS))
    if not (first := list(islice(pieces, THREADS))):
        return
    from concurrent.futures import ThreadPoolExecutor

    # glibc keeps only twice as much free memory as the largest block it has seen freed. Without
    # this one, which is never touched, each piece would fault in all its pages again.
    np.empty(REUSED_BYTES, np.uint8)
    with ThreadPoolExecutor(THREADS) as pool:
        pending = deque(pool.submit(copy_context().run, work, piece) for piece in first)
        for piece in pieces:
            pending.append(pool.submit(copy_context().run, work, piece))
            yield pending.popleft().result()
        yield from (future.result() for future in pending)
    pa.default_memory_pool().release_unused()
