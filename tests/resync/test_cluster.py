"""A real Dask scheduler with two worker processes, writing to PostgreSQL."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from destinations import Mlflow, TensorBoard
from logs import append, counts, lines, losses, save, wait_until
from mlflow_servers import new_database, postgres

pytestmark = pytest.mark.slow
RUNS = 80


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with postgres(tmp_path_factory.mktemp("postgres")) as uri:
        yield uri


@pytest.fixture
def cluster():
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as started,
        Client(started, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def archive(logs):
    for index in range(RUNS):
        folder = logs / f"team{index % 2}" / f"run{index}"
        save(folder / "train.log", lines(losses(range(1, 600 + index), index)))
        save(folder / "config.json", f'{{"seed": {index}}}')
    return logs


def contents(sink):
    described = {run.info.run_name: (run.data.params, run.info.status) for run in sink.runs()}
    return sink.curves(), described


@pytest.mark.parametrize("kill", [False, True])
def test_a_cluster_writes_what_one_machine_does(server, cluster, archive, tmp_path, kill):
    alone, shared = Mlflow(new_database(server)), Mlflow(new_database(server))
    alone.sync(archive, experiment="{1}")
    victim = next(iter(cluster.run(os.getpid).values()))
    account = tmp_path / "report.jsonl"
    options = {"experiment": "{1}", "scheduler": cluster.scheduler.address, "report": account}
    with ThreadPoolExecutor() as pool:
        report = pool.submit(shared.sync, archive, **options)
        if kill:
            wait_until(lambda: account.exists() and account.stat().st_size > 0, True, 120)
            assert not report.done()
            os.kill(victim, signal.SIGKILL)
    assert (report.result().exit_status, len(report.result().runs)) == (0, RUNS)
    assert contents(shared) == contents(alone)


def test_a_cluster_extends_grown_and_moved_runs(cluster, archive, tmp_path):
    sink, address = TensorBoard(tmp_path / "board"), cluster.scheduler.address
    assert counts(sink.sync(archive, scheduler=address)) == {"new": RUNS}
    append(archive / "team0" / "run0" / "train.log", lines(losses([600])))
    append(archive / "team1" / "run1" / "train.log", lines(losses([601], 1)))
    (archive / "team1").rename(archive / "renamed")
    assert counts(sink.sync(archive, scheduler=address)) == {"extended": 2, "unchanged": RUNS - 2}
    assert sink.curves()["team1/run1"] == losses(range(1, 602), 1)
