"""The last stage: a run folder's pieces become runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tlsync import status
from tlsync.assembly.copies import CROWDED, merge_copies
from tlsync.assembly.merging import combine
from tlsync.assembly.piece import Piece, stem_of
from tlsync.assembly.resumes import stitch_across_files
from tlsync.assembly.run_names import run_names, says_nothing
from tlsync.assembly.timing import never_decreasing, times_at
from tlsync.files.folders import RunFolder
from tlsync.fragment import EPOCH, LAST_STEP, Column
from tlsync.model import Run, Series, Source, Status
from tlsync.names import canonical, unused
from tlsync.options import Options
from tlsync.params import without_secrets
from tlsync.precision import agree
from tlsync.secrets import mask

_TRAINING_AVERAGE = "train/train_loss"


def assemble(pieces: Sequence[Piece], folder: RunFolder, options: Options) -> list[Run]:
    """The folder's runs. Their names may still clash."""
    trainings = [piece for piece in pieces if piece.is_run]
    if len(trainings) > 1:
        trainings = merge_copies(stitch_across_files(trainings))
    extras = [piece for piece in pieces if not piece.is_run]
    namesakes: dict[str, list[Piece]] = defaultdict(list)
    for extra in extras:
        namesakes[extra.stem].append(extra)
    crowded = min(len(trainings), len(extras)) > CROWDED
    runs = []
    for piece, name in zip(trainings, run_names(trainings, folder), strict=True):
        for extra in namesakes[stem_of(piece.paths[-1])] if crowded else extras:
            if _belongs(extra, piece, alone=len(trainings) == 1):
                piece = _with_extra(piece, extra)
        run = _finish(piece, options.run_name or name, options)
        run.home, run.collection = folder.uri, folder.collection
        run.folders = tuple(filter(None, folder.path.split("/")))
        runs.append(run)
    return runs


def _belongs(extra: Piece, piece: Piece, *, alone: bool) -> bool:
    """Whether a config, a result file or a traceback is about this training."""
    if extra.about.status is Status.FAILED:
        last_of_file = piece.sources[-1].part == piece.sources[-1].parts - 1
        return last_of_file and piece.paths[-1].startswith(extra.paths[0].removesuffix("err"))
    if not extra.closing:
        # Among many named logs, nothing says whose a `config.json` is.
        return alone or extra.stem == piece.stem or any(map(says_nothing, piece.paths))
    own = {column.name: column for column in (*piece.curves.values(), *piece.closing)}
    shared = {
        column.name: bool(agree(column.values[-1:], own[column.name].values[-1:])[0])
        for column in extra.closing
        if column.name in own and column.name != EPOCH
    }
    if _TRAINING_AVERAGE in shared:
        return shared[_TRAINING_AVERAGE]
    # Beside an unfinished training, results are left over from an earlier one.
    unfinished = (piece.live and not piece.about.status) or piece.about.status is Status.KILLED
    return not unfinished and (alone or (bool(shared) and all(shared.values())))


def _with_extra(piece: Piece, extra: Piece) -> Piece:
    about = replace(
        piece.about,
        params=extra.about.params | piece.about.params,
        tags=extra.about.tags | piece.about.tags,
        notes=piece.about.notes + extra.about.notes,
    )
    if about.status is not Status.FINISHED:
        about.status = extra.about.status or about.status
    closing = piece.closing + extra.closing
    return replace(piece, about=about, closing=closing, sources=piece.sources + extra.sources)


def _finish(piece: Piece, name: str, options: Options) -> Run:
    about = replace(piece.about, notes=list(piece.about.notes))
    columns = _named(_with_closing(piece), options, about.notes)
    series = {}
    for metric, column in columns.items():
        assert column.times is not None
        series[metric] = Series(column.steps, column.values, never_decreasing(column.times))
    first = min(float(one.times[0]) for one in series.values())
    last = max(float(one.times[-1]) for one in series.values())
    newest: Source = max(piece.sources, key=lambda source: (source.parts > 0, source.mtime))
    followed = newest.part < newest.parts - 1 and about.label is None
    if followed or (about.status and about.end_time):
        ending = about.status or Status.FINISHED
    else:
        ending = status.settle(about.status, newest.uri, newest.mtime, watched=piece.live)
    return Run(
        mask(name),
        series,
        without_secrets(about.params),
        {key: str(value) for key, value in without_secrets(about.tags).items()},
        ending,
        start_time=min(about.start_time or first, first),
        end_time=max(about.end_time or last, last),
        user=about.user,
        sources=piece.sources,
        traces=piece.traces,
        reading=options.reading,
        step_basis=about.step_basis,
        time_basis=about.time_basis,
        evidence=about.evidence,
        notes=list(dict.fromkeys(about.notes)),
        epoch_metric=next((m for m, c in columns.items() if canonical(c.name) == EPOCH), None),
    )


def _with_closing(piece: Piece) -> list[Column]:
    columns = dict(piece.curves)
    for column in piece.closing:
        if column.steps[-1] == LAST_STEP:
            steps = np.array([piece.last_step])
            column = replace(column[-1:], steps=steps, times=times_at(steps, piece.lead))
        curve = columns.get(column.name)
        columns[column.name] = column if curve is None else combine(curve, column)
    return list(columns.values())


def _named(columns: list[Column], options: Options, notes: list[str]) -> dict[str, Column]:
    """Under `--metric-names` and `--rename`, which never merge two metrics."""
    if options.metric_names == "canonical" and not options.rename:
        return {column.name: column for column in columns}
    named: dict[str, Column] = {}
    for column in columns:
        name = column.original if options.metric_names == "original" else column.name
        if name in named:
            name = column.name  # `loss` on a training line and on a validation line
        name = options.rename.get(name) or options.rename.get(column.original, name)
        if (free := unused(name, named)) != name:
            notes.append(f"{column.name} is named {free}, since {name} is taken")
        named[free] = column
    return named
