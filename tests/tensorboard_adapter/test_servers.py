import signal
import sys

import pytest
from tensorboard_adapter.sink_cases import pairs, ramp, write
from tensorboard_server import eventually, serving, tensorboard

from tlsync.adapters.tensorboard.sink import TensorBoardSink
from tlsync.adapters.tensorboard.writing.storage import Disk

pytestmark = pytest.mark.slow
both_loaders = pytest.mark.parametrize("load_fast", [True, False], ids=["rust", "python"])


def torn_append(disk, path, chunks):
    with open(disk.path(path), "ab") as file:
        file.write(b"".join(chunks)[:-20])


@both_loaders
def test_a_running_server_follows_appends_crashes_and_replacement(tmp_path, monkeypatch, load_fast):
    sink = TensorBoardSink(str(tmp_path))
    inner = pairs({"loss": ramp(-2, 2)})
    write(sink, {"loss": ramp(-2, 2)}, "a/b")
    stored = write(sink, {"loss": ramp(0, 200), "lr": ramp(0, 200)}, "a")

    def shows(loss, lr):
        board.wait_for({"a": pairs({"loss": loss, "lr": lr}), "a/b": inner})

    with tensorboard(tmp_path, load_fast=load_fast) as board:
        shows(ramp(0, 200), ramp(0, 200))
        write(sink, {"loss": ramp(200, 210)}, target=stored)
        shows(ramp(0, 210), ramp(0, 200))

        with monkeypatch.context() as patch:
            patch.setattr(Disk, "append", torn_append)
            write(sink, {"loss": ramp(210, 220)}, target=stored)
        shows(ramp(0, 219), ramp(0, 200))
        write(sink, {"lr": ramp(200, 205), "loss": ramp(219, 230)}, target=stored)
        shows(ramp(0, 230), ramp(0, 205))

        write(sink, {"loss": ramp(0, 50, 9), "lr": ramp(0, 5, 9)}, replaces=[stored])
        shows(ramp(0, 50, 9), ramp(0, 5, 9))


@both_loaders
def test_the_hparams_tab_has_each_runs_latest_params(tmp_path, load_fast):
    sink, loss = TensorBoardSink(str(tmp_path)), {"loss": ramp(0, 3)}
    params = {"lr": 0.5, "layers": 12, "optimizer": "sgd", "amp": False}
    write(sink, loss, "twin", params)
    write(sink, {}, params=params, target=write(sink, loss, "late"))
    changed = params | {"lr": 0.25, "clip": float("inf"), "seed": 2**60 + 1}
    write(sink, {}, params=changed, target=write(sink, loss, "changed", params))

    as_text = {"clip": "inf", "seed": str(2**60 + 1)}
    with tensorboard(tmp_path, load_fast=load_fast) as board:
        board.wait_for(dict.fromkeys(["twin", "late", "changed"], pairs(loss)))
        eventually(board.hparams, {"twin": params, "late": params, "changed": changed | as_text})


def test_serve_shows_the_runs_until_interrupted(tmp_path):
    write(TensorBoardSink(str(tmp_path)), {"loss": ramp(0, 3)})
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"from tlsync.adapters.tensorboard.launch import serve; serve({str(tmp_path)!r})"
    )
    with serving([sys.executable, "-c", script]) as (board, process):
        board.wait_for({"run": pairs({"loss": ramp(0, 3)})})
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
