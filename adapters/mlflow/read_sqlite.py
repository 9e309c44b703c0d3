"""The runs of a SQLite store of any MLflow version, read without MLflow and without a write."""

from __future__ import annotations

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

import numpy as np

from tlsync.adapters.mlflow import tags
from tlsync.adapters.mlflow.legal import POINT
from tlsync.adapters.mlflow.tracked import Tracked
from tlsync.errors import NotALog, ReadError
from tlsync.files.file import File
from tlsync.fragment import Fragment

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
    """In one pass, since a query for each series is slow in older stores, which lack its index."""
    columns = {row[0] for row in db.execute("SELECT * FROM metrics LIMIT 0").description}
    step = "step" if "step" in columns else "0"
    value = "CASE WHEN NOT is_nan THEN value END" if "is_nan" in columns else "value"
    points = db.execute(f"SELECT {step}, {value}, timestamp FROM metrics ORDER BY run_uuid, key")
    for run_id, key, length in db.execute(
        "SELECT run_uuid, key || '', count(*) FROM metrics "
        "GROUP BY run_uuid, key ORDER BY run_uuid, key"
    ):
        series = np.fromiter(islice(points, length), POINT)
        if run_id in runs and key is not None:
            runs[run_id].metrics[key] = series
