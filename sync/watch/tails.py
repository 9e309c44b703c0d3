"""Reading only what is new, with the ordinary readers.

A large log that has grown is read as an excerpt: its beginning, which holds headers and banners,
and its end, from well before the old end. If the excerpt repeats the last known points exactly,
the points after them are new. In any other case the whole file is read again.
"""

from __future__ import annotations

import time
from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tlsync.errors import TlsyncError
from tlsync.files.file import File
from tlsync.fragment import Column, Fragment
from tlsync.precision import identical
from tlsync.reader import Format, Hints, Reader

WINDOW_BYTES = 256 * 1024
# An excerpt could miss a line that is rare, so whole readings go on, taking this share of the time.
WHOLE_READING_SHARE = 0.005
_OVERLAP_POINTS = 8


@dataclass
class _Known:
    reader: str
    stamp: tuple[int, float, bool]
    fragments: list[Fragment]
    # The files that it claimed, as they were.
    claimed: dict[str, tuple[int, float, bool]]
    # The bytes at its start and before its end, which show that it has only grown.
    edges: bytes
    trusted_until: float
    spliced: bool = False


@dataclass
class Tails:
    known: dict[str, _Known] = field(default_factory=dict)

    def remembering(self, format: Format) -> Format:
        return _RememberingFormat(format.name, format.module, format.description, self)

    def keep_only(self, uris: Container[str]) -> None:
        self.known = {uri: known for uri, known in self.known.items() if uri in uris}

    def forget_spliced(self) -> set[str]:
        spliced = {uri for uri, known in self.known.items() if known.spliced}
        self.keep_only(self.known.keys() - spliced)
        return spliced


@dataclass(frozen=True)
class _RememberingFormat(Format):
    tails: Tails

    @property
    def reader(self) -> Reader:
        return _RememberingReader(self.name, super().reader, self.tails.known)


@dataclass
class _RememberingReader:
    name: str
    inner: Reader
    known: dict[str, _Known]

    def sniff(self, file: File) -> bool:
        known = self._usable(file)
        return known.reader == self.name if known else self.inner.sniff(file)

    def read(self, file: File, hints: Hints) -> Iterable[Fragment]:
        known = self._usable(file)
        if known and (known.stamp == _stamp(file) or self._splice(known, file, hints)):
            file.claimed = [other for other in file.folder if other.uri in known.claimed]
            yield from known.fragments
            return
        self.known.pop(file.uri, None)
        began = time.monotonic()
        fragments = []
        for fragment in self.inner.read(file, hints):
            fragments.append(fragment)
            yield fragment
        if fragments:
            claimed = {other.uri: _stamp(other) for other in file.claimed}
            until = began + (time.monotonic() - began) / WHOLE_READING_SHARE
            edges = _edges(file, file.size)
            self.known[file.uri] = _Known(self.name, _stamp(file), fragments, claimed, edges, until)

    def _usable(self, file: File) -> _Known | None:
        known = self.known.get(file.uri)
        if known is None or known.claimed != {
            other.uri: _stamp(other)
            for other in (file.folder if known.claimed else ())
            if other.uri in known.claimed
        }:
            return None
        if known.stamp == _stamp(file):
            return known
        size = known.stamp[0]
        grown = file.live and not file.packed and 4 * WINDOW_BYTES < size < file.size
        readable = grown and not known.claimed and file.encoding == "utf_8"
        trusted = readable and time.monotonic() < known.trusted_until
        return known if trusted and known.edges == _edges(file, size) else None

    def _splice(self, known: _Known, file: File, hints: Hints) -> bool:
        excerpt = File.from_bytes(_excerpt(file, known.stamp[0]), file.path, file.mtime)
        excerpt.live = True
        try:
            fragments = list(self.inner.read(excerpt, hints))
        except TlsyncError:
            return False
        longer = _continued(known.fragments[-1], fragments[-1]) if fragments else None
        if longer is None:
            return False
        known.fragments[-1], known.spliced = longer, True
        known.stamp, known.edges = _stamp(file), _edges(file, file.size)
        return True


def _stamp(file: File) -> tuple[int, float, bool]:
    return file.size, file.mtime, file.live


def _edges(file: File, end: int) -> bytes:
    if file.packed:
        return b""
    with file.open() as stream:
        stream.seek(max(0, end - 4096))
        return file.head[:4096] + stream.read(min(end, 4096))


def _excerpt(file: File, old_size: int) -> bytes:
    with file.open() as stream:
        start = stream.read(WINDOW_BYTES)
        stream.seek(old_size - WINDOW_BYTES)
        end = stream.read(file.size - old_size + WINDOW_BYTES)
    return start[: start.rfind(b"\n") + 1] + end.partition(b"\n")[2]


def _continued(old: Fragment, excerpt: Fragment) -> Fragment | None:
    """`old` with the excerpt's new points, or None if the excerpt does not clearly continue it."""
    seen = {(c.name, c.original, c.closing): c for c in excerpt.columns if len(c)}
    columns = [column for column in old.columns if len(column)]
    pairs = [(c, seen.pop((c.name, c.original, c.closing), None)) for c in columns]
    if seen or not pairs or old.step_basis is not excerpt.step_basis:
        return None
    lead, lead_seen = max(pairs, key=lambda pair: len(pair[0]))
    if lead_seen is None or not _repeats_end_of(lead, lead_seen):
        return None
    last_line = max((int(c.lines[-1]) for c in columns if c.lines is not None), default=0)
    joined: dict[tuple[int, bytes], NDArray[Any]] = {}

    def join(array: NDArray[Any], more: NDArray[Any]) -> NDArray[Any]:
        key = id(array), more.tobytes()  # columns that shared an array go on sharing it
        if key not in joined:
            joined[key] = np.concatenate([array, more])
        return joined[key]

    longer = []
    for column, other in pairs:
        if other is not None and (other.steps[1:] < other.steps[:-1]).any():
            return None
        new = None if other is None else other[other.steps > column.steps[-1]]
        if not new:
            longer.append(column)
            continue
        if new.steps[0] < lead.steps[-1] or (new.times is None) != (column.times is None):
            return None
        grown = replace(
            column, steps=join(column.steps, new.steps), values=join(column.values, new.values)
        )
        if column.times is not None and new.times is not None:
            grown.times = join(column.times, new.times)
        if column.lines is not None:
            grown.lines = join(column.lines, last_line + 1 + new.steps - lead.steps[-1])
        longer.append(grown)
    return replace(old, columns=longer, status=excerpt.status, end_time=excerpt.end_time)


def _repeats_end_of(column: Column, excerpt: Column) -> bool:
    known = column[-_OVERLAP_POINTS:]
    again = excerpt[excerpt.steps <= known.steps[-1]][-len(known) :]
    return np.array_equal(again.steps, known.steps) and bool(
        identical(again.values, known.values).all()
    )
