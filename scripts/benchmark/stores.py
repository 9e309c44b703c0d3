"""MLflow stores, each started once and emptied between cells."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy
from mlflow_servers import mlflow_server, postgres

from benchmark.curves import WEIGHT_PERIOD, Tally

KINDS = ("sqlite", "postgresql", "http")


@dataclass
class Store:
    uri: str
    # The database behind it.
    backend: str

    def tally(self) -> Tally:
        sums = f"count(*), sum(step), sum(value * (step % {WEIGHT_PERIOD}))"
        with self._connection() as connection:
            found = connection.execute(sqlalchemy.text(f"SELECT {sums} FROM metrics")).one()
        return Tally(found[0], int(found[1] or 0), found[2] or 0)

    def empty(self) -> None:
        with self._connection() as connection:
            for table in ("metrics", "latest_metrics", "params", "tags", "runs"):
                connection.exec_driver_sql(f"DELETE FROM {table}")
            connection.exec_driver_sql("VACUUM" if "sqlite" in self.backend else "VACUUM FULL")

    def _connection(self) -> sqlalchemy.Connection:
        engine = sqlalchemy.create_engine(
            self.backend, isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool
        )
        return engine.connect()


class Stores(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._started: dict[str, Store] = {}

    def emptied(self, kind: str) -> Store:
        if kind not in self._started:
            self._started[kind] = self.enter_context(_serving(kind, self._folder))
        self._started[kind].empty()
        return self._started[kind]


@contextmanager
def _serving(kind: str, folder: Path) -> Iterator[Store]:
    from mlflow import MlflowClient

    with ExitStack() as stack:
        uri = backend = f"sqlite:///{folder}/{kind}.db"
        if kind == "postgresql":
            uri = backend = stack.enter_context(postgres(folder))
        MlflowClient(backend).get_experiment("0")  # which creates the tables
        if kind == "http":
            uri = stack.enter_context(mlflow_server(folder, backend))
        yield Store(uri, backend)
