"""SQLite and PostgreSQL, written directly: a batch of runs is one transaction.

The rows are those that MLflow's client leaves, which a test compares table by table.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from math import nan
from pathlib import Path

from tlsync.adapters.mlflow import client, client_store, tags
from tlsync.adapters.mlflow.address import Address
from tlsync.adapters.mlflow.attachments import attach_logs
from tlsync.adapters.mlflow.databases import METRIC_COLUMNS, Database, marks, metric_columns
from tlsync.adapters.mlflow.draft import Draft, aside_tags
from tlsync.adapters.mlflow.failures import deleted_experiment, vanished_run
from tlsync.adapters.mlflow.legal import Limits
from tlsync.adapters.mlflow.store import Held, series_of
from tlsync.errors import SinkError
from tlsync.model import Series

_COLUMNS = {
    "experiments": "experiment_id, name, artifact_location, lifecycle_stage, creation_time, "
    "last_update_time",
    "runs": "run_uuid, name, user_id, status, start_time, end_time, artifact_uri, experiment_id, "
    "source_type, source_name, entry_point_name, source_version, lifecycle_stage, deleted_time",
    "metrics": METRIC_COLUMNS,
    "latest_metrics": METRIC_COLUMNS,
    "params": "run_uuid, key, value",
    "tags": "run_uuid, key, value",
}
_HELD = (
    "SELECT r.run_uuid, r.name, e.name, 'deleted' IN (r.lifecycle_stage, e.lifecycle_stage), "
    "r.artifact_uri, r.status FROM runs r JOIN experiments e USING (experiment_id)"
)
_KEEP_LATEST = (
    "ON CONFLICT (key, run_uuid) DO UPDATE SET value = excluded.value, step = excluded.step, "
    "timestamp = excluded.timestamp, is_nan = excluded.is_nan "
    "WHERE (excluded.step, excluded.timestamp, excluded.value) "
    "> (latest_metrics.step, latest_metrics.timestamp, latest_metrics.value)"
)


def is_familiar(db: Database) -> bool:
    """Whether the tables are the ones written here, with no workspaces in use."""
    found = {table: db.columns(table) for table in _COLUMNS}
    if "workspace" in found["experiments"]:
        found["experiments"].remove("workspace")
        elsewhere = db.query("SELECT 1 FROM experiments WHERE workspace <> 'default'").fetchall()
        if elsewhere or os.environ.get("MLFLOW_WORKSPACE"):
            return False
    return found == {table: set(names.split(", ")) for table, names in _COLUMNS.items()}


def artifact_root() -> Path:
    """Where MLflow's client puts the artifacts of a SQL store's new experiments."""
    return Path.cwd() / "mlruns"


class SqlStore:
    limits = Limits()

    def __init__(self, db: Database, address: Address) -> None:
        self._db = db
        self._address = address

    def listing(self, experiment: str | None) -> Iterable[Held]:
        rows = self._db.query(
            f"{_HELD} JOIN tags t USING (run_uuid) WHERE t.key = ? AND e.name = COALESCE(?, e.name)"
            " ORDER BY r.run_uuid",
            *(tags.RECORD, experiment),
        )
        found = {row[0]: Held(*row) for row in rows}
        # A range lets SQLite use its index, which LIKE does not.
        for run_id, key, value in self._db.query(
            "SELECT run_uuid, key, value FROM tags WHERE key BETWEEN ? AND ? OR key = ?",
            *(tags.RECORD, f"{tags.RECORD}z", tags.SUPERSEDED_BY),
        ):
            if run_id in found:
                found[run_id].tags[key] = value
        return found.values()

    def history(self, run_id: str) -> dict[str, Series]:
        keys = self._db.query("SELECT DISTINCT key FROM metrics WHERE run_uuid = ?", run_id)
        select = "SELECT step, value, timestamp, is_nan FROM metrics WHERE run_uuid = ? AND key = ?"
        return {
            key: series_of(
                (step, nan if is_nan else value, timestamp)
                for step, value, timestamp, is_nan in self._db.query(select, run_id, key)
            )
            for (key,) in keys.fetchall()
        }

    def experiment_id(self, name: str) -> str | None:
        found = self._experiment(name)
        return str(found[0]) if found else None

    def write(self, drafts: Sequence[Draft]) -> list[str | SinkError]:
        self._restore(drafts)
        # Apart from the runs' transaction, which would make other writers wait for its end.
        for name in dict.fromkeys(draft.experiment for draft in drafts if not draft.change.target):
            self._create_experiment(name)
        results: list[str | SinkError] = []
        with self._db.transaction():
            twins = self._twins(drafts)
            for draft in drafts:
                target = draft.change.target
                try:
                    results.append(self._write(draft, target.id if target else twins.get(draft)))
                except SinkError as error:
                    results.append(error)
            self._db.gather_statistics()
        return results

    def _restore(self, drafts: Sequence[Draft]) -> None:
        """Left to MLflow, which revives more than the runs with an experiment."""
        for draft in drafts:
            for stored in (draft.change.target, *draft.change.replaces):
                if stored and stored.deleted:
                    client_store.restore(client.connect(self._address.uri), stored.id)

    def _write(self, draft: Draft, run_id: str | None) -> str:
        """Whatever can fail for this run alone comes before its first row."""
        change = draft.change
        held = self._held(run_id) if run_id else self._planned(draft)
        if run_id and draft.is_done(held):
            return run_id
        replaced = [self._held(old.id) for old in change.replaces]
        if draft.attach_logs:
            attach_logs(change, held.artifact_uri, self._address)

        if run_id:
            self._db.query(
                "UPDATE runs SET status = ?, end_time = COALESCE(?, end_time) WHERE run_uuid = ?",
                *(draft.status, draft.end_time, run_id),
            )
        else:
            self._insert_run(draft, held)
        self._insert("params", [(held.id, *pair) for pair in draft.new_params(held).items()])
        self._insert_points(held.id, draft.points)
        self._set_tags(held.id, draft.new_tags(held, replaced) | tags.of_record(change.record))
        for old in replaced:
            if aside := aside_tags(old, held.id):
                self._set_tags(old.id, aside)
                rename = "UPDATE runs SET name = ? WHERE run_uuid = ?"
                self._db.query(rename, aside[tags.RUN_NAME], old.id)
        return held.id

    def _held(self, run_id: str) -> Held:
        self._db.query(f"SELECT 1 FROM runs WHERE run_uuid = ? {self._db.LOCK_ROWS}", run_id)
        rows = self._db.query(f"{_HELD} WHERE r.run_uuid = ?", run_id).fetchall()
        if not rows or (held := Held(*rows[0])).deleted:
            raise vanished_run(run_id)
        held.tags, held.params = (
            dict(
                self._db.query(
                    f"SELECT key, value FROM {table} WHERE run_uuid = ?", run_id
                ).fetchall()
            )
            for table in ("tags", "params")
        )
        return held

    def _planned(self, draft: Draft) -> Held:
        experiment_id, location, stage = self._experiment(draft.experiment)
        if stage != "active":
            raise deleted_experiment(draft.experiment, experiment_id)
        # Ids that rise with time keep a batch's rows together in the indexes. With wholly random
        # ones, each batch would rewrite most pages of a large store.
        run_id = f"{time.time_ns() // 1000:014x}{os.urandom(9).hex()}"
        artifacts = f"{location.rstrip('/')}/{run_id}/artifacts"
        return Held(run_id, draft.name, draft.experiment, False, artifacts, tags=draft.first_tags())

    def _twins(self, drafts: Sequence[Draft]) -> dict[Draft, str]:
        """The runs that a sync outside the lock, or a task's first try, has already created."""
        by_claim = {draft.claim: draft for draft in drafts if not draft.change.target}
        claims, found = list(by_claim), {}
        for start in range(0, len(claims), 900):
            some = claims[start : start + 900]
            for claim, run_id in self._db.query(
                f"SELECT value, run_uuid FROM tags WHERE key = ? AND value IN ({marks(len(some))})",
                *(tags.CLAIM, *some),
            ).fetchall():
                with suppress(SinkError):  # deleted
                    if by_claim[claim].is_twin(self._held(run_id)):
                        found[by_claim[claim]] = run_id
        return found

    def _experiment(self, name: str) -> tuple[int, str, str]:
        select = "SELECT experiment_id, artifact_location, lifecycle_stage FROM experiments"
        rows = self._db.query(f"{select} WHERE name = ?", name).fetchall()
        return tuple(rows[0] if rows else ())

    def _create_experiment(self, name: str) -> None:
        if self._experiment(name):
            return
        now = time.time_ns() // 1_000_000
        with self._db.transaction():
            self._db.insert(
                "experiments (name, lifecycle_stage, creation_time, last_update_time)",
                [(name, "active", now, now)],
                "ON CONFLICT DO NOTHING",
            )
            self._db.query(
                "UPDATE experiments SET artifact_location = ? || experiment_id "
                "WHERE name = ? AND artifact_location IS NULL",
                *(f"{artifact_root()}/", name),
            )

    def _insert_run(self, draft: Draft, held: Held) -> None:
        own = (held.id, held.name, draft.user or "unknown", draft.status)
        where = (held.artifact_uri, self._experiment(draft.experiment)[0])
        unused = ("UNKNOWN", "", "", "", "active", None)
        self._insert("runs", [(*own, draft.start_time, draft.end_time, *where, *unused)])
        self._set_tags(held.id, held.tags)

    def _insert_points(self, run_id: str, points: Mapping[str, Series]) -> None:
        latest = []
        for key, series in points.items():
            self._db.insert_points(run_id, key, series)
            latest.append((run_id, key, *(last.item() for last in metric_columns(series[-1:]))))
        self._insert("latest_metrics", latest, _KEEP_LATEST)

    def _set_tags(self, run_id: str, pairs: Mapping[str, str]) -> None:
        overwrite = "ON CONFLICT (key, run_uuid) DO UPDATE SET value = excluded.value"
        self._insert("tags", [(run_id, *pair) for pair in pairs.items()], overwrite)

    def _insert(self, table: str, rows: Sequence[Sequence[object]], suffix: str = "") -> None:
        self._db.insert(f"{table} ({_COLUMNS[table]})", rows, suffix)
