"""Choosing the way into a store, without creating or migrating one by accident."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

from tlsync.adapters.mlflow import client, schema
from tlsync.adapters.mlflow.address import Address
from tlsync.adapters.mlflow.client_store import ClientStore
from tlsync.adapters.mlflow.databases import Database, Postgres, Sqlite
from tlsync.adapters.mlflow.sql_store import SqlStore, is_familiar
from tlsync.adapters.mlflow.store import Store
from tlsync.errors import SinkError


def open_store(address: Address, cleanup: ExitStack) -> Store | None:
    """None if there is no store yet."""
    if address.path and not (address.path.exists() and address.path.stat().st_size):
        return None
    if not address.is_database:
        return ClientStore(address)
    if address.kind not in ("sqlite", "postgresql"):
        return ClientStore(address) if _other_database_exists(address) else None
    with ExitStack() as attempt:
        db: Database = Sqlite(address.path) if address.path else Postgres(address)
        attempt.enter_context(closing(db))
        if not _exists(address, db.tables(), db.query):
            return None
        if not is_familiar(db):
            return ClientStore(address)
        cleanup.push(attempt.pop_all())
        return SqlStore(db, address)


def create_store(address: Address) -> None:
    if address.kind == "sqlite" and address.path:
        Sqlite.create(address.path)
    elif address.kind == "postgresql":
        with Postgres(address).advisory_lock("create"):
            client.create_store(address.uri)
    else:
        client.create_store(address.uri)


def _exists(address: Address, tables: set[str], query: Callable[[str], Any]) -> bool:
    """Raises for a store of another version."""
    revisions = []
    if "alembic_version" in tables:
        revisions = query("SELECT version_num FROM alembic_version").fetchall()
    has_experiments = "experiments" in tables and query("SELECT 1 FROM experiments").fetchall()
    if address.path and not {"experiments", "runs"} <= tables:
        raise SinkError("that database is not an MLflow store; choose another --tracking-uri")
    # A database server's store whose creation was cut short has neither, and is made again.
    if not (revisions or has_experiments or address.path):
        return False
    schema.require_current(revisions[0][0] if revisions else None, address)
    return True


def _other_database_exists(address: Address) -> bool:
    import sqlalchemy

    with sqlalchemy.create_engine(address.uri, poolclass=sqlalchemy.NullPool).connect() as db:
        return _exists(address, set(sqlalchemy.inspect(db).get_table_names()), db.exec_driver_sql)
