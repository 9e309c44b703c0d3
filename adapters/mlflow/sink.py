"""MLflow as a destination."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tlsync.adapters.mlflow import client, legal, tags
from tlsync.adapters.mlflow.address import Address
from tlsync.adapters.mlflow.client_store import ClientStore
from tlsync.adapters.mlflow.databases import Postgres
from tlsync.adapters.mlflow.draft import Draft, Options, experiment_of
from tlsync.adapters.mlflow.failures import explain
from tlsync.adapters.mlflow.opening import create_store, open_store
from tlsync.adapters.mlflow.sql_store import artifact_root
from tlsync.adapters.mlflow.store import Store
from tlsync.errors import SinkError
from tlsync.locks import machine_lock
from tlsync.model import Run, Series
from tlsync.sink import Change, Stored

_LOCAL_UI = "http://127.0.0.1:5000"
_MAX_LINKS = 5


class MlflowSink:
    single_precision = False
    append_only = False

    def __init__(
        self,
        tracking_uri: str | None = None,
        *,
        experiment: str | None = None,
        tags: Mapping[str, str] | None = None,
        user: str | None = None,
        attach_logs: bool = False,
    ) -> None:
        self._address = Address.of(tracking_uri)
        self._options = Options(experiment, user, dict(tags or {}), attach_logs)
        self._experiment = experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME")
        self._store: Store | None = None
        self._cleanup = ExitStack()

    @property
    def location(self) -> str:
        return str(self._address)

    @property
    def local_paths(self) -> Sequence[str]:
        path = self._address.path
        paths = [f"{path}{end}" for end in ("", "-journal", "-wal", "-shm", "-new")] if path else []
        # Attached logs go there. The same folder may be a file store that is being imported.
        if self._address.is_database and not any(artifact_root().glob("*/meta.yaml")):
            paths.append(str(artifact_root()))
        return paths

    @contextmanager
    def lock(self) -> Iterator[None]:
        address = self._address
        with ExitStack() as held:
            with self._guarded():
                if address.kind == "postgresql":
                    held.enter_context(Postgres(address).advisory_lock("sync"))
                else:
                    name = address.path.resolve() if address.path else self.location.rstrip("/")
                    held.enter_context(machine_lock(f"sync {name}"))
            yield

    def runs(self) -> list[Stored]:
        with self._guarded():
            store = self._existing()
            return [
                Stored(
                    run.id,
                    run.name,
                    tags.record_in(run.tags, run.id),
                    run.experiment,
                    bool(run.deleted),
                )
                for run in (store.listing(self._options.only_experiment) if store else ())
                if tags.SUPERSEDED_BY not in run.tags
            ]

    def read(self, stored: Stored) -> dict[str, Series]:
        with self._guarded():
            store = self._existing()
            return store.history(stored.id) if store else {}

    def read_as_viewer(self, stored: Stored) -> dict[str, Series]:
        with self._guarded():
            store = self._existing()
            if store and not isinstance(store, ClientStore):
                store = ClientStore(self._address)
            return store.history(stored.id) if store else {}

    def group_of(self, run: Run) -> str:
        return experiment_of(run, self._experiment)

    def legal_name(self, metric: str) -> str:
        if self._address.is_server and not self._store:
            with self._guarded():
                self._existing()  # an older server accepts less
        return legal.key(metric, self._store.limits if self._store else legal.Limits())

    def write(self, changes: Sequence[Change]) -> list[Stored | SinkError]:
        if not changes:
            return []
        with self._guarded():
            if not self._existing():
                create_store(self._address)
            if not (store := self._existing()):
                raise SinkError("the store was removed as it was created; sync again")
            drafts = [
                Draft(change, self.group_of(change.run), self._options, store.limits)
                for change in changes
            ]
            return [
                result if isinstance(result, SinkError) else _stored(result, draft)
                for draft, result in zip(drafts, store.write(drafts), strict=True)
            ]

    def view(self, runs: Sequence[Stored]) -> list[str]:
        address = self._address
        if address.is_server:
            lines, site = [], address.without_login.rstrip("/")
        elif address.is_database or address.path:
            lines, site = [_ui_command(address)], _LOCAL_UI
        else:
            return []
        with self._guarded():
            store = self._existing()
            names = list(dict.fromkeys(run.group for run in runs if not run.deleted))
            ids = [store.experiment_id(name) for name in names[:_MAX_LINKS]] if store else []
        # Without the workflow type, MLflow 3 opens a page that shows no runs.
        page = "runs?workflowType=machine_learning"
        return lines + [f"{site}/#/experiments/{one}/{page}" for one in ids if one]

    def close(self) -> None:
        self._store = None
        self._cleanup.close()

    def _existing(self) -> Store | None:
        self._store = self._store or open_store(self._address, self._cleanup)
        return self._store

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """After a failure the next call connects afresh, and an open transaction is undone."""
        try:
            with client.settings:
                yield
        except BaseException as error:
            self.close()
            # Drivers, artifact stores and MLflow's plugins each raise their own kinds.
            if not isinstance(error, Exception):
                raise
            # A traceback shows the cause's own message, which may hold the password.
            cause = error if self._address.uri == self.location else None
            raise SinkError(f"{self.location}: {explain(error, self._address)}") from cause


def _stored(run_id: str, draft: Draft) -> Stored:
    target = draft.change.target
    name, group = (target.name, target.group) if target else (draft.name, draft.experiment)
    return Stored(run_id, name, draft.change.record, group)


def _ui_command(address: Address) -> str:
    """By this Python, since `mlflow` on the PATH may be missing, or one that migrates the store."""
    script = Path(sys.executable).with_name("mlflow")
    program = [str(script)] if script.exists() else [sys.executable, "-m", "mlflow"]
    return shlex.join([*program, "ui", "--backend-store-uri", str(address)])
