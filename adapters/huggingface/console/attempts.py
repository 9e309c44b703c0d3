"""Cutting a transcript into `train()` calls, each with the bar and banner that belong to it."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import inf

import numpy as np

from tlsync.adapters.huggingface.console.bars import Frames, redrawn_bars, restarts
from tlsync.adapters.huggingface.console.copies import EPOCH_ROUNDING, RELATIVE_ROUNDING, once_each
from tlsync.adapters.huggingface.console.page import Marks
from tlsync.adapters.huggingface.console.printed import Banner
from tlsync.adapters.huggingface.console.transcript import Lines, Transcript
from tlsync.adapters.huggingface.records import Kind
from tlsync.adapters.huggingface.steps.epochs import Epochs
from tlsync.adapters.huggingface.steps.puzzle import first_of_events
from tlsync.errors import ReadError
from tlsync.model import Floats, Ints, Mask

MAX_TRAININGS = 2000


@dataclass(frozen=True)
class Attempt:
    lines: Lines
    # The positions of the neighbours' nearest records.
    after: float
    before: float
    # The frames and marks of the stream that shows the bar.
    frames: Frames
    marks: Marks
    # That stream is another file, so its positions say nothing about the records.
    apart: bool
    # The attempt before it did not finish.
    is_retry: bool
    bar: Frames | None = None
    banner: Banner | None = None

    @cached_property
    def own(self) -> Ints:
        """The rows that the Trainer printed during training, its summary included."""
        kind = self.lines.kind
        summaries = np.flatnonzero(kind == Kind.SUMMARY)
        end = summaries[0] + 1 if len(summaries) else len(kind)
        return np.flatnonzero(kind[:end] != Kind.RESULT)

    @cached_property
    def training(self) -> Lines:
        return self.lines.take(self.own)

    @cached_property
    def epochs(self) -> Epochs:
        printed = self.training.records.values("epoch")
        return Epochs.from_printed(printed, least_decimals=4 if self.marks.quoted else 2)

    @cached_property
    def event(self) -> Ints:
        """A number for each training record. Those of one evaluation's data sets share theirs."""
        opener, is_eval = self.training.opener, self.training.kind == Kind.EVAL
        # A log may begin among the data sets of an evaluation.
        after_others = np.flatnonzero(is_eval[1:] & ~is_eval[:-1]) + 1
        first_set = opener[after_others[0] if len(after_others) else 0]
        further_set = is_eval[1:] & is_eval[:-1] & (opener[1:] != first_set)
        return np.cumsum(np.append(False, ~further_set | (np.diff(self.epochs.printed) != 0)))

    def events(self, kind: Kind) -> Ints:
        return first_of_events(self.training.kind == kind, self.event)

    @property
    def finished(self) -> bool:
        return bool(self.training.kind[-1] == Kind.SUMMARY)

    def summary(self, key: str) -> float:
        return float(self.training.records.values(key)[-1]) if self.finished else np.nan

    def took(self, seconds: float) -> bool:
        """Whether a bar's elapsed time is the runtime in its summary."""
        runtime = self.summary("train_runtime")
        return bool(abs(seconds - runtime) <= 2 + runtime * 0.05)

    @property
    def begin(self) -> int:
        """Where its output starts."""
        first = int(self.training.position[0])
        return min(first, self.bar.begin) if self.bar and not self.apart else first


def attempts_in(transcript: Transcript, stderr: Transcript | None) -> list[Attempt]:
    if not len(transcript.lines):
        return []
    lines = once_each(transcript.lines)
    beside = stderr or transcript
    bars = redrawn_bars(beside.frames)
    begins = [] if stderr else [bar.begin for bar in bars]
    under = np.searchsorted(begins, lines.position, "right") - 1
    marks = replace(beside.marks, quoted=transcript.marks.quoted)

    attempts: list[Attempt] = []
    taken = -1
    launches = [] if stderr else [*begins, *restarts(beside.frames), *dict(marks.continued_from)]
    for start, end in pairwise(_cuts(lines, np.searchsorted(sorted(launches), lines.position))):
        after = lines.position[start - 1] if start else -1
        before = lines.position[end] if end < len(lines) else inf
        own, is_retry = lines.take(np.arange(start, end)), attempts and not attempts[-1].finished
        attempt = Attempt(own, after, before, beside.frames, marks, bool(stderr), bool(is_retry))
        if len(attempt.own):
            bar = under[start + attempt.own[0]]
            attempts.append(replace(attempt, bar=bars[bar]) if bar > taken else attempt)
            taken = bar
    if stderr:
        attempts = _with_bars_in_order(attempts, bars)
    return _with_banners(attempts, marks.banners)


def _cuts(lines: Lines, launch: Ints) -> list[int]:
    """A call ends where the epoch falls back, at a new launch, or after its summary."""
    rows = np.flatnonzero(lines.kind != Kind.RESULT)
    if not len(rows):
        return []
    kind, epoch = lines.kind[rows], lines.records.values("epoch")[rows]
    change = np.diff(epoch)
    rounding = np.maximum(EPOCH_ROUNDING, epoch[1:] * RELATIVE_ROUNDING)
    both_losses = (kind[1:] == Kind.LOSS) & (kind[:-1] == Kind.LOSS)
    falls = change < np.where(both_losses, 0, -rounding)
    new = falls & ~_decays_on(lines.records.values("learning_rate")[rows]) if falls.any() else falls
    new |= np.diff(launch[rows]) != 0
    # The script's own `evaluate()` calls follow a summary, at its epoch.
    goes_on = (kind[1:] == Kind.LOSS) | (kind[1:] == Kind.SUMMARY) | (change > rounding) | new
    following = np.append(np.flatnonzero(goes_on), len(new))
    ends = following[np.searchsorted(following, np.flatnonzero(kind[:-1] == Kind.SUMMARY))]
    new[ends[ends < len(new)]] = True
    if new.sum() >= MAX_TRAININGS:
        raise ReadError(f"it holds more than the limit of {MAX_TRAININGS:,} trainings; split it")
    # A script that evaluates before its first training does so before each.
    starts = np.maximum(rows[1:][new] - rows[0], rows[:-1][new] + 1)
    return [0, *starts.tolist(), len(lines)]


def _decays_on(rates: Floats) -> Mask:
    """Between records: a stream's epoch can fall back, but no resume goes on lowering the rate."""
    drop = -np.diff(rates)
    before = np.append(np.nan, drop)[:-1]
    steady: Mask = abs(drop - before) < before / 4
    return steady


def _with_bars_in_order(attempts: list[Attempt], bars: list[Frames]) -> list[Attempt]:
    """A launch that was killed early has a bar but may have lost all of its dicts."""
    if len(attempts) == len(bars):
        return [replace(attempt, bar=bar) for attempt, bar in zip(attempts, bars, strict=True)]
    redraws = [len(bar.redraws) for bar in bars]
    paired, start = [], 0
    for attempt in attempts:
        if redraws[start:].count(len(attempt.own)) == 1:
            start = redraws.index(len(attempt.own), start) + 1
            paired.append(replace(attempt, bar=bars[start - 1]))
        else:
            paired.append(attempt)
    return paired


def _with_banners(attempts: list[Attempt], banners: list[Banner]) -> list[Attempt]:
    """Buffered dicts can follow the next training's banner, so order counts before position."""
    if len(attempts) == len(banners):
        return [replace(a, banner=banner) for a, banner in zip(attempts, banners, strict=True)]
    if attempts and attempts[0].apart:
        alike = banners and all(banner.numbers == banners[0].numbers for banner in banners)
        return [replace(attempt, banner=banners[0] if alike else None) for attempt in attempts]
    positions = [banner.position for banner in banners]
    paired, taken = [], -1
    for attempt in attempts:
        index = bisect_left(positions, attempt.begin) - 1
        paired.append(replace(attempt, banner=banners[index]) if index > taken else attempt)
        taken = index
    return paired
