"""Which events make one run."""

import pytest
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard_adapter.event_files import curve, event, restart, runs_in, save, scalars, steps
from tensorboard_adapter.sink_cases import pairs, ramp, write

from tlsync.adapters.tensorboard import reader
from tlsync.adapters.tensorboard.sink import TensorBoardSink
from tlsync.files.file import File
from tlsync.model import Status, StepBasis
from tlsync.reader import Hints


def test_files_of_one_directory_are_one_run(tmp_path):
    save(tmp_path, curve("loss", range(5)))
    save(tmp_path, curve("loss", range(5, 8)), at=100)
    save(tmp_path, curve("test_accuracy", [0]), at=200)
    [run] = runs_in(tmp_path)
    assert steps(run) == {"loss": list(range(8)), "test_accuracy": [0]}
    assert len(run.sources) == 3


def test_a_resume_wins_from_its_first_step(tmp_path):
    save(tmp_path, curve("loss", range(10)))
    save(tmp_path, curve("loss", [5, 6], offset=100), at=100)
    [run] = runs_in(tmp_path)
    assert run.series["loss"].values.tolist() == [0.5, 1.5, 2.5, 3.5, 4.5, 105, 106]


def test_a_session_start_purges_from_its_step(tmp_path):
    save(tmp_path, [restart(0), *curve("loss", range(10)), *curve("accuracy", [3, 9])])
    save(tmp_path, [restart(5), *curve("loss", [12, 13])], at=100)
    [run] = runs_in(tmp_path)
    assert steps(run) == {"loss": [0, 1, 2, 3, 4, 12, 13], "accuracy": [3]}


@pytest.mark.parametrize("one_file", [False, True])
def test_two_whole_trainings_are_two_runs(tmp_path, one_file):
    def training(offset):
        return [*curve("loss", [50, 100, 150], offset), *curve("per_epoch", [0, 1], offset)]

    if one_file:
        save(tmp_path, training(1) + training(2))
    else:
        save(tmp_path, training(1))
        save(tmp_path, training(2), at=100)
    runs = runs_in(tmp_path)
    assert [steps(run) for run in runs] == 2 * [{"loss": [50, 100, 150], "per_epoch": [0, 1]}]
    assert [run.series["per_epoch"].values[0] for run in runs] == [1, 2]


@pytest.mark.parametrize(("second_starts_at", "count"), [(1, 1), (500, 2)])
def test_equal_files_are_ranks_only_if_written_together(tmp_path, second_starts_at, count):
    save(tmp_path, curve("loss", range(6)), host="a")
    save(tmp_path, curve("loss", range(7)), at=second_starts_at, host="b")
    runs = runs_in(tmp_path)
    assert len(runs) == count and steps(runs[-1]) == {"loss": list(range(7))}


def test_keras_folders_become_prefixes_and_pair_up_by_time(tmp_path):
    save(tmp_path / "train", curve("epoch_loss", [0, 1]))  # stopped before any validation
    for at, epochs in (100, 3), (200, 5):
        save(tmp_path / "train", curve("epoch_loss", range(epochs), at), at)
        save(tmp_path / "validation", curve("epoch_loss", range(epochs), -at), at + 1)
    assert [{tag: s.values[0] for tag, s in run.series.items()} for run in runs_in(tmp_path)] == [
        {"train/epoch_loss": 0.5},
        {"train/epoch_loss": 100, "eval/epoch_loss": -100},
        {"train/epoch_loss": 200, "eval/epoch_loss": -200},
    ]


def test_catboosts_learn_and_test_folders_are_one_run(tmp_path):
    save(tmp_path / "learn", curve("RMSE", [0, 1], 5))
    save(tmp_path / "test", curve("RMSE", [0, 1], 7))
    assert [steps(run) for run in runs_in(tmp_path)] == [
        {"train/RMSE": [0, 1], "test/RMSE": [0, 1]}
    ]


def test_a_folder_that_is_only_called_train_adds_no_prefix(tmp_path):
    save(tmp_path / "train", curve("Loss/val", [0, 1]))
    assert [steps(run) for run in runs_in(tmp_path)] == [{"Loss/val": [0, 1]}]


def test_testing_an_earlier_checkpoint_is_no_resume(tmp_path):
    save(tmp_path, [scalars(step, {"epoch": step // 2, "loss": step}) for step in range(8)])
    save(tmp_path, [scalars(3, {"epoch": 1, "test_loss": 0.5})], at=100)
    [run] = runs_in(tmp_path)
    assert steps(run) == {"epoch": list(range(8)), "loss": list(range(8)), "test_loss": [3]}


def test_the_trainers_reevaluation_overwrites_nothing(tmp_path):
    def evaluation(step, loss):
        return scalars(step, {"eval/loss": loss, "eval/runtime": 1, "train/epoch": step / 2})

    closing = scalars(4, {"train/train_runtime": 9})
    save(tmp_path, [*curve("train/loss", range(1, 5)), evaluation(2, 1), evaluation(4, 3), closing])
    save(tmp_path, [evaluation(4, 1)], at=100)
    [run] = runs_in(tmp_path)
    assert run.series["eval/loss"].values.tolist() == [1, 3] and run.status is Status.FINISHED


def test_a_batch_counter_that_restarts_each_epoch_is_counted_on(tmp_path):
    epochs = ([*curve("batch_loss", [0, 10, 20]), *curve("accuracy", [n])] for n in range(3))
    save(tmp_path, [one for epoch in epochs for one in epoch])
    [run] = runs_in(tmp_path)
    assert steps(run) == {"batch_loss": list(range(0, 90, 10)), "accuracy": [0, 1, 2]}
    assert run.step_basis is StepBasis.ESTIMATED and "batch_loss" in run.evidence

    [run] = runs_in(tmp_path, steps_per_epoch=25)
    assert steps(run)["batch_loss"] == [0, 10, 20, 25, 35, 45, 50, 60, 70]
    assert run.step_basis is StepBasis.RECOVERED
    [run] = runs_in(tmp_path, steps_per_epoch=15)
    assert run.step_basis is StepBasis.ESTIMATED


def test_points_logged_without_a_step_are_numbered(tmp_path):
    save(tmp_path, [scalars(0, {"loss": value}) for value in (4, 3, 2, 1)])
    [run] = runs_in(tmp_path)
    assert steps(run) == {"loss": [1, 2, 3, 4]} and run.step_basis.is_guess


def test_log_every_places_points_logged_without_a_step(tmp_path):
    tags = ["loss", "loss", "accuracy"] * 3
    save(tmp_path, [scalars(0, {tag: value}) for value, tag in enumerate(tags)])
    [run] = runs_in(tmp_path, log_every=10)
    assert steps(run) == {"loss": [10, 20, 30, 40, 50, 60], "accuracy": [20, 40, 60]}
    assert run.step_basis is StepBasis.RECOVERED


def test_threads_logging_out_of_order_lose_nothing(tmp_path):
    save(tmp_path, curve("reward", [1, 0, 3, 2, 5, 4, 7, 6]))
    [run] = runs_in(tmp_path)
    assert pairs(run.series) == pairs({"reward": ramp(0, 8)})


def test_our_own_output_reads_back_without_what_it_replaced(tmp_path):
    sink, points = TensorBoardSink(str(tmp_path)), {"loss": ramp(0, 5), "lr": ramp(2, 4)}
    write(sink, points, params={"lr": 0.5}, replaces=[write(sink, {"loss": ramp(0, 9, 7)})])
    [run] = runs_in(tmp_path / "run")
    assert pairs(run.series) == pairs(points) and run.params == {"lr": 0.5}


def read_as_one_folder(root):
    """What the reader makes of every event file below `root`, and the files that it leaves."""
    paths = sorted(root.rglob("*tfevents*"), key=lambda path: len(path.parts))
    first, *others = files = [File.from_bytes(path.read_bytes(), str(path)) for path in paths]
    first.folder = files
    return list(reader.read(first, Hints())), set(others) - set(first.claimed)


@pytest.mark.parametrize("joint", ["_", "/"], ids=["pytorch", "tensorboardX"])
def test_add_scalars_subfolders_are_lines_of_the_run(tmp_path, joint):
    save(tmp_path, [])
    for line in "train", "val":
        save(tmp_path / f"Loss{joint}{line}", curve("Loss", range(3)))
    save(tmp_path / "another_run", curve("Loss", range(3)))
    [fragment], [left] = read_as_one_folder(tmp_path)
    assert {column.name for column in fragment.columns} == {"Loss/train", "Loss/val"}
    assert "another_run" in left.uri


def test_a_lone_add_hparams_subfolder_describes_the_run(tmp_path):
    trial = [event(0, *hparams_pb({"lr": 0.5}).value), scalars(0, {"best": 0.25})]
    save(tmp_path, curve("loss", range(3)))
    save(tmp_path / "1700000009.5", trial)
    (_, results), left = read_as_one_folder(tmp_path)
    assert results.params == {"lr": 0.5} and results.columns[0].closing and not left

    save(tmp_path / "1700000019.5", trial)
    [_], left = read_as_one_folder(tmp_path)
    assert len(left) == 2
