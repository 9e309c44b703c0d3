"""A console log's trainings, as fragments."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import inf, isfinite

import numpy as np

from tlsync.adapters.huggingface.attempts import Attempt, attempts_in
from tlsync.adapters.huggingface.clues import Evidence
from tlsync.adapters.huggingface.epochs import Epochs, Span
from tlsync.adapters.huggingface.printed import Kind
from tlsync.adapters.huggingface.records import DATASET_SIZE
from tlsync.adapters.huggingface.solver import Clue, Solution, solve
from tlsync.adapters.huggingface.transcript import Transcript, blocks_of, transcribe
from tlsync.adapters.params.printed import printed_params
from tlsync.files.file import File
from tlsync.fragment import LAST_STEP, Fragment
from tlsync.model import Floats, Ints, Param, Status, StepBasis, TimeBasis
from tlsync.reader import Hints

PREAMBLE_BYTES = 1024**2
# Standard output is flushed after the traceback is written.
_BUFFER_BYTES = 16 * 1024
_NO_METRICS = ("step", "global_step", "max_steps", "elapsed_time")
_STDOUT = re.compile(r"output(?!.*out)|out(?!.*out)|(?<=\.)o(?=\d+$)")
_STDERR = {"output": ("error", "err"), "out": ("err", "error"), "o": ("e",)}


@dataclass
class Training:
    evidence: Evidence
    hints: Hints
    params: dict[str, Param]
    solution: Solution = field(init=False)
    resumed: bool = False

    def solve(self, *borrowed: Clue) -> None:
        evidence = self.evidence
        if not np.isnan(evidence.pins).any():
            stated = not np.isnan(evidence.stated).any()
            basis = StepBasis.LOGGED if stated else StepBasis.RECOVERED
            rate = evidence.attempt.epochs.rate(evidence.pins, evidence.pins)
            self.solution = Solution(evidence.pins.astype(np.int64), basis, Clue(), rate)
            return
        hunches = [*evidence.hunches(self.hints, self.params), *borrowed, *evidence.guesses()]
        self.solution = solve(evidence.puzzle(), list(evidence.facts()), hunches)

    def steps_of(self, kind: Kind) -> Ints:
        return self.solution.steps[self.evidence.events(kind)]

    @property
    def interval(self) -> int:
        """The usual gap between losses, or 0."""
        gaps = np.diff(self.steps_of(Kind.LOSS))
        return int(np.sort(gaps)[len(gaps) // 2]) if len(gaps) else 0


def read_trainings(file: File, hints: Hints) -> Iterator[Fragment]:
    with np.errstate(all="ignore"):
        transcript = transcribe(blocks_of(file))
        attempts = attempts_in(transcript, _stderr(file, transcript))
        trainings = []
        for attempt, preamble in zip(attempts, _preambles(file, attempts), strict=True):
            training = Training(Evidence(attempt), hints, printed_params(preamble))
            training.solve()
            trainings.append(training)
        _link_resumes(trainings)
        fragments = [_fragment(t, growing=file.live and t is trainings[-1]) for t in trainings]
    yield from fragments


def _stderr(file: File, transcript: Transcript) -> Transcript | None:
    """The other half of a job's output, where that has the bar or the banner."""
    folder, name = posixpath.split(file.path)
    match = _STDOUT.search(name)
    if not match or len(transcript.frames.redraws):
        return None
    paths = [
        posixpath.join(folder, name[: match.start()] + word + name[match.end() :])
        for word in _STDERR[match[0]]
    ]
    for other in file.folder:
        if other.path in paths and other.encoding:
            stderr = transcribe(blocks_of(other))
            if not (stderr.lines.kind == Kind.LOSS).any():
                file.claim(other)
                return stderr
    return None


def _preambles(file: File, attempts: list[Attempt]) -> Iterator[bytes]:
    """The text before each training, where a script prints its arguments."""
    blocks, held, offset = blocks_of(file), b"", 0
    for attempt in attempts:
        start = max(int(attempt.after) + 1, attempt.begin - PREAMBLE_BYTES)
        while offset + len(held) < attempt.begin and (block := next(blocks, None)):
            skipped = min(len(held), max(0, start - offset))
            held, offset = held[skipped:] + block, offset + skipped
        yield held[max(0, start - offset) : max(0, attempt.begin - offset)]


def _link_resumes(trainings: list[Training]) -> None:
    """Mark the resumes. The attempts of one training share what any of them proves."""
    for previous, training in zip([None, *trainings], trainings, strict=False):
        training.resumed = _is_resume(training, previous)
    links = [(before, after) for before, after in pairwise(trainings) if after.resumed]
    for source, target in [*links, *((after, before) for before, after in reversed(links))]:
        order = list(StepBasis)
        if order.index(source.solution.basis) < order.index(target.solution.basis):
            says, proves = "its other attempt", not source.solution.basis.is_guess
            borrowed = [Clue(says, source.solution.rate, proves=proves)]
            if source.interval:
                borrowed.append(target.evidence.every(source.interval, "", proves=proves))
            target.solve(*borrowed)
    for before, after in links:
        if after.solution.basis is StepBasis.ORDINAL:
            done = before.evidence.attempt.epochs.printed < after.evidence.attempt.epochs.printed[0]
            offset = before.solution.steps[done].max(initial=before.solution.steps[0] - 1)
            after.solution = after.solution._replace(steps=after.solution.steps + offset)
    if trainings and trainings[0].solution.basis is StepBasis.ORDINAL:
        trainings[0].resumed = False  # its steps are not those of any earlier file


def _is_resume(training: Training, previous: Training | None) -> bool:
    evidence = training.evidence
    losses = training.steps_of(Kind.LOSS).astype(float)
    if evidence.starts_late:
        return True
    if len(losses) > 2 and not training.solution.basis.is_guess:
        return Epochs(losses, losses, losses).start_late()
    if previous is None or len(losses) > 2 or previous.evidence.attempt.finished:
        return False
    further = evidence.attempt.epochs.printed[0] > previous.evidence.attempt.epochs.printed[0]
    return bool(further) and evidence.total in (previous.evidence.total, None)


def _fragment(training: Training, *, growing: bool) -> Fragment:
    attempt, solution = training.evidence.attempt, training.solution
    lines, own = attempt.lines, attempt.own
    rows = np.arange(len(lines))
    # What the script printed itself stands at step 0, or at the record before it.
    steps = np.append(0, solution.steps)[np.searchsorted(own, rows, "right")]
    closing = rows >= own[-1] + (not attempt.finished)
    closing |= (lines.kind == Kind.RESULT) & (rows > own[0])
    if solution.basis is StepBasis.ORDINAL and len(own) == len(training.evidence.lines) == 1:
        if lines.kind[own[0]] != Kind.LOSS:
            steps[:], closing[:] = LAST_STEP, True

    kept = rows >= (own[0] if training.resumed else 0)
    basis, notes = solution.basis, []
    if growing and not attempt.finished:
        pinned = ~np.isnan(training.evidence.pins)
        if pinned.any():
            kept[own[~pinned]] = False
            basis = min(basis, StepBasis.RECOVERED, key=list(StepBasis).index)
        elif basis.is_guess and not (training.hints.log_every or training.hints.steps_per_epoch):
            kept[:] = False
            notes.append("its steps await proof; --log-every shows them now")

    time_basis, times = _times(training, steps)
    sizes = list(filter(DATASET_SIZE.fullmatch, lines.records.by_key))
    columns = lines.records.take(np.flatnonzero(kept)).columns(
        steps[kept], None if times is None else times[kept], closing[kept], [*_NO_METRICS, *sizes]
    )
    counts = {key: lines.records.by_key[key][1][0] for key in sizes}
    banner = {key: n for key, n in training.evidence.banner.items() if n < 2**53}
    return Fragment(
        columns,
        basis,
        _explanation(training, basis),
        time_basis,
        _status(training),
        training.resumed,
        params={**banner, **{k: int(n) for k, n in counts.items() if isfinite(n)}}
        | training.params,
        notes=notes,
    )


def _explanation(training: Training, basis: StepBasis) -> str:
    solution, count = training.solution, len(training.evidence.lines)
    if basis is StepBasis.LOGGED:
        return "every record names its step"
    if basis is StepBasis.ORDINAL:
        return "no bar, banner, checkpoint or summary fixes the steps, so records are counted"
    if not solution.clue.says or basis is not solution.basis:
        return "each record has its own redraw of the training bar, which shows its step"
    every = f"a loss every {training.interval} steps" if training.interval else "these steps"
    if basis is StepBasis.ESTIMATED:
        return f"the epochs and {solution.clue.says} suggest {every}, but do not fix every record"
    end = f"; the summary's step, {solution.steps[-1]}, is the likeliest of a few"
    fit = f"{count} records, their epochs and {solution.clue.says} fit only {every}"
    return fit if solution.ends_exactly else fit + end


def _times(training: Training, steps: Ints) -> tuple[TimeBasis, Floats | None]:
    evidence, attempt = training.evidence, training.evidence.attempt
    if np.isfinite(evidence.lines.clock).mean() > 0.5:
        return TimeBasis.CLOCK, attempt.lines.clock
    elapsed = attempt.lines.records.values("elapsed_time")
    if not np.isfinite(elapsed).any():
        own = training.solution.steps
        frames = evidence.frames if training.solution.basis is not StepBasis.ORDINAL else None
        known = (
            dict(zip(frames.count.tolist(), frames.seconds.tolist(), strict=True)) if frames else {}
        )
        if 0 <= (runtime := attempt.summary("train_runtime")) < inf:
            known[int(own[-1])] = runtime
        if not any(known.values()):
            return TimeBasis.FILE_DATE, None
        known.pop(0, None)
        known.setdefault(max(0, int(own[0]) - training.interval) * training.resumed, 0)
        elapsed = np.interp(steps, *np.array(sorted(known.items())).T)
    started = attempt.banner.clock if attempt.banner else np.nan
    if isfinite(started):
        return TimeBasis.CLOCK, elapsed + started
    return TimeBasis.ELAPSED, elapsed


def _status(training: Training) -> Status | None:
    evidence, attempt = training.evidence, training.evidence.attempt
    if attempt.finished:
        return Status.FINISHED
    frames, position = evidence.frames, evidence.lines.position
    if len(frames):
        last_progress = frames.position[np.argmax(frames.count)]
    else:
        last_progress = 0 if attempt.apart else max(position[0], position[-1] - _BUFFER_BYTES)
    restarts = attempt.frames.between(last_progress + 1, inf)
    end = restarts.position[restarts.count == 0].min(initial=2**62) if len(frames) else inf
    end = end if attempt.apart else min(end, attempt.before)
    if any(last_progress < at < end for at in attempt.marks.tracebacks):
        return Status.FAILED
    reached = max(frames.count.max(initial=0), training.solution.steps[-1] + training.interval - 1)
    return Status.KILLED if evidence.total and reached < evidence.total else None
