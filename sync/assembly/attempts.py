"""Cutting a file's fragments into attempts: stretches in which the step never falls back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from tlsync.assembly.piece import Piece, starts_afresh, stride_of
from tlsync.assembly.stitching import stitch
from tlsync.assembly.timing import set_times
from tlsync.errors import ReadError
from tlsync.files.file import File
from tlsync.fingerprint import fingerprint
from tlsync.fragment import MAX_METRICS, Column, Fragment
from tlsync.model import Floats, Ints, Source
from tlsync.names import unused
from tlsync.precision import identical

MAX_RESTARTS = 10_000

T = TypeVar("T")


def pieces_of(fragments: Sequence[Fragment], file: File, reader: str) -> list[Piece]:
    """One piece for each training in the file, with its resumes stitched."""
    attempts = [attempt for fragment in fragments for attempt in _cut(fragment)]
    set_times(attempts, file.mtime)
    trainings: list[list[Piece]] = []
    for attempt in attempts:
        piece = _tidy(attempt, file)
        last = trainings[-1][-1] if trainings else None
        if last and attempt.resumed and last.curves and last.about.label == attempt.label:
            trainings[-1].append(piece)
        else:
            trainings.append([piece])

    parts = sum(training[0].is_run for training in trainings)
    pieces = []
    for part, training in enumerate(trainings):
        first = training[0]
        trace = _trace(training)
        first.traces = [trace]
        mark = fingerprint(trace)
        first.sources = [
            Source(f.uri, f.size, f.mtime, reader, part, parts, *mark)
            for f in (file, *file.claimed)
        ]
        pieces.append(stitch(training))
    return pieces


def _trace(attempts: list[Piece]) -> Floats:
    if not attempts[0].is_run:
        return np.empty(0)
    lead = attempts[0].lead
    later = [piece.curves[lead.name].values for piece in attempts[1:] if lead.name in piece.curves]
    return np.concatenate([lead.values, *later]) if later else lead.values


def _cut(fragment: Fragment) -> Iterator[Fragment]:
    columns = _named_apart([column for column in fragment.columns if len(column)])
    # A sparse metric that falls back alone (the best score, printed again) is no restart.
    counter = max((c for c in columns if not c.closing), key=len, default=None)
    all_steps = counter.steps if counter else np.empty(0, np.int64)
    falls = np.flatnonzero(all_steps[1:] < all_steps[:-1]) + 1
    if counter is None or not len(falls) or _is_interleaved(counter):
        yield replace(fragment, columns=columns)
        return
    if len(falls) > MAX_RESTARTS:
        raise ReadError(
            f"its step falls back more than the limit of {MAX_RESTARTS:,} times; "
            "name the real step with --pattern"
        )

    edges_of = _once_per_array(lambda column: _edges(column, counter, falls))
    beginning, names = counter.steps[: falls[0]], set[str]()
    for index, (start, end) in enumerate(pairwise(edges_of(counter))):
        steps = counter.steps[start:end]
        parts = (column[slice(*edges_of(column)[index : index + 2])] for column in columns)
        present = [part for part in parts if len(part)]
        resumed = fragment.resumed
        if index:
            # Another script starts at its own first step, which may be later than this one's.
            other = (
                stride_of(steps) != stride_of(beginning) or not {c.name for c in present} <= names
            )
            resumed = bool(steps[0] > beginning[0] and not (other and starts_afresh(steps)))
        if not (index and resumed):
            beginning, names = steps, {column.name for column in present}
        attempt = replace(fragment, columns=present, resumed=resumed)
        if index:
            attempt.start_time = None
        if index < len(falls):
            attempt.status = attempt.end_time = None
            attempt.notes = []
        yield attempt


def _is_interleaved(counter: Column) -> bool:
    """Ranks that print the same values, one lagging: 10, 20, 10, 30, 20. A restart never leaps."""
    steps = counter.steps
    furthest = np.maximum.accumulate(steps)
    if not ((steps[:-1] < furthest[:-1]) & (steps[1:] > furthest[:-1])).any():
        return False
    order = np.argsort(steps, kind="stable")
    again = steps[order[1:]] == steps[order[:-1]]
    same = identical(counter.values[order[1:]], counter.values[order[:-1]])
    return bool(again.any() and same[again].all())


def _edges(column: Column, counter: Column, falls: Ints) -> list[int]:
    """Where each attempt starts in `column`, and where the last one ends."""
    if column.steps is counter.steps:
        return [0, *falls.tolist(), len(column)]
    lines, counter_lines = (
        np.arange(len(c)) if c.lines is None else c.lines for c in (column, counter)
    )
    edges = [0]
    for fall in falls:
        # Between the counter's two records, an evaluation at the start already is the new attempt.
        start = np.searchsorted(lines, counter_lines[fall - 1], "right")
        end = np.searchsorted(lines, counter_lines[fall])
        early = np.flatnonzero(column.steps[start:end] <= counter.steps[fall])
        edges.append(int(start + early[0] if len(early) else end))
    return [*edges, len(column)]


def _named_apart(columns: list[Column]) -> list[Column]:
    """Two metrics never share a name: of `loss` and `train loss`, the plainer keeps it."""
    by_name: dict[str, list[Column]] = defaultdict(list)
    for column in columns:
        if not column.closing:
            by_name[column.name].append(column)
    if len(by_name) > MAX_METRICS:
        raise ReadError(f"it has more than the limit of {MAX_METRICS:,} distinct metrics")
    taken = set(by_name)
    renamed: dict[Column, Column] = {}
    for name, rivals in by_name.items():
        for rival in sorted(rivals, key=lambda column: len(column.original))[1:]:
            split = name.partition("/")[0]
            own = unused(f"{split}/{'_'.join(rival.original.replace('/', ' ').split())}", taken)
            taken.add(own)
            renamed[rival] = replace(rival, name=own)
    return [renamed.get(column, column) for column in columns]


def _tidy(attempt: Fragment, file: File) -> Piece:
    order_of = _once_per_array(lambda column: _last_at_each_step(column.steps))
    piece = Piece(replace(attempt, columns=[]), {}, [], [], [file.path], [], file.live)
    for column in attempt.columns:
        order = order_of(column)
        tidy = replace(column, lines=None)
        tidy = tidy if order is None else tidy[order]
        if tidy.closing:
            piece.closing.append(tidy)
        else:
            piece.curves[tidy.name] = tidy
    return piece


def _last_at_each_step(steps: Ints) -> Ints | None:
    """The points to keep, in step order. None if that is all of them as they are."""
    if (steps[1:] > steps[:-1]).all():
        return None
    order = np.argsort(steps, kind="stable")
    last: Ints = order[np.append(steps[order[1:]] != steps[order[:-1]], True)]
    return last


def _once_per_array(compute: Callable[[Column], T]) -> Callable[[Column], T]:
    """Columns of the same lines share their arrays, and so the answer."""
    answers: dict[tuple[int, int], T] = {}

    def answer(column: Column) -> T:
        key = id(column.steps), id(column.lines)
        if key not in answers:
            answers[key] = compute(column)
        return answers[key]

    return answer
