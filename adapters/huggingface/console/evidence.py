"""What can be observed about one attempt: its bar, its total, and whether it is a resume."""

from __future__ import annotations

from functools import cached_property
from math import ceil, floor, inf, isfinite, log10

import numpy as np

from tlsync.adapters.huggingface.console.attempts import Attempt
from tlsync.adapters.huggingface.console.bars import Frames
from tlsync.adapters.huggingface.console.redraws import redrawn_steps
from tlsync.adapters.huggingface.records import MAX_STEP, Kind, are_steps
from tlsync.adapters.huggingface.steps.epochs import ANY, Span, Stream
from tlsync.model import Floats

# How far a line can be from the one that the Trainer printed just before it.
_NEARBY_BYTES = 2000


class Evidence:
    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.lines = attempt.training
        self.banner = attempt.banner.numbers if attempt.banner else {}
        # The Trainer plans endless epochs for a data set with no length.
        self.is_streamed = self.banner.get("num_train_epochs", 0) > MAX_STEP
        stated = self.lines.records.values("step", "global_step")
        self.is_stated = are_steps(stated)
        # The steps that need no solving, and NaN for the others.
        self.pins: Floats = np.where(self.is_stated, stated, redrawn_steps(attempt))

    @cached_property
    def frames(self) -> Frames:
        """Of its training bar. Among the bars near its records, that one has run longest."""
        if self.attempt.bar is not None:
            return self.attempt.bar
        near = self._frames_near()
        if self.closing_frame is not None:
            total = self.closing_frame.total[0]
        elif "total_steps" in self.banner or self.attempt.finished or not len(near):
            total = self.banner.get("total_steps", -1)
        else:
            total = near.total[np.argmax(near.seconds)]
        near = near[near.total == total]
        falls = np.flatnonzero(np.diff(near.count) < 0)
        return near[: falls[0] + 1] if len(falls) else near

    @cached_property
    def closing_frame(self) -> Frames | None:
        """The bar's last frame: next to the summary, and as old as its runtime."""
        attempt, at = self.attempt, self.lines.position[-1]
        if not attempt.finished:
            return None
        if attempt.apart:
            own = self._frames_near() if attempt.bar is None else attempt.bar
            candidates = [own[-1:], own[own.count == own.total][:1]]
        else:
            later = attempt.frames.between(at, min(at + _NEARBY_BYTES, attempt.before))[:1]
            earlier = attempt.frames.between(attempt.after, at)[-1:]
            # Only a flush puts the summary after the closed bar. Else that frame may be stale.
            candidates = [later, earlier[(earlier.count == earlier.total) | attempt.marks.buffered]]
        counted = self.runtime_steps
        for frame in filter(len, candidates):
            count, total = frame.count[0], frame.total[0]
            on_time = attempt.took(frame.seconds[0])
            adds_up = any(counted.low <= steps <= counted.high for steps in (count, total))
            # transformers 5 counts a resume's own steps only.
            may_be_resumed = self.starts_late or (attempt.marks.quoted and count == total)
            if count and on_time and (adds_up or (may_be_resumed and total > counted.high)):
                return frame
        return None

    @cached_property
    def runtime_steps(self) -> Span:
        """Runtime times steps per second, each as the range that its rounding leaves."""
        product = Span(1, 1)
        for key, decimals in (("train_runtime", 4), ("train_steps_per_second", 3)):
            value = self.attempt.summary(key)
            if not 0 <= value < 1e12:
                return ANY
            margin = 10.0**-decimals / 2
            if self.attempt.marks.quoted and value:
                margin += 10.0 ** (floor(log10(value)) - 3) / 2
            product = Span(product.low * max(value - margin, 0), product.high * (value + margin))
        whole = Span(ceil(product.low), floor(product.high))
        return ANY if whole.is_empty else whole

    @cached_property
    def total(self) -> Span:
        """The planned number of steps."""
        stated = (
            *self.frames.total[:1],
            *self.lines.records.values("max_steps")[:1],
            self.banner.get("total_steps", 0),
        )
        if total := next((int(total) for total in stated if 0 < total <= MAX_STEP), 0):
            return Span(total, total)
        # transformers 5 counts only this process's steps, and a lone record may hide a resume.
        events = max(len(self.attempt.events(kind)) for kind in (Kind.LOSS, Kind.EVAL))
        may_be_resumed = events < 2 or self.starts_late or self.attempt.is_retry
        return ANY if self.attempt.marks.quoted and may_be_resumed else self.runtime_steps

    @cached_property
    def stream(self) -> Stream | None:
        """Its epochs as those of a data set with no length, if they can be."""
        stream = self.attempt.epochs.as_stream(self.total)
        is_possible = stream.is_plausible and not self.banner and isfinite(self.total.high)
        return stream if self.is_streamed or is_possible else None

    @cached_property
    def continued_from(self) -> int:
        """The checkpoint's step, where the Trainer names it below the banner."""
        banner, marks = self.attempt.banner, self.attempt.marks
        at = banner.position if banner else inf
        end = min([at + _NEARBY_BYTES, *(b.position for b in marks.banners if b.position > at)])
        return next((step for place, step in marks.continued_from if at < place < end), 0)

    @cached_property
    def starts_late(self) -> bool:
        losses, evals = self.attempt.events(Kind.LOSS), self.attempt.events(Kind.EVAL)
        epochs = self.attempt.epochs[losses if len(losses) > 1 else evals]
        return self.continued_from > 0 or epochs.start_late()

    def _frames_near(self) -> Frames:
        attempt = self.attempt
        if not attempt.apart:
            first = self.lines.position[0]
            below = attempt.frames.between(first, attempt.before)
            # A terminal emulator, such as W&B's, redraws the bar in its first place.
            above = attempt.frames.between(max(attempt.after, first - _NEARBY_BYTES), first)[-1:]
            return below if len(below) or attempt.finished else above[above.count < above.total]
        is_alone = attempt.after < 0 and attempt.before == inf
        return attempt.frames if is_alone else attempt.frames[:0]
