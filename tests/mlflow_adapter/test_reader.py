"""Stores that MLflow itself wrote, read back as runs."""

import gzip
import sqlite3
from contextlib import closing, suppress
from math import inf, nan
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mlflow_adapter.making import change_for, make_run, write

import tlsync
from tlsync.adapters.mlflow import reader
from tlsync.errors import NotALog, ReadError
from tlsync.files.file import File
from tlsync.reader import Hints

START = 1_700_000_000_000
META = b"artifact_uri: x\nexperiment_id: '1'\nrun_id: abc\nstatus: 3\nstart_time: 1500\n"


@pytest.fixture(params=["folder", "sqlite"])
def store(request, new_store, connect, monkeypatch, tmp_path):
    """The path to read, and MLflow's client for it."""
    if request.param == "sqlite":
        uri = new_store("sqlite")
        return Path(uri.removeprefix("sqlite:///")), connect(uri)
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    return tmp_path / "mlruns", connect((tmp_path / "mlruns").as_uri())


def log_run(mlflow, name, points, experiment="0", **tags):
    """`points` are (key, step, value), a second apart."""
    run_id = mlflow.create_run(experiment, START, tags, name).info.run_id
    for second, (key, step, value) in enumerate(points, 1):
        mlflow.log_metric(run_id, key, value, START + 1000 * second, step)
    return run_id


def points_of(run):
    return {
        key: list(zip(one.steps.tolist(), one.values.tolist(), strict=True))
        for key, one in run.series.items()
    }


def read_folder(metric, meta=META):
    file = File.from_bytes(meta, "run/meta.yaml")
    file.folder = [file, File.from_bytes(metric, "run/metrics/loss")]
    return list(reader.read(file, Hints()))


def test_a_run_is_read_as_it_was_logged(store):
    path, mlflow = store
    points = [("Val Acc", 2**60 + 1, nan), ("a/b", 2, inf), ("a/b", 1, -inf), ("a/b", 3, 0.1)]
    tags = {"mlflow.user": "ada", "tlsync.source": "x", "gpu": "t4"}
    run_id = log_run(mlflow, "wide/net", points, mlflow.create_experiment("vision"), **tags)
    mlflow.log_param(run_id, "optim/lr", "3e-4")
    mlflow.set_terminated(run_id, "FAILED", START + 9000)

    (run,) = tlsync.read(path)
    np.testing.assert_equal(
        points_of(run), {"Val Acc": [(2**60 + 1, nan)], "a/b": [(1, -inf), (2, inf), (3, 0.1)]}
    )
    assert (run.name, run.user, run.status, run.step_basis) == (
        "wide/net",
        "ada",
        "FAILED",
        "logged",
    )
    assert (run.start_time * 1000, run.end_time * 1000) == (START, START + 9000)
    assert run.series["a/b"].times[-1] * 1000 == START + 4000
    assert (run.params, run.tags) == (
        {"optim/lr": "3e-4"},
        {"gpu": "t4", "source.experiment": "vision"},
    )


def test_deleted_superseded_and_empty_runs_are_left_out_but_twins_are_not(store):
    path, mlflow = store
    points = [("loss", 1, 0.5), ("loss", 2, 0.4)]
    log_run(mlflow, "twin", points)
    log_run(mlflow, "twin", points)
    log_run(mlflow, "empty", [])
    log_run(mlflow, "aside", points, **{"tlsync.superseded_by": "abc"})
    mlflow.delete_run(log_run(mlflow, "deleted", points))
    log_run(mlflow, "gone", points, experiment := mlflow.create_experiment("gone"))
    mlflow.delete_experiment(experiment)
    assert [run.name[:4] for run in tlsync.read(path)] == ["twin", "twin"]


def test_a_curve_logged_without_steps_keeps_its_points(store):
    path, mlflow = store
    log_run(mlflow, "plain", [("loss", 0, 0.9), ("loss", 0, 0.5), ("loss", 0, 0.7)])
    (run,) = tlsync.read(path)
    assert (points_of(run), run.step_basis) == ({"loss": [(1, 0.9), (2, 0.5), (3, 0.7)]}, "ordinal")


def test_after_a_resume_the_later_attempt_wins(store):
    path, mlflow = store
    steps = [1, 2, 3, 4, 5, 4, 5, 6]
    log_run(mlflow, "resumed", [("loss", step, value) for value, step in enumerate(steps)])
    (run,) = tlsync.read(path)
    assert run.series["loss"].values.tolist() == [0, 1, 2, 5, 6, 7]


def test_a_log_among_the_artifacts_is_not_a_second_run(store):
    path, mlflow = store
    run_id = log_run(mlflow, "one", [("score", 1, 0.5), ("score", 2, 0.4)])
    mlflow.log_text(run_id, "step,loss\n1,3.5\n2,2.5\n3,1.5\n", "history.csv")
    assert [list(run.series) for run in tlsync.read(path)] == [["score"]]


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_sqlite_store_is_never_changed_even_when_packed(new_store, open_sink, tmp_path, journal):
    write(sink := open_sink(new_store("sqlite")), run := make_run())
    sink.close()
    (path,) = tmp_path.iterdir()
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA journal_mode = {journal}")
    before = path.read_bytes()
    (packed := tmp_path / "copy.db.gz").write_bytes(gzip.compress(before, 1))

    for source in (path, packed):
        assert [points_of(found) for found in tlsync.read(source)] == [points_of(run)]
    assert (path.read_bytes(), set(tmp_path.iterdir())) == (before, {path, packed})


def test_a_store_found_beside_its_logs_gives_only_other_peoples_runs(
    new_store, open_sink, connect, tmp_path
):
    open_sink(uri := new_store("sqlite")).write([change_for(make_run())])
    log_run(connect(uri), "own", [("loss", 1, 0.5)])
    assert [run.name for run in tlsync.read(tmp_path)] == ["own"]


def early_store():
    """The columns of MLflow's first SQL stores: no step, and no mark for NaN."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript("""
            PRAGMA page_size = 512;
            CREATE TABLE experiments (experiment_id, name, lifecycle_stage);
            CREATE TABLE runs (run_uuid, name, user_id, status, start_time, end_time,
                lifecycle_stage, experiment_id);
            CREATE TABLE metrics (key, value, timestamp, run_uuid);
            CREATE TABLE params (key, value, run_uuid);
            CREATE TABLE tags (key, value, run_uuid);
            INSERT INTO runs VALUES ('r', '', 'bo', 'FAILED', 1000, NULL, 'active', 0);
            INSERT INTO metrics VALUES ('mse', 4.5, 2000, 'r'), ('mse', 2.5, 3000, 'r');
            INSERT INTO tags VALUES ('mlflow.runName', 'early', 'r');
        """)
        return db.serialize()


def test_an_early_store_is_read():
    (fragment,) = reader.read(File.from_bytes(early_store()), Hints())
    assert (fragment.title, fragment.user, fragment.status) == ("early", "bo", "FAILED")
    assert fragment.columns[0].values.tolist() == [4.5, 2.5]


@pytest.mark.parametrize(
    ("metric", "steps"),
    [
        (b"2000 0.5 10\r\n\r\n3000 0.4 20 images 9f3c\r\n", [10, 20]),
        (b"2000 0.5 10\n3000 0.4 20", [10, 20]),
        (b"2000 0.5 10\n3000 0.4 2", [10]),
        (b"2000 0.5 10\n3000 0.", [10]),
        (b"2 0.5\n3 0.4\n", [1, 2]),
    ],
)
def test_the_forms_of_a_metric_file(metric, steps):
    (column,) = read_folder(metric)[0].columns
    assert (column.steps.tolist(), column.times[0]) == (steps, 2.0)


def test_a_damaged_metric_file_is_named():
    with pytest.raises(ReadError, match="metrics/loss"):
        read_folder(b"2000 0.5 1\nnonsense here too\n")


@st.composite
def damaged(draw, content):
    content = bytearray(content)
    for _ in range(draw(st.integers(0, 4))):
        patch = draw(st.binary(min_size=1, max_size=3))
        at = draw(st.integers(0, len(content) - 1))
        content[at : at + len(patch)] = patch
    return bytes(content[: draw(st.none() | st.integers(1, len(content)))])


@settings(max_examples=150)
@given(damaged(b"2000 0.5 1\n3000 nan 2\n4000 1e-3 3\n"), damaged(META), damaged(early_store()))
def test_damaged_stores_end_in_runs_or_a_reason(metric, meta, database):
    for read in (
        lambda: read_folder(metric, meta),
        lambda: reader.read(File.from_bytes(database), Hints()),
    ):
        with suppress(NotALog, ReadError):
            for fragment in read():
                assert all(len(one.steps) == len(one.values) for one in fragment.columns)
