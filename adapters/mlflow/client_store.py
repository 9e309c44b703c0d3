"""Any store that MLflow's client can reach, a tracking server above all.

No request is atomic with the next, so a run's record is pending from its first to its last.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import repeat, starmap
from typing import Any

from tlsync.adapters.mlflow import client, legal, tags
from tlsync.adapters.mlflow.address import Address
from tlsync.adapters.mlflow.attachments import attach_logs
from tlsync.adapters.mlflow.draft import Draft, aside_tags
from tlsync.adapters.mlflow.failures import (
    deleted_experiment,
    explain,
    is_collision,
    is_refusal,
    vanished_run,
)
from tlsync.adapters.mlflow.store import Held, series_of
from tlsync.errors import SinkError
from tlsync.model import Series
from tlsync.record import Record

# As many as `mlflow server` has workers by default. More only queue for the database's lock.
IN_FLIGHT = 4
POINTS_A_REQUEST = 1000
TAGS_A_REQUEST = 100
TRIES = 5

_ACTIVE, _ALL = 1, 3  # MLflow's ViewType

Batch = list[tuple[str, Series]]


class ClientStore:
    def __init__(self, address: Address) -> None:
        self._address = address
        self.limits = legal.Limits()
        if address.is_server:
            client.require_answer(address)
            self.limits = client.limits_of_server(address)
        self._client = client.connect(address.uri)
        self._in_flight = 1 if address.path or address.is_database else IN_FLIGHT

    def listing(self, experiment: str | None) -> Iterable[Held]:
        if experiment is None:
            experiments = _paged(partial(self._client.search_experiments, _ALL))
        else:
            experiments = filter(None, [self._client.get_experiment_by_name(experiment)])
        by_id = {one.experiment_id: one for one in experiments}
        ids = list(by_id)
        # By id, because a run created meanwhile shifts the pages and repeats another.
        found = {}
        for start in range(0, len(ids), 100):
            for run in self._search(ids[start : start + 100], f"tags.`{tags.RECORD}` != ''", _ALL):
                home = by_id[run.info.experiment_id]
                found[run.info.run_id] = held = _held(run, home.name)
                held.deleted |= home.lifecycle_stage != "active"
                held.params = {}
        return found.values()

    def history(self, run_id: str) -> dict[str, Series]:
        def series(key: str) -> Series:
            points = self._client.get_metric_history(run_id, key)
            return series_of((point.step, point.value, point.timestamp) for point in points)

        keys = list(self._client.get_run(run_id).data.metrics)
        with ThreadPoolExecutor(self._in_flight) as pool:
            return dict(zip(keys, pool.map(series, keys), strict=True))

    def experiment_id(self, name: str) -> str | None:
        found = self._client.get_experiment_by_name(name)
        return found.experiment_id if found else None

    def write(self, drafts: Sequence[Draft]) -> list[str | SinkError]:
        names = dict.fromkeys(draft.experiment for draft in drafts if not draft.change.target)
        homes = {name: self._experiment(name) for name in names}
        runs, senders = (ThreadPoolExecutor(self._in_flight) for _ in range(2))

        def attempt(draft: Draft) -> str | SinkError:
            try:
                if target := draft.change.target:
                    return self._fill(draft, self._revived(target.id, target.deleted), senders)
                return self._write_new(draft, homes[draft.experiment], senders)
            except SinkError as error:
                return error
            except Exception as error:
                if not is_refusal(error):
                    raise
                return SinkError(explain(error, self._address))

        try:
            return list(runs.map(attempt, drafts))
        finally:
            senders.shutdown(cancel_futures=True)
            runs.shutdown(cancel_futures=True)

    def _experiment(self, name: str) -> Any:
        def look() -> Any:
            return self._client.get_experiment_by_name(name)

        return look() or _create_then_look(partial(self._client.create_experiment, name), look)

    def _write_new(self, draft: Draft, home: Any, senders: ThreadPoolExecutor) -> str:
        if home.lifecycle_stage != "active":
            raise deleted_experiment(home.name, home.experiment_id)
        first_tags = draft.first_tags() | _record_tags(draft.change.record.pending())
        create = partial(
            self._client.create_run, home.experiment_id, draft.start_time, first_tags, draft.name
        )
        elect = partial(self._elect, draft, home.experiment_id)
        held = _create_then_look(create, elect)
        try:
            return self._fill(draft, held, senders)
        except Exception as error:
            # A sync that came later with a lower id may have withdrawn this run meanwhile.
            if not is_refusal(error) or not (winner := elect()) or winner.id == held.id:
                raise
            return self._fill(draft, winner, senders)

    def _elect(self, draft: Draft, experiment_id: str) -> Held | None:
        """Of the runs created for this draft a complete one wins, else the lowest id."""
        found = self._search([experiment_id], f"tags.`{tags.CLAIM}` = '{draft.claim}'", _ACTIVE)
        twins = list(filter(draft.is_twin, map(_held, found)))
        twins.sort(key=lambda held: (not tags.record_in(held.tags, held.id).complete, held.id))
        for loser in twins[1:]:
            try:
                self._set_tags(loser.id, aside_tags(loser, twins[0].id))
                self._client.delete_run(loser.id)
            except Exception as error:
                if not is_refusal(error):  # else the other sync has withdrawn it first
                    raise
        return twins[0] if twins else None

    def _fill(self, draft: Draft, held: Held, senders: ThreadPoolExecutor) -> str:
        from mlflow.entities import Param

        change = draft.change
        if draft.is_done(held):
            return held.id
        replaced = [self._revived(old.id, old.deleted) for old in change.replaces]
        if not (pending := _record_tags(change.record.pending())).items() <= held.tags.items():
            self._set_tags(held.id, pending)
        if params := draft.new_params(held):
            _past_collisions(
                self._client.log_batch, held.id, params=list(starmap(Param, params.items()))
            )
        self._set_tags(held.id, draft.new_tags(held, replaced))
        for wave in _waves(draft.points):
            list(senders.map(partial(self._send, held.id), wave))
        if draft.attach_logs:
            attach_logs(change, held.artifact_uri, self._address)
        for old in replaced:
            self._set_tags(old.id, aside_tags(old, held.id))
        if draft.end_time is not None:
            self._client.set_terminated(held.id, draft.status, draft.end_time)
        elif held.status != draft.status:
            self._client.update_run(held.id, draft.status)
        self._set_tags(held.id, _record_tags(change.record))
        return held.id

    def _send(self, run_id: str, batch: Batch) -> None:
        from mlflow.entities import Metric

        points: list[client.Point] = []
        for key, series in batch:
            columns = (series.values, legal.milliseconds(series.times), series.steps)
            points += zip(repeat(key), *(column.tolist() for column in columns))
        if self._address.is_server:
            _past_collisions(client.post_points, self._address, run_id, points)
        else:
            _past_collisions(self._client.log_batch, run_id, list(starmap(Metric, points)))

    def _set_tags(self, run_id: str, pairs: Mapping[str, str]) -> None:
        from mlflow.entities import RunTag

        if pairs:
            _past_collisions(
                self._client.log_batch, run_id, tags=list(starmap(RunTag, pairs.items()))
            )

    def _revived(self, run_id: str, was_deleted: bool) -> Held:
        if was_deleted:
            restore(self._client, run_id)
        if (held := _held(self._client.get_run(run_id))).deleted:
            raise vanished_run(run_id)
        return held

    def _search(self, experiment_ids: list[str], condition: str, view: int) -> Iterator[Any]:
        return _paged(partial(self._client.search_runs, experiment_ids, condition, view))


def restore(mlflow: Any, run_id: str) -> None:
    experiment_id = mlflow.get_run(run_id).info.experiment_id
    if mlflow.get_experiment(experiment_id).lifecycle_stage != "active":
        mlflow.restore_experiment(experiment_id)
    if mlflow.get_run(run_id).info.lifecycle_stage != "active":
        mlflow.restore_run(run_id)


def _past_collisions(log: Callable[..., object], *arguments: object, **named: object) -> None:
    """Two syncs that insert the same row collide. Sent again, the row is skipped."""
    for tries_left in reversed(range(TRIES)):
        try:
            log(*arguments, **named)
            return
        except Exception as error:
            if not (tries_left and is_collision(error)):
                raise


def _create_then_look(create: Callable[[], object], look: Callable[[], Any]) -> Any:
    """A creation that fails may have happened all the same, here or in another sync."""
    from mlflow.exceptions import MlflowException

    failure: Exception = SinkError("what was just created is not there; sync again")
    for _ in range(TRIES):
        try:
            create()
        except MlflowException as error:
            failure = error
        if found := look():
            return found
    raise failure


def _waves(points: Mapping[str, Series]) -> tuple[list[Batch], list[Batch]]:
    """Full batches, of which the first wave holds every series' last point.

    That settles MLflow's table of latest values, which batches in flight would else race to fill.
    """
    pieces = [(key, series[-1:]) for key, series in points.items()]
    pieces += [(key, series[:-1]) for key, series in points.items()]
    batches: list[Batch] = []
    room = 0
    for key, rest in pieces:
        while len(rest):
            if not room:
                batches.append([])
                room = POINTS_A_REQUEST
            piece, rest = rest[:room], rest[room:]
            batches[-1].append((key, piece))
            room -= len(piece)
    first = -(-len(points) // POINTS_A_REQUEST)
    return batches[:first], batches[first:]


def _record_tags(record: Record) -> dict[str, str]:
    if len(pieces := tags.of_record(record)) > TAGS_A_REQUEST:
        raise SinkError("it has too many metrics or files to record safely over this connection")
    return pieces


def _held(run: Any, experiment: str = "") -> Held:
    info, data = run.info, run.data
    deleted = info.lifecycle_stage != "active"
    return Held(
        info.run_id,
        info.run_name,
        experiment,
        deleted,
        info.artifact_uri,
        info.status,
        data.tags,
        data.params,
    )


def _paged(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page
