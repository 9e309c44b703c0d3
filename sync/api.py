"""The library's front door, and the only place where the core names an adapter."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from itertools import chain, islice
from typing import TYPE_CHECKING, Unpack, cast

from tlsync.adapters import registry
from tlsync.errors import ReadError, SinkError, TlsyncError, UsageError
from tlsync.files.folders import RunFolder, discover
from tlsync.files.overwriting import writable
from tlsync.journal import Journal, Listener
from tlsync.model import Param, Run
from tlsync.names import unused
from tlsync.options import Options, ReadArguments, SyncArguments
from tlsync.reader import Format
from tlsync.report import Outcome, Report, RunReport
from tlsync.scan import scan

if TYPE_CHECKING:
    import pandas as pd

    from tlsync.sink import Sink

Path = str | os.PathLike[str]
Sources = Path | Run | Iterable[Path] | Iterable[Run]


def formats() -> Sequence[Format]:
    """What can be read, in the order in which readers are asked."""
    return registry.formats()


def read(
    paths: Path | Iterable[Path],
    *,
    report: Report | None = None,
    listener: Listener | None = None,
    **options: Unpack[ReadArguments],
) -> Iterator[Run]:
    """Yield the runs found in files, folders, archives or URLs.

    Pass a `Report` to learn which files were skipped or failed, and why. Without one, a log that
    cannot be read raises `ReadError` after all other runs have been yielded.
    """
    journal = Journal(report or Report(), listener or Listener())
    runs = _read(_sorted_out(paths)[0], Options(**options), journal)
    return runs if report else _raising_at_the_end(runs, journal.report)


def from_frame(
    frame: pd.DataFrame,
    name: str,
    *,
    params: Mapping[str, Param] | None = None,
    tags: Mapping[str, str] | None = None,
) -> Run:
    """A run from a DataFrame: a column a metric, or `metric` and `value` columns."""
    from tlsync.adapters.tables.dataframe import fragments_of_frame
    from tlsync.assembly.attempts import pieces_of
    from tlsync.assembly.runs import assemble
    from tlsync.files.file import File

    try:
        pieces = pieces_of(fragments_of_frame(frame), File.from_bytes(b"", name, time.time()), "")
    except TlsyncError as error:
        raise UsageError(f"the frame for {name!r} is no run: {error}") from error
    runs = assemble(pieces, RunFolder("", "", "tlsync"), Options())
    if len(runs) != 1:
        raise UsageError(f"the frame for {name!r} holds {len(runs)} runs; pass one at a time")
    run = runs[0]
    run.name, run.sources = name, []
    run.params |= params or {}
    run.tags |= tags or {}
    return run


def export(
    sources: Sources,
    out: Path,
    *,
    listener: Listener | None = None,
    **options: Unpack[ReadArguments],
) -> Report:
    """Write one row a point to a .csv, .parquet or .jsonl file."""
    from tlsync.adapters.tables.export import write_table

    journal = Journal(Report(os.fspath(out)), listener or Listener())
    paths, given = _sorted_out(sources)
    runs = _read(paths, Options(**options), journal, given, avoid=[writable(out, paths, "--out")])
    try:
        write_table(runs, os.fspath(out))
    except SinkError as error:
        journal.report.error = str(error)
    return journal.report


def to_tensorboard(
    sources: Sources, out: Path = "tensorboard_logs", **options: Unpack[SyncArguments]
) -> Report:
    """Sync paths or `Run`s into a folder of event files, one subfolder a run."""
    from tlsync.adapters.tensorboard.sink import TensorBoardSink

    return _sync(sources, TensorBoardSink(os.fspath(out)), restore_deleted=False, **options)


def open_tensorboard(out: Path = "tensorboard_logs") -> None:
    """Serve `out` with TensorBoard on loopback and open it in a browser, until Ctrl-C."""
    from tlsync.adapters.tensorboard.launch import serve

    serve(os.fspath(out))


def to_mlflow(
    sources: Sources,
    tracking_uri: str | None = None,
    *,
    experiment: str | None = None,
    tags: Mapping[str, str] | None = None,
    user: str | None = None,
    attach_logs: bool = False,
    restore_deleted: bool = False,
    **options: Unpack[SyncArguments],
) -> Report:
    """Sync paths or `Run`s into MLflow: MLFLOW_TRACKING_URI or sqlite:///mlflow.db by default."""
    from tlsync.adapters.mlflow.sink import MlflowSink

    tags = {key: str(value) for key, value in (tags or {}).items()}
    sink = MlflowSink(
        tracking_uri, experiment=experiment, tags=tags, user=user, attach_logs=attach_logs
    )
    return _sync(sources, sink, restore_deleted=restore_deleted, **options)


def _sync(
    sources: Sources, sink: Sink, *, restore_deleted: bool, **arguments: Unpack[SyncArguments]
) -> Report:
    from tlsync.pipeline import Job, sync_once

    dry_run, verify = arguments.pop("dry_run", False), arguments.pop("verify", False)
    replace, watch = arguments.pop("replace", False), arguments.pop("watch", False)
    scheduler, report_file = arguments.pop("scheduler", None), arguments.pop("report", None)
    journal = Journal(Report(sink.location, dry_run), arguments.pop("listener", None) or Listener())
    options = Options(**arguments)  # type: ignore[misc]  # the other keys have been popped
    job = Job(sink, _formats(options), options, dry_run, verify, replace, restore_deleted)
    paths, runs = _sorted_out(sources)
    if watch and (dry_run or scheduler or not paths):
        raise UsageError("--watch needs a path, and goes with neither --dry-run nor --scheduler")

    with ExitStack() as stack:
        stack.enter_context(closing(sink))
        avoid = list(sink.local_paths)
        if report_file:
            avoid.append(writable(report_file, paths, "--report"))
            try:
                journal.lines = stack.enter_context(open(report_file, "w", encoding="utf-8"))
            except OSError as error:
                raise UsageError(f"--report {report_file}: {error.strerror}") from error
        if watch:
            from tlsync.watch.loop import follow

            follow(job, paths, avoid, journal, None if watch is True else watch)
        else:
            folders, left_out = discover(paths, options, avoid)
            journal.add(*left_out)
            listed = {file.uri for folder in folders for file in folder.files}
            sync_once(job, folders, listed, journal, runs, scheduler)
    return journal.report


def _read(
    paths: Sequence[str],
    options: Options,
    journal: Journal,
    given: Iterable[Run] = (),
    avoid: Sequence[str] = (),
) -> Iterator[Run]:
    """Wrong usage is raised by the call, not by the first `next`."""
    chosen = _formats(options)
    folders, left_out = discover(paths, options, avoid)
    journal.add(*left_out)
    journal.listener.expect(sum(len(folder.files) for folder in folders))

    def runs() -> Iterator[Run]:
        taken: set[str] = set()
        for run in chain(chain.from_iterable(scan(folders, chosen, options, journal)), given):
            run.name = unused(run.name, taken, "-")
            taken.add(run.name)
            journal.add(RunReport.of(run, Outcome.READ))
            yield run

    return runs()


def _raising_at_the_end(runs: Iterator[Run], report: Report) -> Iterator[Run]:
    yield from runs
    if failures := [f"{file.path}: {file.reason}" for file in report.files if file.failed]:
        raise ReadError("\n".join(failures))


def _formats(options: Options) -> Sequence[Format]:
    name = options.reader or ("text" if options.pattern else None)
    if name is None:
        return formats()
    if chosen := [format for format in formats() if format.name == name][:1]:
        return chosen
    names = ", ".join(format.name for format in formats())
    raise UsageError(f"--reader {name}: no such reader; choose from {names}")


def _sorted_out(sources: Sources) -> tuple[list[str], Iterable[Run]]:
    """The paths or the runs. An iterator of runs stays lazy, so it may be an archive's worth."""
    items = iter([sources] if isinstance(sources, str | os.PathLike | Run) else sources)
    first = list(islice(items, 1))
    if first and isinstance(first[0], Run):
        from tlsync.given import checked

        return [], map(checked, chain(first, items))
    paths = [*first, *items]
    if any(isinstance(path, Run) for path in paths):
        raise UsageError("give either paths or runs, not both")
    return [os.fspath(path) for path in cast("list[Path]", paths)], ()
