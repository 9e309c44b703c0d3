"""The runs of a SQLite store of any MLflow version, read without MLflow and without a write."""

from __future__ import annotations

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tlsync.adapters.mlflow import tags
from tlsync.adapters.mlflow.legal import POINT
from tlsync.adapters.mlflow.tracked import Tracked
from tlsync.errors import NotALog, ReadError
from tlsync.files.file import File
from tlsync.fragment import Fragment
from tlsync.model import Ints

BATCH_ROWS = 32_000
_TABLES = {"experiments", "runs", "metrics", "params", "tags"}


def read_sqlite(file: File) -> Iterator[Fragment]:
    try:
        with ExitStack() as cleanup:
            db = cleanup.enter_context(closing(_connect(file, cleanup)))
            db.text_factory = lambda raw: raw.decode(errors="replace")
            db.execute("PRAGMA trusted_schema = OFF")
            db.execute("BEGIN")  # one view of a store that is being written
            tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            if not _TABLES.issubset(name for (name,) in tables):
                return
            # Found beside the logs that it was made from, it would give each of their runs twice.
            runs = _runs(
                db, {tags.SUPERSEDED_BY} if file.named else {tags.SUPERSEDED_BY, tags.RECORD}
            )
            if runs:
                _add_metrics(db, runs)
    except (sqlite3.Error, ValueError, TypeError, OverflowError) as error:
        raise ReadError(
            f"the SQLite file cannot be read ({error}); if it is damaged, try sqlite3's .recover"
        ) from error
    if not (measured := [run.id for run in runs.values() if run.metrics]):
        hint = "" if file.named else "; those that tlsync wrote are read if it is given as a PATH"
        raise NotALog(f"an MLflow store without a run to import{hint}")
    yield from (runs.pop(run_id).fragment() for run_id in measured)


def _connect(file: File, cleanup: ExitStack) -> sqlite3.Connection:
    # Until a checkpoint, the newest rows of a store in WAL mode are in this file.
    log = next((other for other in file.folder if other.uri == f"{file.uri}-wal"), None)
    if log:
        file.claim(log)
    if file.local_path:
        path = Path(file.local_path).absolute()
    else:
        path = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "store")
        for source, target in ((file, path), (log, Path(f"{path}-wal"))):
            if source:
                with source.open() as stream, target.open("wb") as copy:
                    shutil.copyfileobj(stream, copy)
    # Even to read a store in WAL mode that nobody has open, SQLite would create files beside it.
    at_rest = file.head[18:19] == b"\2" and not Path(f"{path}-wal").exists()
    return sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable={at_rest:d}", uri=True, timeout=30)


def _runs(db: sqlite3.Connection, unwanted_tags: set[str]) -> dict[str, Tracked]:
    """Oldest first, and without the deleted ones."""
    rows = db.execute(
        "SELECT r.run_uuid || '', r.name || '', r.user_id || '', r.status, r.start_time + 0, "
        "r.end_time + 0, e.name || '' FROM runs r LEFT JOIN experiments e USING (experiment_id) "
        "WHERE r.lifecycle_stage IS NOT 'deleted' AND e.lifecycle_stage IS NOT 'deleted' "
        "ORDER BY r.rowid"
    )
    runs = {row[0]: Tracked(*row) for row in rows}
    for table in ("params", "tags"):
        select = f"SELECT run_uuid, key || '', value || '' FROM {table}"
        for run_id, key, value in db.execute(select):
            if run_id in runs and key is not None:
                getattr(runs[run_id], table)[key] = value or ""
    return {run_id: run for run_id, run in runs.items() if unwanted_tags.isdisjoint(run.tags)}


def _add_metrics(db: sqlite3.Connection, runs: dict[str, Tracked]) -> None:
    """The index tells each series' rows. To fetch them by it would jump from page to page."""
    series, rowids = [], []
    for run_id, key, listed in db.execute(
        "SELECT run_uuid, key || '', group_concat(rowid) FROM metrics GROUP BY run_uuid, key"
    ):
        series.append((run_id, key))
        rowids.append(_integers(listed))
    if series:
        ends = np.cumsum(list(map(len, rowids)))
        table = _points(db, np.concatenate(rowids))
        for (run_id, key), points in zip(series, np.split(table, ends[:-1]), strict=True):
            if run_id in runs and key is not None:
                runs[run_id].metrics[key] = points


def _points(db: sqlite3.Connection, rowids: Ints) -> NDArray[np.void]:
    """Every row of the table, in the order of `rowids`.

    sqlite3 is slow to hand over rows, so whole columns are asked for. Integers come as one text.
    As text a value would lose digits, so each is passed to a function that keeps it.
    """
    columns = {row[0] for row in db.execute("SELECT * FROM metrics LIMIT 0").description}
    step = "step" if "step" in columns else "0"
    value = "CASE WHEN NOT is_nan THEN value END" if "is_nan" in columns else "value"
    select = (
        f"SELECT group_concat(CAST({step} AS INT)), group_concat(CAST(timestamp AS INT)), "
        f"count(keep({value})) FROM metrics WHERE rowid BETWEEN ? AND ?"
    )
    values: list[float | None] = []
    db.create_function("keep", 1, values.append)
    points, order = np.empty(len(rowids), POINT), np.argsort(rowids, kind="stable")
    for at in np.split(order, range(BATCH_ROWS, len(order), BATCH_ROWS)):
        steps, times, _ = db.execute(select, rowids[at[[0, -1]]].tolist()).fetchone()
        points["step"][at], points["timestamp"][at] = _integers(steps), _integers(times)
        points["value"][at] = np.fromiter(values, np.float64)
        values.clear()
    return points


def _integers(listed: str) -> Ints:
    return np.fromstring(listed, np.int64, sep=",")
