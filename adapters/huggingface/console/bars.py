"""The training bar. It is blanked and redrawn once for each dict, at that dict's step."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from itertools import chain, pairwise

import numpy as np

from tlsync.adapters.huggingface.records import Mask
from tlsync.model import Ints

# What is left of the code that follows a nested bar's frame, once its escape is gone.
CURSOR_UP = b"[A"
# The training bar has no label, and is not nested.
_FRAME = re.compile(
    rb"%(?<!: .%)(?<!: ..%)(?<!: ...%)(?:\|[^|\n]{0,1500}+\|)? {0,9}(\d{1,12})/(\d{1,12}) "
    rb"\[(?:(\d{1,6}):)?(\d\d):(\d\d)<[^\]\n]{0,200}+\](?! *+\[A)"
)
_BLANK = re.compile(rb"\n {12} *+(?=\n)")
_FIRST_FRAME = re.compile(rb"\?it/s")
_FRAMES_TRIED_BACKWARDS = 50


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
        return Frames(*(getattr(self, column.name)[where] for column in fields(self)))

    def between(self, start: float, end: float) -> Frames:
        return self[slice(*np.searchsorted(self.position, (start, end)))]

    @property
    def redraws(self) -> Frames:
        return self[self.blanked_at >= 0]

    @property
    def begin(self) -> int:
        return int(self.position[0] if self.blanked_at[0] < 0 else self.blanked_at[0])


class FrameSampler:
    """Keeps the few frames that can be evidence. A log may have millions."""

    def __init__(self) -> None:
        self._frames = [np.empty((4, 0), np.int64)]
        self._blanks = [np.empty(0, np.int64)]

    def add(self, block: bytes, offset: int, after: list[int], before: list[int]) -> None:
        """Keep the frames next to those places in `block`, and next to blankings and new bars."""
        if b"%" not in block:
            return
        blanks = [match.end() for match in _BLANK.finditer(block)]
        starts = [_frame_start(block, match.start()) for match in _FIRST_FRAME.finditer(block)]
        found = [
            *_first_after(block, [0, *after, *blanks, *starts]),
            *_last_before(block, [*before, *starts, len(block)]),
        ]
        position, once = np.unique(np.fromiter(map(re.Match.start, found), int), return_index=True)
        digits = b" ".join(chain.from_iterable([frame.groups(b"0") for frame in found]))
        count, total, *clock = np.fromstring(digits, np.int64, sep=" ").reshape(-1, 5)[once].T
        seconds = np.dot((3600, 60, 1), clock)
        self._frames.append(np.stack([position + offset, count, total, seconds]))
        self._blanks.append(np.array(blanks, np.int64) + offset)

    def finish(self) -> Frames:
        position, count, total, seconds = np.concatenate(self._frames, axis=1)
        blanks = np.concatenate(self._blanks)
        blanked_at = np.full(len(position) + 1, -1)
        blanked_at[np.searchsorted(position, blanks)] = blanks
        return Frames(position, count, total, seconds, blanked_at[:-1])


def redrawn_bars(frames: Frames) -> list[Frames]:
    """The bars that were redrawn, and are not inside another: one for each `train()` call."""
    by_total = np.argsort(frames.total, kind="stable")
    ordered = frames[by_total]
    falls = (np.diff(ordered.count) < 0) | (np.diff(ordered.seconds) < 0)
    bars = []
    for rows in np.split(by_total, np.flatnonzero(falls | (np.diff(ordered.total) != 0)) + 1):
        if ((frames.blanked_at[rows] >= 0) & (frames.count[rows] > 0)).any():
            bar = frames[rows]
            bar.blanked_at[0] = -1 if bar.count[0] == 0 else bar.blanked_at[0]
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


def _first_after(block: bytes, places: Iterable[int]) -> Iterator[re.Match[bytes]]:
    reached = -1
    for place in sorted(places):
        if place > reached:
            if not (frame := _FRAME.search(block, place)):
                return
            reached = frame.start()
            yield frame


def _last_before(block: bytes, places: Iterable[int]) -> Iterator[re.Match[bytes]]:
    for floor, at in pairwise([0, *sorted(places)]):
        for _ in range(_FRAMES_TRIED_BACKWARDS):
            if (at := block.rfind(b"%", floor, at)) < 0:
                break
            if frame := _FRAME.match(block, at):
                yield frame
                break


def _frame_start(block: bytes, at: int) -> int:
    return max(block.rfind(b"%", max(0, at - 2000), at), 0)
