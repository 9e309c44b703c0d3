"""Each row of the table in docs/re-syncing.md, against both sinks."""

import json
import os
import shutil

import pytest
from logs import append, counts, lines, loss_at, losses, save, state

import tlsync

TEN = losses(range(10, 101, 10))
MORE = losses(range(110, 151, 10))


def console(points):
    return "".join(
        f"{{'loss': {loss}, 'learning_rate': 0.001, 'epoch': {step / 100}}}\n"
        for step, loss in points
    )


@pytest.mark.parametrize("change", ["nothing", "directory", "parent", "touch", "move", "copy"])
def test_an_unchanged_log_writes_nothing(sink, logs, change, monkeypatch):
    log = save(logs / "a" / "job.log", lines(TEN))
    assert counts(sink.sync(logs / "a")) == {"new": 1}
    before, path = sink.snapshot(), logs / "a"
    if change == "directory":
        monkeypatch.chdir(logs)
        path = "a"
    elif change == "parent":
        path = logs
    elif change == "touch":
        log.touch()
    elif change == "move":
        path = path.rename(logs / "b")
    elif change == "copy":
        path = shutil.copytree(path, logs / "b")
    assert counts(sink.sync(path)) == {"unchanged": 1}
    assert sink.snapshot() == before
    assert sink.curves() == {"job": TEN}


def test_a_log_of_the_same_size_and_date_is_not_parsed(sink, logs):
    log = save(logs / "job.log", lines(TEN))
    save(logs / "config.json", '{"layers": 2}')
    save(logs / "notes.txt", "Nothing to see.")
    sink.sync(logs)
    stat = log.stat()
    log.write_text("x" * stat.st_size)
    os.utime(log, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert counts(sink.sync(logs)) == {"unchanged": 1}


def test_a_grown_log_adds_only_its_new_points_and_old_ones_keep_their_times(sink, logs):
    log = save(logs / "job.log", lines(TEN))
    first = sink.sync(logs)
    times = sink.times("job")
    append(log, lines(MORE))
    second = sink.sync(logs)
    assert counts(second) == {"extended": 1}
    assert (second.runs[0].id, second.runs[0].points_written) == (first.runs[0].id, 2 * len(MORE))
    assert sink.curves() == {"job": TEN + MORE}
    assert sink.times("job")[: len(TEN)] == times


def test_a_log_that_moved_and_grew_extends_its_run(sink, logs):
    log = save(logs / "a" / "job.log", lines(TEN))
    sink.sync(logs)
    append(log, lines(MORE))
    (logs / "a").rename(logs / "b")
    assert counts(sink.sync(logs)) == {"extended": 1}
    assert sink.curves() == {"a/job": TEN + MORE}


def test_checkpoints_may_come_and_go(sink, logs):
    save(logs / "checkpoint-100" / "trainer_state.json", state(TEN))
    sink.sync(logs)
    shutil.rmtree(logs / "checkpoint-100")
    save(logs / "checkpoint-150" / "trainer_state.json", state(TEN + MORE))
    assert counts(sink.sync(logs)) == {"extended": 1}
    assert sink.curves() == {"logs": TEN + MORE}


@pytest.mark.parametrize("next_job", ["job-1.log", "job-2.log"])
def test_a_resume_that_went_back_replaces_the_run_and_keeps_the_old(sink, logs, next_job):
    save(logs / "job-1.log", lines(TEN))
    sink.sync(logs)
    redone = losses(range(80, 121, 10), seed=1)
    append(logs / next_job, lines(redone))
    assert counts(sink.sync(logs)) == {"replaced": 1}
    assert sink.curves() == {"job-1": TEN[:7] + redone}
    assert sink.kept_aside() == [TEN]
    assert counts(sink.sync(logs)) == {"unchanged": 1}


def test_guessed_steps_that_become_proved_replace_the_run(sink, logs):
    save(logs / "train.log", console(TEN))
    assert sink.sync(logs).runs[0].step_basis in ("ordinal", "estimated")
    save(logs / "trainer_state.json", state(TEN))
    report = sink.sync(logs)
    assert (counts(report), report.runs[0].step_basis) == ({"replaced": 1}, "logged")
    assert sink.curves() == {"logs": TEN}


def test_gained_precision_changes_no_point(sink, logs):
    save(logs / "train.log", lines(TEN))
    sink.sync(logs)
    finer = [{"step": step, "loss": loss + 1.234e-5} for step, loss in TEN]
    save(logs / "metrics.jsonl", "".join(json.dumps(record) + "\n" for record in finer))
    for _ in range(2):
        report = sink.sync(logs, verify=True)
        assert (counts(report), report.runs[0].verified) == ({"unchanged": 1}, True)
    append(logs / "train.log", lines(MORE))
    assert counts(sink.sync(logs)) == {"extended": 1}
    assert sink.curves() == {"logs": TEN + MORE}


def test_two_views_of_one_training_synced_apart_are_one_run(sink, logs):
    sink.sync(save(logs / "train.log", lines(TEN)))
    sink.sync(save(logs / "trainer_state.json", state(TEN)))
    assert sink.curves() == {"logs": TEN}


def test_a_resume_synced_before_its_beginning_is_absorbed(sink, logs):
    save(logs / "job-2.log", lines(MORE))
    sink.sync(logs)
    save(logs / "job-1.log", lines(TEN))
    sink.sync(logs)
    assert list(sink.curves().values()) == [TEN + MORE]


def test_an_overwritten_log_is_a_new_run_and_the_old_one_stays(sink, logs):
    save(logs / "job.log", lines(TEN))
    sink.sync(logs)
    other = TEN[:1] + losses(range(20, 61, 10), seed=1)  # one seed gives one first loss
    save(logs / "job.log", lines(other))
    assert counts(sink.sync(logs)) == {"new": 1}
    assert sink.curves() == {"job": TEN, "job-2": other}


@pytest.mark.parametrize("loss", ["shrank", "lost a file", "gone"])
def test_the_run_stays_when_its_log_does_not(sink, logs, loss):
    first, second = save(logs / "job-1.log", lines(TEN)), save(logs / "job-2.log", lines(MORE))
    sink.sync(logs)
    before = sink.snapshot()
    second.unlink()
    if loss == "shrank":
        save(first, lines(TEN[:5]))
    elif loss == "gone":
        first.unlink()
    assert counts(sink.sync(logs)) == ({} if loss == "gone" else {"unchanged": 1})
    assert sink.snapshot() == before
    save(first, lines(TEN + MORE + losses([160])))
    assert counts(sink.sync(logs)) == {"extended": 1}
    assert sink.curves() == {"job-1": TEN + MORE + losses([160])}


@pytest.mark.parametrize("second_job", ["job-1.log", "job-2.log"])
def test_losing_a_resume_does_not_bring_back_the_attempt_before_it(sink, logs, second_job):
    redone = losses(range(60, 151, 10), seed=1)
    save(logs / "job-1.log", lines(TEN))
    append(logs / second_job, lines(redone))
    sink.sync(logs)
    (logs / second_job).unlink()
    save(logs / "job-1.log", lines(TEN))
    assert counts(sink.sync(logs)) == {"unchanged": 1}
    assert sink.curves() == {"job-1": TEN[:5] + redone}


def test_a_log_whose_beginning_was_trimmed_goes_on_in_the_same_run(sink, logs):
    sink.sync(save(logs / "job.log", lines(TEN)))
    assert counts(sink.sync(save(logs / "job.log", lines(TEN[5:] + MORE)))) == {"extended": 1}
    assert sink.curves() == {"job": TEN + MORE}


def test_jobs_synced_one_by_one_become_one_run_with_their_folder(sink, logs):
    sink.sync(save(logs / "job-1.log", lines(TEN)))
    sink.sync(save(logs / "job-2.log", lines(MORE)))
    sink.sync(logs)
    assert list(sink.curves().values()) == [TEN + MORE]


def test_trainings_whose_loss_starts_flat_are_told_apart(sink, logs):
    for seed in (0, 1):
        rows = "".join(f"{step},0.0,{reward}\n" for step, reward in losses([1, 2, 3, 4], seed))
        report = sink.sync(save(logs / "job.csv", "step,loss,reward\n" + rows))
        assert counts(report) == {"new": 1}


@pytest.mark.parametrize("old_part_kept", [True, False])
def test_a_rotated_log_goes_on_in_the_same_run(sink, logs, old_part_kept):
    log = save(logs / "job.log", lines(TEN))
    sink.sync(logs)
    if old_part_kept:
        log.rename(logs / "job.log.1")
    save(log, lines(MORE[:3]))
    assert counts(sink.sync(logs)) == {"extended": 1}
    append(log, lines(MORE[3:]))
    report = sink.sync(logs, verify=True)
    assert (counts(report), report.runs[0].verified) == ({"extended": 1}, True)
    assert sink.curves() == {"job": TEN + MORE}


@pytest.mark.parametrize("grew", [False, True])
def test_other_options_make_a_run_stale_until_it_is_replaced(sink, logs, grew):
    log = save(logs / "job.log", lines(TEN))
    sink.sync(logs)
    before, rename = sink.snapshot(), {"train/loss": "nll"}
    append(log, lines(MORE * grew))
    assert counts(sink.sync(logs, rename=rename)) == {"stale": 1}
    assert sink.snapshot() == before
    assert counts(sink.sync(logs, rename=rename, replace=True)) == {"replaced": 1}
    assert (sink.curves(), sink.curves("nll")) == ({}, {"job": TEN + MORE * grew})
    assert sink.kept_aside() == [TEN]


@pytest.mark.parametrize("other", ["longer.log", "other/job.log"])
def test_a_log_that_begins_like_another_is_its_own_run(sink, logs, other):
    save(logs / "job.log", lines(TEN))
    sink.sync(logs)
    save(logs / other, lines(TEN + MORE))
    assert counts(sink.sync(logs, include=[other])) == {"new": 1}
    assert counts(sink.sync(logs)) == {"unchanged": 2}
    assert sorted(sink.curves().values()) == [TEN, TEN + MORE]


def test_a_copy_beside_its_original_does_not_take_the_originals_run(sink, logs):
    save(logs / "b" / "train.log", lines(TEN))
    first = sink.sync(logs)
    shutil.copytree(logs / "b", logs / "a")
    second = {run.name: run for run in sink.sync(logs).runs}
    assert (second["b"].id, second["a"].outcome) == (first.runs[0].id, "new")


def test_each_training_of_a_file_keeps_its_run(sink, logs):
    log = save(logs / "sweep.log", lines(TEN) + lines(TEN[:5]))
    sink.sync(logs)
    append(log, lines(TEN[5:] + MORE) + lines(TEN[:3]))
    assert counts(sink.sync(logs)) == {"unchanged": 1, "extended": 1, "new": 1}
    assert sink.curves() == {"sweep": TEN, "sweep-2": TEN + MORE, "sweep-3": TEN[:3]}


def test_a_deleted_run_stays_deleted_until_it_is_restored(mlflow, logs):
    log = save(logs / "job.log", lines(TEN))
    mlflow.client.delete_run(mlflow.sync(logs).runs[0].id)
    assert counts(mlflow.sync(logs)) == {"deleted": 1}
    append(log, lines(MORE))
    assert counts(mlflow.sync(logs)) == {"deleted": 1}
    assert mlflow.curves() == {}
    assert counts(mlflow.sync(logs, restore_deleted=True)) == {"restored": 1}
    assert mlflow.curves() == {"job": TEN + MORE}


def test_names_that_mlflow_refuses_stay_apart_as_the_log_grows(mlflow, logs):
    rows = [f"{step},{loss},0.{step},0.{step + 1}\n" for step, loss in TEN]
    log = save(logs / "job.csv", "step,loss,val_AR@9,val_AR#9\n" + "".join(rows[:5]))
    renamed = mlflow.sync(logs).runs[0].renamed
    append(log, "".join(rows[5:]))
    assert mlflow.sync(logs).runs[0].renamed == renamed
    assert [mlflow.curves(name)["job"][-1] for name in renamed.values()] == [
        (100, 0.1),
        (100, 0.101),
    ]


def test_a_dry_run_plans_and_writes_nothing(sink, logs):
    log = save(logs / "job.log", lines(TEN))
    sink.sync(logs)
    before = sink.snapshot()
    append(log, lines(MORE))
    save(logs / "other.log", lines(losses([1, 2, 3])))
    assert counts(sink.sync(logs, dry_run=True)) == {"extended": 1, "new": 1}
    assert sink.snapshot() == before


def test_a_dry_run_creates_no_destination(logs, tmp_path):
    save(logs / "job.log", lines(TEN))
    tlsync.to_tensorboard(logs, tmp_path / "board", dry_run=True)
    tlsync.to_mlflow(logs, f"sqlite:///{tmp_path}/store/mlflow.db", dry_run=True)
    assert list(tmp_path.iterdir()) == [logs]


def test_runs_from_python_are_synced_once(sink, logs):
    import pandas as pd

    def own(last):
        steps = range(10, last + 1, 10)
        frame = pd.DataFrame({"step": steps, "loss": [loss_at(step, 5) for step in steps]})
        return tlsync.from_frame(frame, "own", params={"layers": 2})

    save(logs / "job.log", lines(TEN))
    assert counts(sink.sync(tlsync.read(logs))) == {"new": 1}
    assert counts(sink.sync(logs)) == {"unchanged": 1}
    outcomes = [sink.sync(own(last)).runs[0].outcome for last in (50, 50, 70)]
    assert outcomes == ["new", "unchanged", "extended"]
    assert sink.curves() == {"job": TEN, "own": losses(range(10, 71, 10), 5)}
