"""The runs of a SQLite store of any MLflow version, read without MLflow and without a write."""

from __future__ import annotations

import shutil
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tlsync.adapters.mlflow import tags
from tlsync.adapters.mlflow.legal import POINT
from tlsync.adapters.mlflow.tracked import Tracked
from tlsync.errors import NotALog, ReadError
from tlsync.files.file import File
from tlsync.fragment import Fragment

_TABLES = {"experiments", "runs", "metrics", "params", "tags"}
_ROWS_AT_ONCE = 50_000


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
            db.text_factory = bytes
            histories = _histories(db) if runs else {}
    except (sqlite3.Error, ValueError, TypeError, OverflowError) as error:
        raise ReadError(
            f"the SQLite file cannot be read ({error}); if it is damaged, try sqlite3's .recover"
        ) from error
    if not runs.keys() & histories.keys():
        hint = "" if file.named else "; those that tlsync wrote are read if it is given as a PATH"
        raise NotALog(f"an MLflow store without a run to import{hint}")
    for run_id in [run_id for run_id in runs if run_id in histories]:
        run = runs.pop(run_id)
        run.metrics = {key: np.concatenate(parts) for key, parts in histories.pop(run_id).items()}
        yield run.fragment()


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


def _histories(db: sqlite3.Connection) -> dict[str, dict[str, list[NDArray[np.void]]]]:
    """By run and metric, from one pass: older stores have no index by run."""
    columns = {row[0] for row in db.execute("SELECT * FROM metrics LIMIT 0").description}
    step = "step" if "step" in columns else "0"
    value = "CASE WHEN NOT is_nan THEN value END" if "is_nan" in columns else "value"
    rows = db.execute(f"SELECT run_uuid || ' ' || key, {step}, {value}, timestamp FROM metrics")
    numbers: dict[bytes, int] = defaultdict(count().__next__)
    parts: dict[int, list[NDArray[np.void]]] = defaultdict(list)
    row_type = np.dtype([("series", object), *POINT.descr])
    while len(chunk := np.array(rows.fetchmany(_ROWS_AT_ONCE), row_type)):
        series = np.fromiter(map(numbers.__getitem__, chunk["series"]), np.int64)
        order = np.argsort(series, kind="stable")
        points = chunk[["step", "value", "timestamp"]].astype(POINT)[order]
        present, starts = np.unique(series[order], return_index=True)
        for number, part in zip(present.tolist(), np.split(points, starts[1:]), strict=True):
            parts[number].append(part)
    histories: dict[str, dict[str, list[NDArray[np.void]]]] = defaultdict(dict)
    for name, number in numbers.items():
        run_id, _, key = (name or b"").decode(errors="replace").partition(" ")
        histories[run_id][key] = parts[number]
    return histories
