"""SQLite and PostgreSQL, as far as they differ."""

from __future__ import annotations

import os
import sqlite3
import tempfile
import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from tlsync.adapters.mlflow import client, legal
from tlsync.adapters.mlflow.address import Address, sqlite_uri
from tlsync.errors import SinkError
from tlsync.locks import machine_lock
from tlsync.model import Series

METRIC_COLUMNS = "run_uuid, key, value, timestamp, step, is_nan"


def marks(count: int, mark: str = "?") -> str:
    return ", ".join([mark] * count)


def metric_columns(series: Series) -> list[np.ndarray]:
    """The last four of `METRIC_COLUMNS`."""
    is_nan = np.isnan(series.values)
    values = np.where(is_nan, 0.0, series.values).clip(-legal.LARGEST, legal.LARGEST)
    values += 0.0  # -0.0 becomes 0.0, as it does through MLflow's client
    return [values, legal.milliseconds(series.times), series.steps, is_nan]


class Database(ABC):
    """An open connection. Queries mark their arguments with `?`."""

    # Keeps this transaction's reading valid until it ends.
    BEGIN: str
    LOCK_ROWS: str
    connection: Any

    @abstractmethod
    def query(self, sql: str, *arguments: object) -> Any:
        """A cursor."""

    @abstractmethod
    def tables(self) -> set[str]: ...

    @abstractmethod
    def insert_points(self, run_id: str, key: str, series: Series) -> None: ...

    @abstractmethod
    def gather_statistics(self) -> None:
        """Without them, a database looks for one run's history among the points of all runs."""

    def columns(self, table: str) -> set[str]:
        return {column[0] for column in self.query(f"SELECT * FROM {table} LIMIT 0").description}

    def insert(self, into: str, rows: Sequence[Sequence[object]], suffix: str = "") -> None:
        for start in range(0, len(rows), 100):
            some = rows[start : start + 100]
            values = marks(len(some), f"({marks(len(some[0]))})")
            self.query(f"INSERT INTO {into} VALUES {values} {suffix}", *chain.from_iterable(some))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """After an error, closing the connection rolls back."""
        self.query(self.BEGIN)
        yield
        self.query("COMMIT")

    def close(self) -> None:
        self.connection.close()


class Sqlite(Database):
    BEGIN = "BEGIN IMMEDIATE"
    LOCK_ROWS = ""
    # With 4 arguments a row, this is under the 999 that any SQLite takes in one statement.
    _ROWS = 240
    _CHUNK = 200 * _ROWS
    # Statistics of fewer runs would not show that a run narrows a search.
    _MANY_RUNS = 50

    def __init__(self, path: Path) -> None:
        self.connection = sqlite3.connect(
            f"{path.as_uri()}?mode=rw",
            uri=True,
            timeout=120,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=2 * self._ROWS,
        )
        self.query("PRAGMA cache_size = -32000")  # KB

    def query(self, sql: str, *arguments: object) -> Any:
        return self.connection.execute(sql, arguments)

    def tables(self) -> set[str]:
        return {name for (name,) in self.query("SELECT name FROM sqlite_master WHERE type='table'")}

    def insert_points(self, run_id: str, key: str, series: Series) -> None:
        for start in range(0, len(series), self._CHUNK):
            *numbers, is_nan = metric_columns(series[start : start + self._CHUNK])
            cells: list[object] = [None] * (4 * len(is_nan))
            for offset, column in enumerate([*numbers, is_nan.view(np.uint8)]):
                cells[offset::4] = column.tolist()
            for first in range(0, len(cells), 4 * self._ROWS):
                some = cells[first : first + 4 * self._ROWS]
                self.connection.execute(_insert_metrics(len(some) // 4), [run_id, key, *some])

    def gather_statistics(self) -> None:
        counted = "SELECT 1 FROM sqlite_stat1 WHERE tbl = 'metrics'"
        if "sqlite_stat1" in self.tables() and self.query(counted).fetchone():
            return
        if self.query("SELECT count(*) FROM runs").fetchone()[0] >= self._MANY_RUNS:
            self.query("PRAGMA analysis_limit = 1000000")
            self.query("ANALYZE metrics")

    @staticmethod
    def create(path: Path) -> None:
        """MLflow's migrations are not atomic, so they run elsewhere and the result is moved in."""
        path = path.resolve()
        with machine_lock(f"create {path}"), tempfile.TemporaryDirectory() as folder:
            if path.exists() and path.stat().st_size:
                return
            path.parent.mkdir(parents=True, exist_ok=True)
            beside = Path(f"{path}-new")
            try:
                with beside.open("wb") as copy:  # an unwritable folder fails before the slow part
                    client.create_store(sqlite_uri(built := Path(folder, "mlflow.db")))
                    copy.write(built.read_bytes())
                    copy.flush()
                    os.fsync(copy.fileno())
                # SQLite would play a deleted store's journal into the new one.
                for leftover in ("-journal", "-wal"):
                    Path(f"{path}{leftover}").unlink(missing_ok=True)
                beside.replace(path)
            finally:
                beside.unlink(missing_ok=True)


@cache
def _insert_metrics(rows: int) -> str:
    # OR FAIL spares SQLite a journal for each statement: the transaction is rolled back anyway.
    values = marks(rows, "(?1, ?2, ?, ?, ?, ?)")
    return f"INSERT OR FAIL INTO metrics ({METRIC_COLUMNS}) VALUES {values}"


class Postgres(Database):
    # Checking that each point's run exists is two fifths of the server's work, and needless: the
    # transaction holds that run. Where it is allowed and skips no one's trigger, it is left out.
    BEGIN = (
        "BEGIN; SELECT set_config('session_replication_role', 'replica', true) "
        "WHERE current_setting('is_superuser') = 'on' AND NOT EXISTS ("
        "SELECT FROM pg_trigger WHERE NOT tgisinternal AND tgrelid::regclass::text "
        "IN ('experiments', 'runs', 'metrics', 'latest_metrics', 'params', 'tags'))"
    )
    LOCK_ROWS = "FOR UPDATE"
    _CHUNK = 100_000

    def __init__(self, address: Address) -> None:
        try:
            import psycopg2
        except ImportError as error:
            raise SinkError('PostgreSQL needs `pip install ".[postgresql]"`') from error
        from sqlalchemy import make_url

        url = make_url(address.uri)
        named = url.translate_connect_args(username="user", database="dbname")
        self.connection = psycopg2.connect(**{"connect_timeout": 5, **named, **url.query})
        self.connection.autocommit = True
        self.connection.set_client_encoding("UTF8")

    def query(self, sql: str, *arguments: object) -> Any:
        cursor = self.connection.cursor()
        cursor.execute(sql.replace("?", "%s"), arguments)
        return cursor

    def tables(self) -> set[str]:
        visible = "SELECT tablename FROM pg_tables WHERE schemaname = ANY(current_schemas(false))"
        return {name for (name,) in self.query(visible)}

    def gather_statistics(self) -> None:
        """Autovacuum does."""

    def insert_points(self, run_id: str, key: str, series: Series) -> None:
        for start in range(0, len(series), self._CHUNK):
            columns = metric_columns(series[start : start + self._CHUNK])
            texts = [np.array(run_id.encode()), np.array(key.encode())]
            self.connection.cursor().copy_expert(
                f"COPY metrics ({METRIC_COLUMNS}) FROM STDIN (FORMAT binary)",
                BytesIO(_binary_copy([*texts, *columns], len(columns[0]))),
                size=1 << 18,
            )

    @contextmanager
    def advisory_lock(self, purpose: str) -> Iterator[None]:
        """Held until the connection closes, as it does here or when the process dies."""
        number = zlib.crc32(f"tlsync {purpose}".encode())
        try:
            # Waiting inside the driver would not end at Ctrl-C.
            while not self.query("SELECT pg_try_advisory_lock(?)", number).fetchone()[0]:
                time.sleep(0.1)
            yield
        finally:
            self.close()


def _binary_copy(columns: Sequence[np.ndarray], count: int) -> bytes:
    """A row is its number of fields, then each field's length and bytes, all big-endian."""
    fields: list[np.ndarray] = [np.array(len(columns), np.int16)]
    for column in columns:
        fields += [np.array(column.itemsize, np.int32), column]
    rows = np.empty(
        count, [(str(at), one.dtype.newbyteorder(">")) for at, one in enumerate(fields)]
    )
    for at, one in enumerate(fields):
        rows[str(at)] = one
    return b"PGCOPY\n\xff\r\n\0" + bytes(8) + rows.tobytes() + b"\xff\xff"
