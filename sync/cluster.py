"""`--scheduler`: the per-folder work on a Dask cluster, whose workers write the destination."""

from __future__ import annotations

import copy
import uuid
from collections.abc import Container, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from tlsync.errors import SinkError, UsageError
from tlsync.files.folders import RunFolder
from tlsync.journal import Journal
from tlsync.model import Run
from tlsync.pipeline import Job, Pass
from tlsync.reconcile.ledger import Match
from tlsync.report import FileReport, Report
from tlsync.sink import Stored

CONNECT_SECONDS = 10
MOST_FOLDERS_A_TASK = 200
# Several tasks a worker, so that one with large logs does not keep the others waiting.
TASKS_A_WORKER = 4


@dataclass
class _Result:
    report: Report
    claimed: set[str]
    undecided: list[Run]
    shown: dict[str, Stored]


def share_out(
    work: Pass, folders: Sequence[RunFolder], stored: Sequence[Stored], address: str
) -> None:
    """Do `work.add_folders(folders)` on the cluster at `address`."""
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise UsageError('--scheduler needs Dask: pip install ".[dask]" in the clone') from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"--scheduler {address}: no Dask scheduler answers ({error})") from error

    journal = work.journal
    job = replace(work.job, options=replace(work.job.options, jobs=1))
    claims = f"tlsync-{uuid.uuid4().hex}"
    with client:
        ahead = TASKS_A_WORKER * max(1, sum(client.nthreads().values()))
        size = min(max(len(folders) // ahead, 1), MOST_FOLDERS_A_TASK)
        past = client.submit(_Past, list(stored), work.ledger.claimed, pure=False)
        batches = (list(folders[at : at + size]) for at in range(0, len(folders), size))
        running, files_of = as_completed(loop=client.loop), {}

        def submit(count: int) -> None:
            # A few at a time, since a task carries the content of its files from a tarball.
            for batch in islice(batches, count):
                future = client.submit(_sync_folders, job, batch, past, claims, pure=False)
                files_of[future.key] = [file for folder in batch for file in folder.files]
                running.add(future)

        submit(ahead)
        for future in running:
            submit(1)
            files = files_of.pop(future.key)
            try:
                result: _Result = future.result()
            except Exception as error:
                reason = f"its worker failed ({type(error).__name__}: {error}); sync again"
                journal.add(*(FileReport(file.uri, reason, failed=True) for file in files))
                continue
            finally:
                journal.listener.advance(len(files))
            journal.add(*result.report.files, *result.report.runs)
            if result.report.error:
                raise SinkError(result.report.error)
            work.ledger.claimed |= result.claimed
            work.undecided += result.undecided
            work.shown |= result.shown
        client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.extensions.pop(claims, None))


@dataclass
class _Past:
    """The destination as the driver found it. A task's result, so Dask copies it once a worker."""

    stored: list[Stored]
    claimed: Container[str]


def _sync_folders(job: Job, folders: list[RunFolder], past: _Past, claims: str) -> _Result:
    journal = Journal()
    job = replace(job, sink=copy.deepcopy(job.sink))
    with closing(job.sink):
        # Dask runs a task again when its worker dies. What the first try wrote is then there.
        attempt = uuid.uuid4().hex
        first_try = _claim(claims, ("task", folders[0].uri), attempt)
        work = _WorkerPass(job, past.stored if first_try else job.sink.runs(), (), journal)
        work.claims = claims
        work.ledger.claimed = taken = {one.id for one in past.stored if one.id in past.claimed}
        before = set(taken)
        try:
            work.add_folders(folders)
            work.flush()
        except SinkError as error:
            journal.report.error = str(error)
    return _Result(journal.report, taken - before, work.undecided, work.shown)


class _WorkerPass(Pass):
    claims: str

    def match_copy(self, run: Run) -> Match | None:
        """Only the driver, which sees every folder, can give a stored run to a copy or a move."""
        return None

    def free_name(self, run: Run) -> str:
        group, owner = self.job.sink.group_of(run), (run.sources[0].uri, run.sources[0].part)
        while True:
            name = super().free_name(run)
            if _claim(self.claims, (group, name), owner):
                return name


def _claim(claims: str, key: tuple[str, str], owner: object) -> bool:
    """Whether `owner` is the first to ask for `key`. The scheduler answers one call at a time."""
    from distributed import get_client

    def first_owner(dask_scheduler: Any) -> bool:
        return bool(
            dask_scheduler.extensions.setdefault(claims, {}).setdefault(key, owner) == owner
        )

    return bool(get_client().run_on_scheduler(first_owner))
