import json
import os
import pickle
import shlex
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboard_adapter.sink_cases import change, pairs, ramp, write

from tlsync.adapters.tensorboard.sink import TensorBoardSink
from tlsync.adapters.tensorboard.writing import encode
from tlsync.errors import SinkError
from tlsync.model import Series


@pytest.fixture(params=["disk", "bucket"])
def sink(request, tmp_path):
    out = str(tmp_path / "out") if request.param == "disk" else f"memory://{uuid.uuid4()}/out"
    return pickle.loads(pickle.dumps(TensorBoardSink(out)))


def holds(sink, stored, points):
    return pairs(sink.read(stored)) == pairs(sink.read_as_viewer(stored)) == pairs(points)


def test_a_run_reads_back_after_growing(sink):
    stored = write(sink, {"a": ramp(0, 200), "b": ramp(0, 200, 7), "c": ramp(-2, 3)}, "x/y")
    write(sink, {"a": ramp(200, 210), "d": ramp(1, 2)}, target=stored, details="grown")

    [found] = sink.runs()
    assert (found.id, found.name, found.record.details) == (stored.id, "x/y", "grown")
    assert found.record.complete
    assert holds(
        sink, found, {"a": ramp(0, 210), "b": ramp(0, 200, 7), "c": ramp(-2, 3), "d": ramp(1, 2)}
    )


@settings(max_examples=40)
@given(
    st.dictionaries(
        st.text(min_size=1, max_size=200),
        st.dictionaries(st.integers(-(2**63), 2**63 - 1), st.floats(width=32), min_size=1),
        max_size=4,
    )
)
def test_any_points_survive(tmp_path_factory, metrics):
    sink = TensorBoardSink(str(tmp_path_factory.mktemp("out")))
    points = {
        tag: Series(
            np.array(sorted(values)),
            np.array([values[step] for step in sorted(values)]),
            1.7e9 + np.arange(len(values)),
        )
        for tag, values in metrics.items()
    }
    stored = write(sink, points)
    for loaded in sink.read(stored), sink.read_as_viewer(stored):
        assert loaded.keys() == points.keys()
        for tag, series in points.items():
            for column in "steps", "values", "times":
                np.testing.assert_array_equal(getattr(loaded[tag], column), getattr(series, column))


def test_a_long_series_spans_chunks(sink, monkeypatch):
    monkeypatch.setattr(encode, "CHUNK_BYTES", 100)
    points = {"loss": ramp(0, 700)}
    assert holds(sink, write(sink, points), points)


def test_a_value_beyond_float32_is_reported(sink):
    steps = np.arange(2)
    huge = change({"flos": Series(steps, np.array([1e39, np.inf]), steps + 1.0)})
    [stored] = sink.write([huge])
    assert sink.read(stored)["flos"].values.tolist() == [np.inf, np.inf]
    assert "flos" in huge.notes[0]


def test_a_successor_takes_the_folder(sink):
    old = write(sink, {"loss": ramp(0, 9), "gone": ramp(0, 3)})
    other = write(sink, {"loss": ramp(0, 2)}, "other")
    new = write(sink, {"loss": ramp(0, 5, 9)}, replaces=[old, other])

    assert [(run.id, run.name) for run in sink.runs()] == [(new.id, "run")]
    assert holds(sink, new, {"loss": ramp(0, 5, 9)})
    with pytest.raises(SinkError, match="replaced by another sync"):
        write(sink, {"loss": ramp(9, 10)}, target=old)


def test_replaced_points_are_kept_aside(tmp_path):
    sink = TensorBoardSink(str(tmp_path))
    old = write(sink, {"loss": ramp(0, 9)})
    [events] = tmp_path.glob("run/*tfevents*")
    before = events.read_bytes()
    write(sink, {"loss": ramp(0, 5, 9)}, replaces=[old])

    assert events.read_bytes() == b""
    assert events.with_name(events.name.replace("tfevents", "superseded")).read_bytes() == before


def test_runs_may_nest_and_never_share_a_folder(sink):
    names = ["a/b", "a", "a", "a/tlsync.json", "a/b/c"]
    stored = [write(sink, {"loss": ramp(0, 3, index)}, name) for index, name in enumerate(names)]
    assert [run.name for run in stored] == ["a/b", "a", "a_2", "a/_tlsync.json", "a/b/c"]
    assert len(sink.runs()) == len(names)
    assert all(holds(sink, run, {"loss": ramp(0, 3, index)}) for index, run in enumerate(stored))


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("../../up", "up"),
        ("/etc/x", "etc/x"),
        ("C:\\runs\\x", "C_/runs/x"),
        ("..", "run"),
        ("a\0b\n?", "a_b__"),
        ("my.tfevents/x", "my.tf_events/x"),
        ("nul", "_nul"),
        ("dots...", "dots.._"),
        ("bad\udcff", "bad_"),
        ("é" * 500, "é" * 100),
        ("deep/" * 2000 + "x", "deep/" * 139 + "x"),
    ],
    ids=range(11),
)
def test_a_name_stays_below_out(tmp_path, name, folder):
    sink = TensorBoardSink(str(tmp_path / "out"))
    renamed = change({"loss": ramp(0, 2)}, name)
    [stored] = sink.write([renamed])
    assert stored.name == folder and folder in renamed.notes[0]
    assert os.listdir(tmp_path) == ["out"]
    assert json.loads((tmp_path / "out" / folder / "tlsync.json").read_text())["id"] == stored.id


def test_links_and_other_peoples_folders_are_left_alone(tmp_path):
    out, elsewhere = tmp_path / "out", tmp_path / "elsewhere"
    for folder in elsewhere, out / "theirs", out / "logs":
        folder.mkdir(parents=True)
    (out / "link").symlink_to(elsewhere)
    for file in "theirs/.x.tfevents.tmp", "logs/train.log", "file":
        (out / file).touch()

    sink = TensorBoardSink(str(out))
    names = ["link", "link/x", "theirs", "logs", "file/x"]
    folders = [write(sink, {"loss": ramp(0, 2)}, name).name for name in names]
    assert folders == ["link_2", "link_2/x", "theirs_2", "logs_2", "file_2/x"]
    assert not os.listdir(elsewhere)


@pytest.mark.parametrize("hard_links", [True, False])
def test_writers_side_by_side_claim_different_folders(tmp_path, monkeypatch, hard_links):
    def refuse(*_):
        raise PermissionError

    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    sink = TensorBoardSink(str(tmp_path))
    with ThreadPoolExecutor(8) as pool:
        stored = list(pool.map(lambda n: write(sink, {"loss": ramp(0, 2, n)}), range(40)))
    assert len({run.name for run in stored}) == len(sink.runs()) == 40
    assert [sink.read(run)["loss"].values[0] for run in stored] == list(range(40))


def test_the_lock_excludes_and_leaves_no_mark(tmp_path):
    out, entered = str(tmp_path / "out"), threading.Event()

    def second_sync():
        with TensorBoardSink(out + "/").lock():
            entered.set()

    waiter, sink = threading.Thread(target=second_sync), TensorBoardSink(out)
    with sink.lock():
        waiter.start()
        assert sink.runs() == sink.write([]) == []
        assert not entered.wait(0.2)
    waiter.join()
    assert entered.is_set() and not os.listdir(tmp_path)


def test_an_unusable_destination_says_why(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SinkError, match=r"cannot write to .*Not a directory.*--out"):
        TensorBoardSink(str(tmp_path / "file/out")).write([change({"loss": ramp(0, 2)})])
    with pytest.raises(SinkError, match="Protocol not known"):
        TensorBoardSink("nowhere://bucket/out").runs()


def test_a_damaged_manifest_is_named(tmp_path):
    sink = TensorBoardSink(str(tmp_path))
    write(sink, {"loss": ramp(0, 2)})
    (tmp_path / "run/tlsync.json").write_text('{"id": "../x"')
    with pytest.raises(SinkError, match=r"run/tlsync\.json is damaged"):
        sink.runs()


def test_the_view_command_needs_no_activated_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    out = str(tmp_path / "it's $HOME")
    [line] = TensorBoardSink(out).view([])
    program, *arguments = shlex.split(line)
    assert os.path.isabs(program) and os.access(program, os.X_OK)
    assert arguments[-2:] == ["--logdir", out]


def test_writing_imports_nothing_heavy(tmp_path):
    script = f"""
import sys
from tensorboard_adapter.sink_cases import ramp, write
from tlsync.adapters.tensorboard.sink import TensorBoardSink
sink = TensorBoardSink({str(tmp_path)!r})
sink.view([write(sink, dict(loss=ramp(0, 2)), params=dict(lr=1))])
print(*sys.modules.keys() & ["tensorboard", "google.protobuf", "fsspec", "pandas", "pyarrow"])
"""
    tests = os.path.dirname(os.path.dirname(__file__))
    assert not subprocess.check_output([sys.executable, "-c", script], cwd=tests).strip()
