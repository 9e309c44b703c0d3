"""A console log's trainings: solving each attempt, and linking the resumes."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise

import numpy as np

from tlsync.adapters.huggingface.console import clues
from tlsync.adapters.huggingface.console.attempts import Attempt, attempts_in
from tlsync.adapters.huggingface.console.evidence import Evidence
from tlsync.adapters.huggingface.console.outcome import Outcome
from tlsync.adapters.huggingface.console.transcript import Transcript, blocks_of, transcribe
from tlsync.adapters.huggingface.records import Kind
from tlsync.adapters.huggingface.steps.epochs import Epochs
from tlsync.adapters.huggingface.steps.puzzle import Clue, Solution
from tlsync.adapters.huggingface.steps.solver import solve
from tlsync.adapters.params.printed import printed_params
from tlsync.errors import NotALog, ReadError
from tlsync.files.file import File
from tlsync.fragment import Fragment
from tlsync.model import Param, StepBasis
from tlsync.reader import Hints

PREAMBLE_BYTES = 1024**2
# `job.out`, `stdout.txt`, `output-12.log` and a grid engine's `job.o12`.
_STDOUT = re.compile(r"output(?!.*out)|out(?!.*out)|(?<=\.)o(?=\d+$)")
_STDERR = {"output": ("error", "err"), "out": ("err", "error"), "o": ("e",)}


def read_trainings(file: File, hints: Hints) -> list[Fragment]:
    # A log may print any number, and a range may be unbounded.
    with np.errstate(all="ignore"):
        transcript = transcribe(file)
        attempts = attempts_in(transcript, _stderr(file, transcript))
        outcomes: list[Outcome] = []
        # Most logs have one training, which begins in the first block.
        blocks = chain([transcript.first_block], islice(blocks_of(file), 1, None))
        for attempt, preamble in zip(attempts, _preambles(blocks, attempts), strict=True):
            evidence, params = Evidence(attempt), printed_params(preamble)
            outcome = Outcome(evidence, params, _solved(evidence, hints, params))
            outcome.resumed = _is_resume(outcome, outcomes[-1] if outcomes else None)
            outcomes.append(outcome)
        only_results = outcomes and not any(outcome.has_curve for outcome in outcomes)
        if only_results and _prints_own_curves(file, hints, transcript):
            return []
        _share_among_attempts(outcomes, hints)
        is_told = bool(hints.log_every or hints.steps_per_epoch)
        # What comes after an unfinished attempt may still be its resume, and prove its steps.
        ended = max((n for n, attempt in enumerate(attempts) if attempt.finished), default=-1)
        return [
            outcome.fragment(growing=file.live and n > ended, is_told=is_told)
            for n, outcome in enumerate(outcomes)
            if outcome.is_training
        ]


def _prints_own_curves(file: File, hints: Hints, transcript: Transcript) -> bool:
    """Whether the script's own lines hold curves, which count for more than closing results."""
    from tlsync.adapters.text import reader

    with suppress(NotALog, ReadError):
        return reader.sniff(file) and any(
            len(column) > 2 and column.original not in transcript.lines.records.by_key
            for fragment in reader.read(file, hints)
            for column in fragment.columns
        )
    return False


def _solved(
    evidence: Evidence, hints: Hints, params: dict[str, Param], *borrowed: Clue
) -> Solution:
    pins = evidence.pins
    if not np.isnan(pins).any():
        basis = StepBasis.LOGGED if evidence.is_stated.all() else StepBasis.RECOVERED
        rate = evidence.attempt.epochs.rate(pins, pins)
        return Solution(pins.astype(np.int64), basis, Clue(), rate, np.ones(len(pins), bool))
    hunches = [*clues.statements(evidence, hints, params), *borrowed, *clues.guesses(evidence)]
    return solve(clues.puzzle(evidence), list(clues.facts(evidence)), hunches)


def _stderr(file: File, transcript: Transcript) -> Transcript | None:
    """The other half of a job's output, which has the bar and the banner."""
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
            stderr = transcribe(other)
            if not (stderr.lines.kind == Kind.LOSS).any():
                file.claim(other)
                # A job that merged its streams leaves only the scheduler's messages there.
                return None if len(transcript.frames) > len(stderr.frames) else stderr
    return None


def _preambles(blocks: Iterator[bytes], attempts: list[Attempt]) -> Iterator[bytes]:
    """The text before each attempt, where a script prints its arguments."""
    held, offset = b"", 0
    for attempt in attempts:
        start = max(int(attempt.after) + 1, attempt.begin - PREAMBLE_BYTES)
        while offset + len(held) < attempt.begin and (block := next(blocks, None)):
            skipped = min(len(held), max(0, start - offset))
            held, offset = held[skipped:] + block, offset + skipped
        yield held[max(0, start - offset) : max(0, attempt.begin - offset)]


def _is_resume(outcome: Outcome, previous: Outcome | None) -> bool:
    evidence, losses = outcome.evidence, outcome.loss_steps.astype(float)
    if evidence.starts_late:
        return True
    if len(losses) > 2:
        is_known = not outcome.solution.basis.is_guess
        return is_known and Epochs(losses, losses, losses).start_late()
    # Too few records to show an interval: it must take up where an unfinished attempt was.
    if previous is None or not evidence.attempt.is_retry:
        return False
    further = evidence.attempt.epochs.printed[0] > previous.evidence.attempt.epochs.printed[0]
    return bool(further) and not (evidence.total & previous.evidence.total).is_empty


def _share_among_attempts(outcomes: list[Outcome], hints: Hints) -> None:
    """What one attempt of a training shows about its epochs and interval holds for the others."""
    links = [(before, after) for before, after in pairwise(outcomes) if after.resumed]
    strength = list(StepBasis).index
    for source, target in [*links, *((after, before) for before, after in reversed(links))]:
        if strength(source.solution.basis) < strength(target.solution.basis):
            says, proves = "its other attempt", not source.solution.basis.is_guess
            borrowed = [Clue(says, source.solution.rate, proves=proves)]
            # Losses that come once an epoch, and at the end, have no interval to lend.
            if source.interval and source.loss_steps[-1] % source.interval == 0:
                borrowed.append(clues.every(target.evidence, source.interval, says, proves=proves))
            target.solution = _solved(target.evidence, hints, target.params, *borrowed)

    for before, after in pairwise([None, *outcomes]):
        if after is None or not after.resumed or after.solution.basis is not StepBasis.ORDINAL:
            continue
        if before is None:
            after.resumed = False  # its count is not that of any earlier file
            continue
        done = before.evidence.attempt.epochs.printed < after.evidence.attempt.epochs.printed[0]
        counted = before.solution.steps[done].max(initial=max(0, before.solution.steps[0] - 1))
        after.solution = after.solution._replace(steps=after.solution.steps + counted)
