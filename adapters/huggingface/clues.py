"""What one attempt's surroundings say about its steps, in the solver's terms."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from math import ceil, floor, inf, isfinite

import numpy as np

from tlsync.adapters.huggingface.attempts import Attempt
from tlsync.adapters.huggingface.bars import Frames
from tlsync.adapters.huggingface.epochs import Span
from tlsync.adapters.huggingface.printed import Kind
from tlsync.adapters.huggingface.records import MAX_STEP, are_steps
from tlsync.adapters.huggingface.redraws import redrawn_steps
from tlsync.adapters.huggingface.solver import Bounds, Clue, Puzzle
from tlsync.model import Floats, Param
from tlsync.reader import Hints

# A bar's closing frame follows the summary's line.
_SUMMARY_BYTES = 2000


class Evidence:
    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.lines = attempt.training
        self.banner = attempt.banner.numbers if attempt.banner else {}
        stated = self.lines.records.values("step", "global_step")
        self.stated: Floats = np.where(are_steps(stated), stated, np.nan)
        self.redrawn = redrawn_steps(attempt)
        self.pins: Floats = np.where(np.isnan(self.stated), self.redrawn, self.stated)

    @cached_property
    def frames(self) -> Frames:
        """Of its training bar. Among the bars near its records, that one has run longest."""
        attempt = self.attempt
        if attempt.bar is not None:
            return attempt.bar
        near = self._frames_near()
        if self.closing_frame is not None:
            total = self.closing_frame.total[0]
        elif "total_steps" in self.banner or attempt.finished or not len(near):
            total = self.banner.get("total_steps", -1)
        else:
            total = near.total[np.argmax(near.seconds)]
        near = near[near.total == total]
        restarts = np.flatnonzero(np.diff(near.count) < 0)
        return near[: restarts[0] + 1] if len(restarts) else near

    def _frames_near(self) -> Frames:
        attempt = self.attempt
        if not attempt.apart:
            return attempt.frames.between(self.lines.position[0], attempt.before)
        is_alone = attempt.after < 0 and attempt.before == inf
        return attempt.frames if is_alone else attempt.frames[:0]

    @cached_property
    def closing_frame(self) -> Frames | None:
        """The bar's last frame: next to the summary, and as old as its runtime."""
        attempt, at = self.attempt, self.lines.position[-1]
        if not attempt.finished:
            return None
        if attempt.apart:
            own = self._frames_near() if attempt.bar is None else attempt.bar[-1:]
            candidates = [own[own.count == own.total][:1]]
        else:
            earlier = attempt.frames.between(attempt.after, at)[-1:]
            later = attempt.frames.between(at, min(at + _SUMMARY_BYTES, attempt.before))[:1]
            candidates = [later, earlier[earlier.count == earlier.total]]
        runtime, planned = attempt.summary("train_runtime"), self.runtime_steps
        for frame in filter(len, candidates):
            count, total = frame.count[0], frame.total[0]
            on_time = abs(frame.seconds[0] - runtime) <= 2 + runtime * 0.05
            adds_up = any(planned.low <= steps <= planned.high for steps in (count, total))
            if count and on_time and (adds_up or (self.starts_late and total > planned.high)):
                return frame
        return None

    @cached_property
    def runtime_steps(self) -> Span:
        """Runtime times steps per second, each as a range."""
        product = Span(1, 1)
        for key, decimals in (("train_runtime", 4), ("train_steps_per_second", 3)):
            value = self.attempt.summary(key)
            if not 0 <= value < 1e12:
                return Span()
            margin = 10.0**-decimals / 2
            if self.attempt.marks.quoted and value:
                margin += 10.0 ** (floor(np.log10(value)) - 3) / 2
            product = Span(product.low * max(value - margin, 0), product.high * (value + margin))
        return Span(ceil(product.low), floor(product.high))

    @cached_property
    def total(self) -> int | None:
        """The planned number of steps."""
        planned = self.runtime_steps
        totals = (
            *self.frames.total[:1],
            *self.lines.records.values("max_steps")[:1],
            self.banner.get("total_steps", 0),
            planned.low if planned.low == planned.high and self._runtime_is_whole else 0,
        )
        return next((int(total) for total in totals if 0 < total <= MAX_STEP), None)

    @cached_property
    def continued_from(self) -> int:
        """The checkpoint's step, where the Trainer names it below the banner."""
        attempt = self.attempt
        at = attempt.banner.position if attempt.banner else inf
        below = (step for place, step in attempt.marks.continued_from if 0 < place - at < 2000)
        return next(below, 0)

    @cached_property
    def starts_late(self) -> bool:
        kind = Kind.LOSS if (self.lines.kind == Kind.LOSS).sum() > 1 else Kind.EVAL
        epochs = self.attempt.epochs[self.events(kind)]
        return self.continued_from > 0 or epochs.start_late()

    @property
    def _runtime_is_whole(self) -> bool:
        """transformers 5 counts only the steps of this process, and one record hides a resume."""
        most = max(len(self.events(Kind.LOSS)), len(self.events(Kind.EVAL)))
        return not self.attempt.marks.quoted or (most > 1 and not self.starts_late)

    @cached_property
    def _event(self) -> np.ndarray:
        kind, opener, epoch = self.lines.kind, self.lines.opener, self.attempt.epochs.printed
        is_eval = kind == Kind.EVAL
        first_set = opener[np.argmax(is_eval)]
        goes_on = is_eval[1:] & is_eval[:-1] & (opener[1:] != first_set) & (np.diff(epoch) == 0)
        return np.cumsum(np.append(False, ~goes_on))

    def events(self, kind: Kind) -> np.ndarray:
        return np.flatnonzero((self.lines.kind == kind) & (np.diff(self._event, prepend=-1) > 0))

    def puzzle(self) -> Puzzle:
        low = np.maximum(self.lines.kind == Kind.LOSS, float(self.continued_from))
        high = np.full(len(low), inf)
        pinned = ~np.isnan(self.pins)
        bounds = Bounds(np.where(pinned, self.pins, low), np.where(pinned, self.pins, high))
        return Puzzle(self.lines.kind, self._event, self.attempt.epochs, bounds, self.total)

    def facts(self) -> Iterator[Clue]:
        if not np.isnan(self.pins).all():
            yield Clue("the bar's redraws" if np.isnan(self.stated).all() else "the steps printed")
        if self.closing_frame is not None:
            end = float(self.closing_frame.count[0])
            yield Clue(f"a bar ending at {end:.0f}", last_step=Span(end, end))
        elif (planned := self._planned()) and self.attempt.finished and self._ran_to_the_end():
            yield planned
        elif self.attempt.finished or not len(self.frames) or self.attempt.marks.buffered:
            yield from self._banner_rate()
        else:
            yield from self._banner_rate()
            yield from self._frame_after_last_record()

    def hunches(self, hints: Hints, params: Mapping[str, Param]) -> Iterator[Clue]:
        """The user's word first, then the script's, then guesses."""
        if hints.steps_per_epoch:
            rate = Span(hints.steps_per_epoch, hints.steps_per_epoch)
            yield Clue(f"--steps-per-epoch {hints.steps_per_epoch}", rate)
        if hints.log_every:
            yield self.every(hints.log_every, f"--log-every {hints.log_every}")
        interval = str(params.get("logging_steps"))
        if interval.isdecimal() and len(interval) < 12 and int(interval):
            each_epoch = self.attempt.epochs[self.events(Kind.LOSS)[:-1]].are_whole().all()
            if (
                "epoch"
                not in str(params.get("logging_strategy", "epoch" * bool(each_epoch))).lower()
            ):
                yield self.every(int(interval), f"logging_steps={interval}")

    def guesses(self) -> Iterator[Clue]:
        planned = self._planned()
        if planned and (end := self._epoch_of_zero_rate()):
            rate = Span(planned.last_step.low / end * 0.995, planned.last_step.high / end * 1.005)
            yield Clue(f"{planned.says} with the learning rate's fall", rate, proves=False)
        yield from self._tightest("the bar's frames", self.frames.position, self.frames.count)
        saved = np.array(self.attempt.marks.checkpoints, np.int64).reshape(-1, 2)
        saved = saved[saved[:, 0] < self.attempt.before]
        yield from self._tightest("the checkpoints' names", saved[:, 0], saved[:, 1])
        if planned and self.attempt.finished:
            yield Clue(planned.says, last_step=planned.last_step, proves=False)
        elif self.attempt.finished and isfinite(self.runtime_steps.high):
            # These are the steps since a checkpoint, which lies up to one interval before the start.
            printed = self.attempt.epochs.printed
            done, gap = printed[-1] - printed[0], np.diff(printed).max(initial=0)
            steps = self.runtime_steps
            if done > 0:
                rate = Span(steps.low / (done + gap), steps.high / done)
                yield Clue("runtime times steps per second", rate, proves=False)

    def every(self, interval: int, says: str, *, proves: bool = True) -> Clue:
        """Losses come every `interval` steps, which also gives the steps per epoch."""
        epochs, rate = self.attempt.epochs[self.events(Kind.LOSS)], Span()
        if self.starts_late and len(epochs) > 1:
            steps = interval * (len(epochs) - 1)
            least, most = epochs.low[-1] - epochs.high[0], epochs.high[-1] - epochs.low[0]
            rate = Span((steps - 2) / most, (steps + 2) / least if least > 0 else inf)
        return Clue(says, rate, interval=Span(interval, interval), proves=proves)

    def _planned(self) -> Clue | None:
        planned = self.runtime_steps
        if self.total:
            return Clue(f"a total of {self.total} steps", last_step=Span(self.total, self.total))
        if isfinite(planned.high) and not planned.is_empty and self._runtime_is_whole:
            says = f"runtime times steps per second ({planned.low:.0f} to {planned.high:.0f})"
            return Clue(says, last_step=planned)
        return None

    def _ran_to_the_end(self) -> bool:
        """An early stop comes at an evaluation, or else shows in a learning rate left falling."""
        kind, epoch = self.lines.kind, self.attempt.epochs.printed
        ends_on_eval = len(kind) > 1 and kind[-2] == Kind.EVAL and epoch[-2] == epoch[-1]
        rates = self._learning_rates()
        if len(rates) < 2 or not rates[-1] < rates[-2]:
            return not ends_on_eval or bool(len(rates) and rates[-1] == 0)
        intervals_left = rates[-1] / (rates[-2] - rates[-1])
        # After the last loss comes less than one interval, and the rate may lag by a step.
        at = epoch[self.events(Kind.LOSS)]
        gap = (at[-1] - at[0]) / (len(at) - 1)
        expected = min(1, (epoch[-1] - at[-1]) / gap) if gap > 0 else 1
        evals = len(self.events(Kind.EVAL)) if ends_on_eval else 0
        return bool(intervals_left - expected <= (len(rates) / evals / 4 if evals else 2))

    def _learning_rates(self) -> Floats:
        return self.lines.records.values("learning_rate")[self.events(Kind.LOSS)]

    def _epoch_of_zero_rate(self) -> float | None:
        """Where the learning rate would reach zero, if it falls in a straight line."""
        rates, epochs = self._learning_rates(), self.attempt.epochs.printed[self.events(Kind.LOSS)]
        peak = int(np.argmax(rates)) if len(rates) else 0
        rates, epochs = rates[peak + 1 :], epochs[peak + 1 :]
        falls = -np.diff(rates)
        if len(falls) < 2 or not falls.min() > 0 or not falls.max() < falls.min() * 1.25:
            return None
        gap = (epochs[-1] - epochs[0]) / len(falls)
        end = float(epochs[-1] + gap * rates[-1] / falls.mean())
        return end if 0 < end < inf and gap > 0 else None

    def _banner_rate(self) -> Iterator[Clue]:
        examples, batch, epochs = (
            self.banner.get(name, 0)
            for name in ("num_examples", "total_train_batch_size", "num_train_epochs")
        )
        if not (self.total and examples and batch):
            return
        rate = Span(max(1, examples // batch), -(-examples // batch))
        # Packing, or a script's own loader, makes the banner's examples no guide.
        if (epochs - 1) * rate.low < self.total <= epochs * rate.high:
            says = f"the banner's {examples} examples in batches of {batch}"
            yield Clue(says, rate, Span(0, self.total))

    def _frame_after_last_record(self) -> Iterator[Clue]:
        """A killed training's bar stopped after its last record, and before the next."""
        later = self.frames.between(self.lines.position[-1], inf)
        if len(later) and not self.attempt.apart and later.count[0]:
            count = float(later.count[0])
            yield Clue(f"a bar at {count:.0f}", last_step=Span(0, count), reached=count - 1)

    def _tightest(self, says: str, positions: np.ndarray, steps: np.ndarray) -> Iterator[Clue]:
        """No record is past the step named next after it, and some are likely right at it."""
        following = np.searchsorted(positions, self.lines.position)
        rows = np.flatnonzero((following < len(positions)) & (self.attempt.epochs.low > 0))
        if len(rows) and not self.attempt.apart:
            ceilings = steps[following[rows]].astype(float)
            most = self.attempt.epochs[rows].rate(ceilings * 0, ceilings).high
            for share in (0.97, 0.8):
                yield Clue(says, Span(most * share, most), proves=False)
