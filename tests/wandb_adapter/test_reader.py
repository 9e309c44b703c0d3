import shutil
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from wandb_adapter.transaction_log import BLOCK, exit_with, field, log_of, row

import tlsync
from tlsync.adapters.wandb import log, reader
from tlsync.errors import NotALog, ReadError
from tlsync.files.file import File
from tlsync.model import Status
from tlsync.reader import Hints

# Written by wandb 0.32 in offline mode.
RECORDED = Path(__file__).with_name("run-demo0001.wandb")


def read(content):
    return reader.read(File.from_bytes(content, "run-x.wandb"), Hints())


def points(fragment):
    return {
        column.name: list(zip(column.steps.tolist(), column.values.tolist(), strict=True))
        for column in fragment.columns
    }


def test_a_recorded_run(tmp_path):
    folder = tmp_path / "offline-run-20270102_090000-demo0001"
    (folder / "files").mkdir(parents=True)
    shutil.copy(RECORDED, folder)
    (folder / "files/output.log").write_text("".join(f"step {n} loss 0.{n}\n" for n in range(9)))

    [run] = tlsync.read(str(tmp_path))
    assert (run.name, run.status) == ("bright-otter", Status.FAILED)
    assert run.series.keys() == {"loss", "val.acc"}
    loss = run.series["loss"]
    assert loss.steps.tolist() == [0, 10, 20, 30]
    np.testing.assert_array_equal(loss.values, [2.5, np.nan, -np.inf, 1e-7])
    assert 0 < loss.times[0] - run.start_time < 60
    assert run.params == {
        "lr": 0.01,
        "optim.name": "sgd",
        "optim.betas": "[0.9, 0.99]",
        "epochs": 4,
    }
    assert run.tags["wandb.group"] == "baselines" and run.tags["wandb.tags"] == "a, b"
    assert "histograms" in run.notes[0]


def test_a_resumed_run_is_one_run(tmp_path):
    for launch, steps in ("090000", range(6)), ("100000", range(6, 9)):
        folder = tmp_path / f"run-20270102_{launch}-abc"
        folder.mkdir()
        (folder / "run-abc.wandb").write_bytes(log_of(row(n, {"loss": 20 - n}) for n in steps))
    [run] = tlsync.read(str(tmp_path))
    assert run.series["loss"].steps.tolist() == list(range(9))


def test_an_older_clients_values():
    values = {"val": {"acc": 0.5, "top": {"k": 2}}, "val.acc": 7, "gap": "Infinity", "text": "5"}
    media = {"image": {"_type": "image-file", "width": 32}, "nothing": None}
    [fragment] = read(log_of([row(3, values | media)]))
    assert points(fragment) == {
        "val.acc": [(3, 0.5)],
        "val.top.k": [(3, 2)],
        "val.acc_2": [(3, 7)],
        "gap": [(3, np.inf)],
    }


def test_typed_values():
    integer = field(1, field(2, "n") + field(5, 5))  # zigzag for -3
    number = field(1, field(2, "x") + struct.pack("<Bd", 6 << 3 | 1, 0.1))
    [fragment] = read(log_of([field(2, integer + number + field(2, field(1, 8)))]))
    assert points(fragment) == {"n": [(8, -3)], "x": [(8, 0.1)]}


@pytest.mark.parametrize("counter", ["train/global_step", "trainer/global_step", "global_step"])
def test_the_trainers_step_outranks_wandbs(counter):
    rows = [
        {"loss": 3, counter: 50},
        {"bleu": 9},
        {"batch": 1},
        {"batch": 2},
        {"loss": 2, counter: 100},
    ]
    [fragment] = read(log_of(map(row, range(5), rows)))
    assert points(fragment) == {
        "loss": [(50, 3), (100, 2)],
        "bleu": [(50, 9)],
        "batch": [(2, 1), (3, 2)],
    }
    assert "batch" in fragment.notes[0]


@pytest.mark.parametrize(
    ("ending", "status"),
    [([exit_with(0)], "FINISHED"), ([exit_with(255)], "KILLED"), ([], "KILLED")],
)
def test_how_a_run_ended(ending, status):
    [fragment] = read(log_of([row(0, {"loss": 1}), *ending]))
    assert fragment.status == status


def test_a_run_without_history_leaves_its_console_log_to_other_readers():
    stats = field(7, field(3, field(1, "cpu") + field(16, "12.5")))
    file = File.from_bytes(log_of([stats, exit_with(0)]), "run/run-x.wandb")
    file.folder = [file, File.from_bytes(b"", "run/files/output.log")]
    with pytest.raises(NotALog, match="no numbers"):
        list(reader.read(file, Hints()))
    assert not file.claimed


def long_log():
    return log_of(row(n, {"loss": n, "text": "x" * (70_000 if n == 5 else n)}) for n in range(500))


def test_records_span_blocks_and_batches(monkeypatch):
    monkeypatch.setattr(log, "BATCH_BYTES", BLOCK)
    [fragment] = read(long_log())
    assert points(fragment) == {"loss": [(n, n) for n in range(500)]} and not fragment.notes


@pytest.mark.parametrize("tail", [b"", bytes(BLOCK)], ids=["cut", "zeros"])
@pytest.mark.parametrize("size", [BLOCK - 1, BLOCK, BLOCK + 3, BLOCK + 7, 2 * BLOCK + 50])
def test_a_cut_log_gives_its_whole_records(size, tail):
    [fragment] = read(long_log()[:size] + tail)
    assert len(fragment.columns[0]) == 5 and "cut off" in fragment.notes[0]


def test_a_corrupt_block_costs_only_itself():
    content = bytearray(long_log())
    content[3 * BLOCK + 999] ^= 1
    fragments = read(bytes(content))
    kept = points(next(fragments))["loss"]
    assert 300 < len(kept) < 500 and kept[-1] == (499, 499)
    assert all(step == value for step, value in kept)
    with pytest.raises(ReadError, match="corrupt"):
        next(fragments)


def recorded_records():
    with RECORDED.open("rb") as file:
        [spans] = log.Log(file)
    return [spans.data[a:b].tobytes() for a, b in zip(spans.starts, spans.ends, strict=True)]


RECORDS = [*recorded_records(), row(1, {"a": {"b": 1}, "global_step": 5})]


@given(
    st.lists(st.tuples(st.sampled_from(RECORDS), st.integers(0, 300), st.binary(max_size=3))),
    st.integers(0, 40),
)
def test_mutated_records_end_in_a_result_or_a_clear_error(edits, cut):
    content = log_of(old[:at] + new + old[at + len(new) :] for old, at, new in edits)
    with suppress(NotALog, ReadError):
        assert all(fragment.columns for fragment in read(content[: len(content) - cut]))
