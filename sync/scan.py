"""From run folders to runs, on as many cores as the work deserves."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from tlsync.assembly.outputs import move_to_outputs
from tlsync.assembly.piece import Piece, stem_of
from tlsync.assembly.runs import assemble
from tlsync.files.file import File
from tlsync.files.folders import RunFolder
from tlsync.fingerprint import company_of
from tlsync.journal import Journal
from tlsync.model import Run
from tlsync.options import Options
from tlsync.reader import Format, Hints
from tlsync.reading import Bundle, Reading, read_files
from tlsync.report import FileReport

# Opening and sniffing a file costs about as much as parsing this many bytes.
FILE_COST = 100_000
# Less work than this is done before a second process has started.
PARALLEL_COST = 30_000_000
TASK_COST = 4_000_000
# A folder with more files than this side by side is a pile of logs, and is shared out.
PILE = 32


def scan(
    folders: Sequence[RunFolder], formats: Sequence[Format], options: Options, journal: Journal
) -> Iterator[list[Run]]:
    """Each folder's runs, in order and the same at any number of jobs."""
    bundles = {part: _bundles(part) for folder in folders for part in folder.parts or [folder]}
    readings = _read_all([bundle for own in bundles.values() for bundle in own], formats, options)
    for folder in folders:
        pieces: dict[RunFolder, list[Piece]] = {part: [] for part in folder.parts or [folder]}
        for part, own in pieces.items():
            for bundle, reading in zip(bundles[part], readings, strict=False):
                own += reading.pieces
                journal.add(*reading.reports)
                journal.listener.advance(len(bundle))
        found = dict.fromkeys(piece.sources[0].uri for own in pieces.values() for piece in own)
        if folder.parts:
            move_to_outputs(*pieces.values())
        runs = [run for part, own in pieces.items() for run in assemble(own, part, options)]
        company = company_of(source for run in runs for source in run.sources)
        for run in runs:
            run.company = company
        used = {source.uri for run in runs for source in run.sources}
        reason = "settings or final results, with no log of a run"
        journal.add(*(FileReport(uri, reason) for uri in found if uri not in used))
        yield runs


def _bundles(folder: RunFolder) -> list[Bundle]:
    """Sets of files that can be read apart, since a reader looks only at a file's own set."""
    if len(folder.files) <= PILE:
        return [folder.files]
    by_stem: dict[str, list[File]] = defaultdict(list)
    for file in folder.files:
        if "tfevents" in file.name or file.uri.rpartition("/")[0] != folder.uri:
            return [folder.files]
        by_stem[stem_of(file.name)].append(file)
    return list(by_stem.values())


def _cost(bundle: Bundle) -> int:
    return sum(file.size + FILE_COST for file in bundle)


def _read_all(
    bundles: list[Bundle], formats: Sequence[Format], options: Options
) -> Iterator[Reading]:
    costs = [_cost(bundle) for bundle in bundles]
    worth_it = sum(costs) - max(costs, default=0) > PARALLEL_COST
    jobs = min(options.jobs or (_cores() if worth_it else 1), len(bundles))
    if jobs <= 1:
        return (read_files(bundle, formats, options.hints) for bundle in bundles)
    from tlsync.workers import in_workers

    read = partial(_read_task, formats=formats, hints=options.hints)
    # Small files cannot exhaust this process's memory, so it reads its share of them.
    return in_workers(read, _tasks(bundles), jobs, joining_in=max(costs) < TASK_COST)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _tasks(bundles: Iterable[Bundle]) -> Iterator[list[Bundle]]:
    task: list[Bundle] = []
    cost = 0
    for bundle in bundles:
        task.append(bundle)
        cost += _cost(bundle)
        if cost >= TASK_COST:
            yield task
            task, cost = [], 0
    if task:
        yield task


def _read_task(task: list[Bundle], formats: Sequence[Format], hints: Hints) -> list[Reading]:
    return [read_files(bundle, formats, hints) for bundle in task]
