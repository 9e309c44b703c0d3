import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest
from destinations import TensorBoard
from logs import command, counts, lines, losses, wait_until
from tensorboard_server import tensorboard

import tlsync
from tlsync.files.file import File
from tlsync.watch import loop

TEN = losses(range(10, 101, 10))
MORE = losses(range(110, 151, 10))


@pytest.fixture(autouse=True)
def quick_rounds(monkeypatch):
    monkeypatch.setattr(loop, "POLL_SECONDS", 0.05)


@contextmanager
def watching(sink, path, **options):
    stop = Event()
    with ThreadPoolExecutor() as pool:
        report = pool.submit(sink.sync, path, watch=stop, **options)
        try:
            yield report
        finally:
            stop.set()


def write(path, text):
    with path.open("a") as file:
        file.write(text)


def test_growing_new_rotated_and_truncated_files_are_followed(sink, logs):
    log, other = logs / "job.log", losses([1, 2, 3], seed=3)
    with watching(sink, logs, verify=True) as report:
        write(log, lines(TEN[:4]))
        wait_until(sink.curves, {"job": TEN[:4]})
        write(log, lines(TEN[4:]) + lines(MORE[:1])[:-3])
        write(logs / "other.log", lines(other))
        wait_until(sink.curves, {"job": TEN, "other": other})
        write(log, lines(MORE[:1])[-3:])
        log.rename(logs / "job.log.1")
        write(log, lines(MORE[1:]))
        wait_until(sink.curves, {"job": TEN + MORE, "other": other})
        (logs / "other.log").write_text(lines(losses([4, 5, 6], seed=3)))
        wait_until(sink.curves, {"job": TEN + MORE, "other": losses(range(1, 7), seed=3)})
    assert counts(report.result()) == {"new": 2}
    assert [run.verified for run in report.result().runs] == [True, True]
    assert sink.kept_aside() == []


def test_runs_of_one_seed_keep_their_own_curves(sink, logs):
    with watching(sink, logs):
        expected = {}
        for name, new in [("a", TEN), ("b", TEN), ("b", MORE), ("a", losses([110], seed=1))]:
            (logs / name).mkdir(exist_ok=True)
            write(logs / name / "train.log", lines(new))
            expected[name] = expected.get(name, []) + new
            wait_until(sink.curves, expected)


def test_a_watched_run_is_running_until_it_ends(mlflow, logs):
    def statuses():
        return [run.info.status for run in mlflow.runs()]

    with watching(mlflow, logs):
        write(logs / "job.log", lines(TEN))
        wait_until(statuses, ["RUNNING"])
        write(logs / "job.log", "Traceback (most recent call last):\n  File 'a'\nMemoryError\n")
        wait_until(statuses, ["FAILED"])


@pytest.mark.parametrize("name", ["job.log", "job.csv"])
def test_only_the_end_of_a_large_log_is_read_again(logs, tmp_path, monkeypatch, name):
    def text(steps):
        if name == "job.log":
            return lines(losses(steps))
        return "".join(f"{step},{loss:.16f}\n" for step, loss in losses(steps))

    def written():
        return [run.points for run in tlsync.read(tmp_path / "board", report=tlsync.Report())]

    sizes, opener = [], File.blocks
    monkeypatch.setattr(File, "blocks", lambda file: sizes.append(file.size) or opener(file))
    metrics = 2 if name == "job.log" else 1
    (tmp_path / "board").mkdir()
    write(logs / name, "step,loss\n" * (name == "job.csv") + text(range(1, 80_001)))
    with watching(TensorBoard(tmp_path / "board"), logs):
        wait_until(written, [80_000 * metrics])
        sizes.clear()
        write(logs / name, text([80_001, 80_002]))
        wait_until(written, [80_002 * metrics])
        assert 0 < max(sizes) < (logs / name).stat().st_size / 2
    (run,) = tlsync.read(tmp_path / "board")
    assert run.series["train/loss"].steps.tolist() == list(range(1, 80_003))


def test_a_pipe_is_followed_until_it_closes(sink):
    arguments = command(*sink.arguments, "-", "--watch", "--run-name", "piped")
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, text=True) as process:
        print(lines(TEN), end="", file=process.stdin, flush=True)
        wait_until(sink.curves, {"piped": TEN})
        process.communicate(lines(MORE), timeout=60)
    assert process.returncode == 0
    assert sink.curves() == {"piped": TEN + MORE}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_watch_with_its_summary(logs, tmp_path, ending):
    sink = TensorBoard(tmp_path / "board")
    write(logs / "job.log", lines(TEN))
    with subprocess.Popen(
        command(*sink.arguments, logs, "--watch"),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert any("Watching" in line for line in process.stderr)
        process.send_signal(ending)
        assert "1 new" in process.communicate(timeout=60)[0]
    assert process.returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("load_fast", [True, False])
def test_points_appear_in_a_running_tensorboard(logs, tmp_path, load_fast):
    sink = TensorBoard(tmp_path / "board")
    sink.folder.mkdir()
    with tensorboard(sink.folder, load_fast=load_fast) as board, watching(sink, logs):

        def steps():
            return [step for step, _ in board.scalars().get("job", {}).get("train/loss", [])]

        write(logs / "job.log", lines(TEN))
        wait_until(steps, [step for step, _ in TEN])
        write(logs / "job.log", lines(MORE))
        wait_until(steps, [step for step, _ in TEN + MORE])
