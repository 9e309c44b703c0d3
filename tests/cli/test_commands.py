import csv
import json
import os
import subprocess
import sys

import pytest
from destinations import TensorBoard
from logs import cli, lines, losses, save, state

import tlsync

TEN = losses(range(10, 101, 10))


@pytest.fixture(autouse=True)
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "logs" / "job.log", lines(TEN))
    return tmp_path / "logs"


def test_a_sync_ends_with_the_counts_and_the_command_that_shows_the_runs(tmp_path):
    done = cli("to-tensorboard", "logs")
    assert (done.returncode, done.stderr) == (0, "")
    *_, counts, command = done.stdout.splitlines()
    assert counts == "1 new, 0 extended, 0 unchanged, 0 replaced, 0 failed"
    assert command.endswith(f"--logdir {tmp_path}/tensorboard_logs")
    assert TensorBoard("tensorboard_logs").curves() == {"job": TEN}


def test_a_sync_of_the_current_folder_does_not_read_what_it_wrote():
    cli("to-tensorboard", ".", "--report", "report.jsonl")
    report = json.loads(cli("to-tensorboard", ".", "--json", "--report", "report.jsonl").stdout)
    assert [(run["name"], run["outcome"]) for run in report["runs"]] == [("logs/job", "unchanged")]


def test_the_report_file_has_a_line_for_each_run_and_each_other_file(logs, tmp_path):
    save(logs / "notes.txt", "Nothing to see.")
    cli("to-tensorboard", "logs", "--report", "report.jsonl")
    entries = map(json.loads, (tmp_path / "report.jsonl").read_text().splitlines())
    assert sorted((entry["type"], entry["outcome"]) for entry in entries) == [
        ("file", "skipped"),
        ("run", "new"),
    ]


def test_export_reads_standard_input(tmp_path):
    assert cli("export", "-", "--out", "points.csv", input=lines(TEN)).returncode == 0
    rows = csv.DictReader((tmp_path / "points.csv").read_text().splitlines())
    assert [(int(r["step"]), float(r["value"])) for r in rows if r["metric"] == "train/loss"] == TEN


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["to-tensorboard", "missing"], 2, "missing"),
        (["to-tensorboard", "empty"], 3, "holds no files"),
        (["to-mlflow", "noise"], 3, "binary"),
        (["inspect", "pointer.json"], 3, "Git LFS"),
        (["inspect", "cut"], 1, "trainer_state.json"),
        (["to-tensorboard", "logs", "--out", "noise/board"], 1, "noise/board"),
        (["to-mlflow", "logs", "--tracking-uri", "sqlite:///noise/m.db"], 1, "noise/m.db"),
        (["export", "logs", "--out", "noise/points.csv"], 1, "noise/points.csv"),
        (["export", "logs", "--out", "points.xls"], 2, ".parquet"),
        (["to-tensorboard", "logs", "--report", "logs/job.log"], 2, "overwrite a source"),
        (["inspect", "logs", "--reader", "nope"], 2, "choose from"),
        (["inspect", "logs", "--pattern", "loss ("], 2, "--pattern"),
        (["inspect", "logs", "--rename", "loss"], 2, "--rename"),
    ],
)
def test_bad_input_gets_a_message_and_its_exit_status(tmp_path, arguments, status, message):
    (tmp_path / "empty").mkdir()
    (tmp_path / "noise").write_bytes(bytes(range(256)) * 9)
    save(tmp_path / "cut" / "trainer_state.json", state(TEN)[:60])
    save(tmp_path / "pointer.json", "version https://git-lfs.github.com/spec/v1\nsize 9\n")
    before = set(tmp_path.iterdir())
    done = cli(*arguments)
    assert (done.returncode, message in done.stderr) == (status, True), done.stderr
    assert set(tmp_path.iterdir()) == before


def test_good_logs_beside_a_bad_one_still_arrive(logs):
    save(logs / "cut" / "trainer_state.json", state(TEN)[:60])
    done = cli("to-tensorboard", "logs")
    assert (done.returncode, "1 new" in done.stdout, "1 failed" in done.stdout) == (1, True, True)
    assert TensorBoard("tensorboard_logs").curves() == {"job": TEN}


def test_guessed_steps_are_named_with_the_option_that_settles_them(logs):
    records = (f"{{'loss': {loss}, 'epoch': {step / 100}}}\n" for step, loss in TEN)
    save(logs / "guess" / "train.log", "".join(records))
    assert "Steps are guesses in guess" in cli("to-tensorboard", "logs").stderr
    assert "guesses" not in cli("to-tensorboard", "logs", "--log-every", 10, "--replace").stderr
    assert TensorBoard("tensorboard_logs").curves()["guess"] == TEN


def test_inspect_fits_80_columns_and_keeps_a_logs_text_from_the_terminal(logs):
    save(logs / ("long" * 12) / "\x1b[2Jodd.log", lines(TEN))
    save(logs / "notes.txt", "Nothing to see.")
    shown = cli("inspect", "logs", env=os.environ | {"COLUMNS": "80"}).stdout
    assert max(map(len, shown.splitlines())) <= 80
    assert ("\x1b" in shown, "10..100" in shown, "notes.txt" in shown) == (False, True, True)


def test_inspect_of_one_run_gives_each_metric():
    (run,) = json.loads(cli("inspect", "logs", "--json").stdout)["runs"]
    loss = run["series"]["train/loss"]
    assert (loss["count"], tuple(loss["first"]), tuple(loss["last"])) == (10, TEN[0], TEN[-1])
    assert tuple(loss["best"]) == min(TEN, key=lambda point: point[1])
    assert "train/learning_rate" in cli("inspect", "logs").stdout


def test_version_and_formats():
    assert cli("--version").stdout == f"tlsync {tlsync.__version__}\n"
    assert "trainer-state" in cli("formats").stdout


def test_a_small_job_imports_nothing_heavy():
    arguments = [sys.executable, "-X", "importtime", "-m", "tlsync", "to-tensorboard", "logs"]
    log = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "numpy" in imported
    assert imported.isdisjoint({"pandas", "mlflow", "tensorboard", "fsspec", "rich"})
