"""The training bar. It is blanked and redrawn once for each dict, at that dict's step."""

from __future__ import annotations

import re
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from tlsync.adapters.bulk.growing import Growing
from tlsync.adapters.huggingface.console.spans import Block
from tlsync.adapters.huggingface.phrases import holds
from tlsync.model import Ints, Mask

# What is left of the code that follows a nested bar's frame, once its escape is gone.
CURSOR_UP = b"[A"
# The training bar has no label, and is not nested.
_FRAME = re.compile(
    rb"%(?<!: .%)(?<!: ..%)(?<!: ...%)(?:\|[^|\n]{0,1500}+\|)? {0,9}(\d{1,12})/(\d{1,12}) "
    rb"\[(?:(\d{1,6}):)?(\d\d):(\d\d)<[^\]\n]{0,200}+\](?! *+\[A)"
)
_FRAME_BYTES = 1800
_BLANK = re.compile(rb"\n[\0-\t\x0b- ]{11,} (?=\n)")
_FIRST_FRAME = b"?it/s"
# The start of a text shows whether thinning it is worth a pass.
_PROBE_BYTES = 16 * 1024


@dataclass(frozen=True)
class Frames:
    """Frames of unlabelled bars, in file order."""

    position: Ints
    count: Ints
    total: Ints
    seconds: Ints
    # Where the blanking is that this frame redraws, or -1.
    blanked_at: Ints

    def __len__(self) -> int:
        return len(self.position)

    def __getitem__(self, where: slice | Mask | Ints) -> Frames:
        """Neighbouring frames are not copied. Numbers must rise."""
        if not isinstance(where, slice):
            rows = np.flatnonzero(where) if where.dtype == bool else where
            is_run = len(rows) and rows[-1] - rows[0] == len(rows) - 1
            where = slice(rows[0], rows[-1] + 1) if is_run else rows
        return Frames(*(getattr(self, column.name)[where] for column in fields(self)))

    def between(self, start: float, end: float) -> Frames:
        return self[slice(*np.searchsorted(self.position, (start, end)))]

    @property
    def redraws(self) -> Frames:
        return self[self.blanked_at >= 0]

    @property
    def begin(self) -> int:
        return int(self.position[0] if self.blanked_at[0] < 0 else self.blanked_at[0])


class Sample(NamedTuple):
    """The few frames of a block that can be evidence. A log may have millions."""

    # Position, count, total and seconds, as rows.
    frames: Ints
    blanks: Ints


def sample_of(block: Block, after: Ints, before: list[int]) -> Sample:
    """The frames next to those places in `block`, and next to blankings and new bars."""
    groups = [match.span(group) for match in _FRAME.finditer(block.looks) for group in range(6)]
    spans = np.array(groups, np.int64).reshape(-1, 6, 2)
    position, look = block.everywhere(spans[:, 0, 0])
    blanks, _ = block.everywhere(np.fromiter(map(re.Match.end, _BLANK.finditer(block.looks)), int))

    starts = _bar_starts(block.text)
    is_kept = np.zeros(len(position) + 1, bool)
    for places in np.array([0, *starts]), after, blanks:
        is_kept[position.searchsorted(places)] = True
    is_kept[position.searchsorted([*before, *starts, len(block.text)]) - 1] = True
    position, look = position[is_kept[:-1]], look[is_kept[:-1]]

    count, total, hours, minutes, seconds = (
        block.integers(position + first.take(look), position + end.take(look))
        for first, end in (spans[:, 1:] - spans[:, :1, :1]).transpose(1, 2, 0)
    )
    return Sample(np.stack([position, count, total, hours * 3600 + minutes * 60 + seconds]), blanks)


class FrameCollector:
    def __init__(self) -> None:
        self._columns = [Growing() for _ in range(4)]
        self._blanks = Growing()

    def add(self, sample: Sample, offset: int) -> None:
        position, *others = sample.frames
        for column, numbers in zip(self._columns, (position + offset, *others), strict=True):
            column.extend(numbers)
        self._blanks.extend(sample.blanks + offset)

    def finish(self) -> Frames:
        position, count, total, seconds = (column.array for column in self._columns)
        blanks = self._blanks.array
        blanked_at = np.full(len(position) + 1, -1)
        blanked_at[np.searchsorted(position, blanks)] = blanks
        return Frames(position, count, total, seconds, blanked_at[:-1])


def thinned(text: bytes) -> bytes:
    """`text` with only the first and last of frames that overwrite each other, and any new bar's.

    They are most of a log, and every later pass is spared them.
    """
    if b"]" not in text or b"\r" not in text:
        return text
    if len(text) > _PROBE_BYTES and len(thinned(text[:_PROBE_BYTES])) == _PROBE_BYTES:
        return text
    codes = np.frombuffer(text, np.uint8)
    ends = np.flatnonzero(codes <= ord("\r"))
    is_frame = (codes.take(ends) == ord("\r")) & (codes.take(ends - 1) == ord("]"))
    is_frame[np.searchsorted(ends[:-1], _first_frames(text))] = False
    is_spare = np.zeros(len(ends), bool)
    is_spare[1:-1] = is_frame[:-2] & is_frame[1:-1] & is_frame[2:]
    edges = [0, *ends[:-1][is_spare[:-1] != is_spare[1:]].tolist(), len(text)]
    return b"".join(map(text.__getitem__, map(slice, edges[::2], edges[1::2])))


def redrawn_bars(frames: Frames) -> list[Frames]:
    """The bars that were redrawn, and are not inside another: one for each `train()` call."""
    by_total = np.argsort(frames.total, kind="stable")
    falls = (np.diff(frames.count[by_total]) < 0) | (np.diff(frames.seconds[by_total]) < 0)
    others = np.diff(frames.total[by_total]) != 0
    bars = []
    for rows in np.split(by_total, np.flatnonzero(falls | others) + 1):
        if ((frames.blanked_at[rows] >= 0) & (frames.count[rows] > 0)).any():
            bar = frames[rows]
            if bar.count[0] == 0 and bar.blanked_at[0] >= 0:
                bar = replace(bar, blanked_at=np.append(-1, bar.blanked_at[1:]))
            bars.append(bar)
    outer: list[Frames] = []
    for bar in sorted(bars, key=lambda bar: bar.begin):
        if not outer or bar.begin > outer[-1].position[-1]:
            outer.append(bar)
    return outer


def restarts(frames: Frames) -> Ints:
    """Where the longest-running bar starts over, which shows even where redraws are lost."""
    if len(frames):
        frames = frames[frames.total == frames.total[np.argmax(frames.seconds)]]
    return frames[1:][(frames.count[1:] == 0) & (frames.count[:-1] > 0)].position


def _first_frames(text: bytes) -> list[int]:
    """A place inside each frame that has no rate yet."""
    found = re.finditer(re.escape(_FIRST_FRAME), text) if holds(text, _FIRST_FRAME) else ()
    return [match.start() for match in found]


def _bar_starts(text: bytes) -> list[int]:
    return [max(text.rfind(b"%", max(0, at - _FRAME_BYTES), at), 0) for at in _first_frames(text)]
