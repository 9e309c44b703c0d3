import json
import time

import numpy as np
import pytest
from logs import LONG_AGO, lines, losses, points, save, state

import tlsync
from tlsync import Column, File, Fragment
from tlsync.assembly.attempts import pieces_of

TEN = losses(range(10, 101, 10))
MORE = losses(range(110, 151, 10))
REDONE = losses(range(80, 121, 10), seed=1)


def read(folder, files, **options):
    for name, text in files.items():
        save(folder / "logs" / name, text)
    return {run.name: run for run in tlsync.read(folder / "logs", **options)}


def curves(folder, files):
    return {name: points(run) for name, run in read(folder, files).items()}


def table(pairs, name="loss"):
    return f"step,{name}\n" + "".join(f"{step},{value}\n" for step, value in pairs)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.log": lines(TEN + REDONE)}, {"a": TEN[:7] + REDONE}),
        ({"a.log": lines(TEN + TEN[:4])}, {"a": TEN, "a-2": TEN[:4]}),
        ({"job-1.out": lines(TEN), "job-2.out": lines(REDONE)}, {"job-1": TEN[:7] + REDONE}),
        ({"job-9.out": lines(TEN), "job-10.out": lines(MORE)}, {"job-9": TEN + MORE}),
        ({"a.log": lines(TEN), "b.log": lines(TEN + MORE)}, {"a": TEN, "b": TEN + MORE}),
        ({"a.log": lines(TEN), "b.log": lines(TEN)}, {"a": TEN, "b": TEN}),
        ({"a/train.log": lines(TEN), "b/trainer_state.json": state(TEN)}, {"a": TEN, "b": TEN}),
        ({"a.rank0.log": lines(TEN), "a.rank1.log": lines(TEN)}, {"a.rank0": TEN}),
        ({"job.out": lines(TEN), "out/trainer_state.json": state(TEN)}, {"out": TEN}),
        (
            {"job.out": lines(TEN), "out/trainer_state.json": state(TEN[:3] + REDONE)},
            {"job": TEN, "out": TEN[:3] + REDONE},
        ),
        ({"a.out": lines(TEN), "a.err": lines(TEN)}, {"a": TEN}),
        ({"train.log": lines(TEN + MORE), "trainer_state.json": state(TEN)}, {"logs": TEN + MORE}),
        (
            {
                "checkpoint-100/trainer_state.json": state(TEN),
                "trainer_state.json": state(TEN + MORE),
            },
            {"logs": TEN + MORE},
        ),
        (
            {"train.log": lines(TEN), "nohup.out": lines(losses([1, 2, 3], seed=4))},
            {"train": TEN, "nohup": losses([1, 2, 3], seed=4)},
        ),
    ],
)
def test_one_training_is_one_run(tmp_path, files, expected):
    assert curves(tmp_path, files) == expected


def test_a_log_that_starts_late_joins_no_training_that_it_does_not_fit(tmp_path):
    far, high = losses(range(900, 951, 10)), [(step, loss * 9) for step, loss in MORE]
    assert (
        len(curves(tmp_path, {"a.log": lines(TEN), "b.log": lines(far), "c.log": lines(high)})) == 3
    )


@pytest.mark.parametrize(
    "logs",
    [
        {"sgd.log": TEN[4:8], "adam.log": TEN},
        {"adam.log": TEN, "sgd.log": losses(range(20, 101, 10), 1)},
        {"seed1.log": TEN, "seed2.log": losses(range(20, 101, 10), 1)},
        {"base.log": TEN, "tune1.log": MORE, "tune2.log": losses(range(110, 151, 10), 1)},
        {"long.log": TEN, "short/metrics.csv": TEN[:4]},
        {"a.log": TEN, "b.csv": TEN[:1] + losses([17, 27, 37])},
    ],
)
def test_logs_that_merely_fit_together_keep_all_their_points(tmp_path, logs):
    files = {name: (table if ".csv" in name else lines)(curve) for name, curve in logs.items()}
    assert sorted(curves(tmp_path, files).values()) == sorted(logs.values())


def test_the_newest_job_wins_when_it_resumed_from_an_earlier_checkpoint(tmp_path):
    third = losses(range(60, 251, 10), seed=2)
    files = {"job-1.out": lines(TEN), "job-2.out": lines(MORE), "job-3.out": lines(third)}
    assert curves(tmp_path, files) == {"job-1": TEN[:5] + third}


def test_a_checkpoint_left_from_before_a_resume_is_no_run(tmp_path):
    files = {
        "checkpoint-70/trainer_state.json": state(TEN[:7]),
        "checkpoint-100/trainer_state.json": state(TEN),
        "trainer_state.json": state(TEN[:7] + REDONE),
    }
    assert curves(tmp_path, files) == {"logs": TEN[:7] + REDONE}


def test_a_lagging_rank_is_no_restart():
    steps = [10, 20, 10, 30, 20, 30]
    loss = Column("train/loss", "loss", np.array(steps), 1 / np.array(steps))
    (piece,) = pieces_of([Fragment([loss])], File.from_bytes(b""), "test")
    assert piece.curves["train/loss"].steps.tolist() == [10, 20, 30]


def test_a_resume_in_a_sweep_finds_its_own_beginning(tmp_path):
    other = losses(range(10, 101, 10), seed=2)
    files = {"wide.log": lines(TEN), "deep.log": lines(other), "wide-resumed.log": lines(MORE)}
    assert curves(tmp_path, files) == {"wide": TEN + MORE, "deep": other}


def test_the_more_precise_source_wins_where_both_have_a_point(tmp_path):
    finer = [(step, loss + 1.234e-5) for step, loss in TEN]
    files = {"train.log": lines(TEN + MORE), "metrics.csv": table(finer)}
    assert curves(tmp_path, files) == {"logs": finer + MORE}


def test_sources_that_disagree_stay_two_runs(tmp_path):
    other = [*TEN[:-1], (100, TEN[-1][1] + 0.001)]
    assert len(curves(tmp_path, {"train.log": lines(TEN), "metrics.csv": table(other)})) == 2


def test_a_file_a_split_is_one_run(tmp_path):
    (run,) = read(
        tmp_path, {"train.csv": table(TEN), "val.csv": table(TEN[::3], "val_loss")}
    ).values()
    assert (points(run), points(run, "eval/loss")) == (TEN, TEN[::3])


def test_final_results_fill_the_last_step_but_overwrite_no_point(tmp_path):
    results = json.dumps({"eval_loss": 0.5, "eval_accuracy": 0.75, "epoch": 1.0})
    files = {"trainer_state.json": state(TEN, [(100, 2.25)]), "eval_results.json": results}
    (run,) = read(tmp_path, files).values()
    assert (points(run, "eval/loss"), points(run, "eval/accuracy")) == (
        [(100, 2.25)],
        [(100, 0.75)],
    )


def test_a_config_goes_to_its_own_run_and_secrets_to_none(tmp_path):
    config = json.dumps({"layers": 4, "hub_token": "abc"})
    files = {"a/config.json": config, "a/job.log": lines(TEN), "pile/config.json": config}
    runs = read(tmp_path, files | {"pile/x.log": lines(TEN), "pile/y.log": lines(TEN)})
    assert {name: run.params for name, run in runs.items()} == {
        "a/job": {"layers": 4},
        "pile/x": {},
        "pile/y": {},
    }


def test_a_traceback_in_the_err_file_fails_the_run(tmp_path):
    crash = 'Traceback (most recent call last):\n  File "train.py", line 3\nMemoryError\n'
    runs = read(tmp_path, {"a.out": lines(TEN), "a.err": crash, "b.out": lines(TEN)})
    assert (runs["a"].status, runs["b"].status) == ("FAILED", "FINISHED")


def test_a_log_is_running_only_while_it_is_being_written(tmp_path):
    with (tmp_path / "job.log").open("w") as log:
        print(lines(TEN), end="", file=log, flush=True)
        assert next(tlsync.read(tmp_path)).status == "RUNNING"
    assert next(tlsync.read(tmp_path)).status == "FINISHED"


def test_times_come_from_the_file_when_the_log_has_none(tmp_path):
    (run,) = read(tmp_path, {"a.log": lines(TEN)}).values()
    assert run.time_basis == "file-date"
    assert LONG_AGO <= run.start_time == run.series["train/loss"].times[0] < time.time() - 1e6


def test_no_option_merges_two_metrics(tmp_path):
    files = {"a.csv": "step,loss,train_loss,val_loss\n1,3.5,2.5,1.5\n2,3.25,2.25,1.25\n"}
    assert set(read(tmp_path, files)["a"].series) == {"train/loss", "train/train_loss", "eval/loss"}
    original = read(tmp_path, files, metric_names="original")["a"]
    assert set(original.series) == {"loss", "train_loss", "val_loss"}
    renamed = read(tmp_path, files, rename={"loss": "x", "eval/loss": "x"})["a"]
    assert (points(renamed, "x")[0], points(renamed, "x_2")[0]) == ((1, 3.5), (1, 1.5))


def column(name, steps, lines):
    return Column(name, name, np.array(steps), np.array(lines, float), lines=np.array(lines))


def test_an_evaluation_past_the_checkpoint_goes_with_its_attempt():
    loss = column("train/loss", [10, 20, 30, 40, 30, 40], [0, 1, 3, 4, 7, 8])
    score = column("eval/loss", [20, 35, 20], [2, 5, 6])
    (piece,) = pieces_of([Fragment([loss, score])], File.from_bytes(b""), "test")
    assert piece.curves["train/loss"].values.tolist() == [0, 1, 7, 8]
    assert piece.curves["eval/loss"].values.tolist() == [6]


def test_a_sparse_metric_that_falls_back_alone_is_no_restart():
    loss = column("train/loss", [10, 20, 30, 40], [0, 2, 3, 4])
    score = column("eval/loss", [10, 40, 20], [1, 5, 6])
    (piece,) = pieces_of([Fragment([loss, score])], File.from_bytes(b""), "test")
    assert (len(piece.curves["train/loss"]), piece.curves["eval/loss"].steps.tolist()) == (
        4,
        [10, 20, 40],
    )
