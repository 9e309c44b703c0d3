"""A solved attempt, and the fragment that it becomes."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf, isfinite

import numpy as np

from tlsync.adapters.huggingface.console.evidence import Evidence
from tlsync.adapters.huggingface.console.printed import ELAPSED_SECONDS
from tlsync.adapters.huggingface.console.redraws import BUFFER_BYTES
from tlsync.adapters.huggingface.records import DATASET_SIZE, MAX_STEP, Kind
from tlsync.adapters.huggingface.steps.puzzle import Solution, usual_gap
from tlsync.fragment import Fragment
from tlsync.model import Floats, Ints, Param, Status, StepBasis, TimeBasis

_NO_METRICS = ("step", "global_step", "max_steps", *ELAPSED_SECONDS)
_BY_REDRAWS = "each record has its own redraw of the training bar, which shows its step"
_PROVED_SO_FAR = "these records' steps are proved, and later ones are held back until theirs are"


@dataclass
class Outcome:
    evidence: Evidence
    # The arguments that the script printed.
    params: dict[str, Param]
    solution: Solution
    resumed: bool = False

    @property
    def loss_steps(self) -> Ints:
        return self.solution.steps[self.evidence.attempt.events(Kind.LOSS)]

    @property
    def interval(self) -> int:
        return usual_gap(self.loss_steps)

    @property
    def is_training(self) -> bool:
        """Any script may print one evaluation, and its own lines are then another reader's."""
        is_lone = self.evidence.attempt.event[-1] == 0 and not len(self.loss_steps)
        return not (is_lone and self.solution.basis is StepBasis.ORDINAL)

    @property
    def has_curve(self) -> bool:
        return bool(len(self.loss_steps)) or len(self.evidence.attempt.events(Kind.EVAL)) > 1

    def fragment(self, *, growing: bool, is_told: bool) -> Fragment:
        """A growing log keeps back its unproved steps, unless the user has told them."""
        attempt, basis = self.evidence.attempt, self.solution.basis
        lines, own = attempt.lines, attempt.own
        rows = np.arange(len(lines))
        # What the script printed itself stands at the record before it, or at step 0.
        steps = np.append(0, self.solution.steps)[np.searchsorted(own, rows, "right")]
        closing = rows > own[-1] - attempt.finished
        closing |= (lines.kind == Kind.RESULT) & (rows > own[0])

        fragment = Fragment([], basis, self._explanation(), resumed=self.resumed)
        kept = rows >= (own[0] if self.resumed else 0)
        if growing and basis.is_guess and not (is_told and np.isnan(self.evidence.pins).all()):
            # They follow on from each other, so that later ones only extend the curves.
            is_sure = self.solution.is_sure
            end = np.argmax(np.append(~is_sure & (np.cumsum(is_sure) > 0), True))
            kept[own[~is_sure]] = kept[own[end:]] = False
            if is_sure.any():
                fragment.step_basis, fragment.evidence = StepBasis.RECOVERED, _PROVED_SO_FAR
            else:
                kept[:] = False
                fragment.notes.append("its steps await proof; --log-every shows them now")

        sizes = list(filter(DATASET_SIZE.fullmatch, lines.records.by_key))
        fragment.time_basis, times = self._times(steps)
        records = lines.records
        if not kept.all():
            records, steps, closing = records.take(rows[kept]), steps[kept], closing[kept]
            times = None if times is None else times[kept]
        fragment.columns = records.columns(steps, times, closing, [*_NO_METRICS, *sizes])
        counts = self.evidence.banner | {key: lines.records.by_key[key][1][0] for key in sizes}
        # A data set with no length has 2**63 - 1 epochs.
        fragment.params = {
            key: int(count) for key, count in counts.items() if abs(count) < MAX_STEP
        }
        fragment.params |= self.params
        fragment.status = self._status()
        return fragment

    def _explanation(self) -> str:
        steps, basis, clue, _, is_sure = self.solution
        if basis is StepBasis.LOGGED:
            return "every record names its step"
        if basis is StepBasis.ORDINAL:
            return "no bar, banner, checkpoint or summary fixes the steps, so records are counted"
        if not clue.says:
            return _BY_REDRAWS
        gaps = np.diff(self.loss_steps)[1:-1]
        grid = "these steps"
        if self.interval and (gaps == self.interval).all():
            grid = f"a loss every {self.interval} steps".replace("every 1 steps", "every step")
        if basis is StepBasis.ESTIMATED:
            return f"the epochs and {clue.says} suggest {grid}, but do not fix every record"
        doubt = "" if is_sure[-1] else f"; the last step, {steps[-1]}, is the likeliest of a few"
        return f"the records, their epochs and {clue.says} fit only {grid}{doubt}"

    def _times(self, steps: Ints) -> tuple[TimeBasis, Floats | None]:
        attempt = self.evidence.attempt
        if np.isfinite(attempt.training.clock).mean() > 0.5:
            return TimeBasis.CLOCK, attempt.lines.clock
        elapsed = attempt.lines.records.weighted_sum(ELAPSED_SECONDS)
        if not np.isfinite(elapsed).any():
            known, seconds = self._seconds_at_steps()
            if not seconds.any():
                return TimeBasis.FILE_DATE, None
            elapsed = np.interp(steps, known, seconds)
        if attempt.banner and isfinite(attempt.banner.clock):
            return TimeBasis.CLOCK, elapsed + attempt.banner.clock
        return TimeBasis.ELAPSED, elapsed

    def _seconds_at_steps(self) -> tuple[Ints, Floats]:
        """At a step, the summary counts before the frames, and of those the first."""
        steps, frames = self.solution.steps, self.evidence.frames
        start = max(0, int(steps[0]) - self.interval) if self.resumed else 0
        is_first = np.diff(np.maximum(frames.count, start), prepend=start) > 0
        kept = is_first & (self.solution.basis is not StepBasis.ORDINAL)
        known, seconds = np.append(start, frames.count[kept]), np.append(0.0, frames.seconds[kept])
        if 0 <= (runtime := self.evidence.attempt.summary("train_runtime")) < inf:
            earlier = np.searchsorted(known, steps[-1])
            return np.append(known[:earlier], steps[-1]), np.append(seconds[:earlier], runtime)
        return known, seconds

    def _status(self) -> Status | None:
        attempt, frames = self.evidence.attempt, self.evidence.frames
        if attempt.finished:
            return Status.FINISHED
        if len(frames):
            # A dying program draws the bar once more, below its traceback.
            alive = frames.position[np.argmax(frames.count[: max(1, len(frames) - 1)])]
        else:
            # Buffered dicts come out after the traceback.
            first, last = attempt.training.position[[0, -1]]
            alive = 0 if attempt.apart else max(first, last - BUFFER_BYTES)
        later = attempt.frames.between(alive + 1, inf)
        bars = later.position[(later.count == 0) & np.isin(later.total, frames.total[:1])]
        relaunch = min([*bars[:1], inf if attempt.apart else attempt.before])
        if any(alive < at < relaunch for at in attempt.marks.tracebacks):
            return Status.FAILED
        reached = max(frames.count.max(initial=0), self.solution.steps[-1] + self.interval - 1)
        return Status.KILLED if reached < self.evidence.total.low else None
