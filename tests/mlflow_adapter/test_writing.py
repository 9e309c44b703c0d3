"""What every kind of store must do, judged by MLflow's own client."""

from concurrent.futures import ThreadPoolExecutor
from math import inf, nan

import pytest
from mlflow_adapter.making import START, assert_holds, change_for, curve, make_run, write

from tlsync.errors import SinkError
from tlsync.model import Source, Status


def test_a_run_arrives_whole(sink, mlflow, experiment, capsys):
    series = {"train/loss": curve([0.5, nan, inf, -inf, 5e-324]), "é损失": curve([0.1], first=-4)}
    run = make_run(series=series, params={"lr": 0.01, "amp": True}, tags={"gpu": "a'b\"c"})
    run.user, run.status = "ada", Status.FAILED
    stored = write(sink, run)

    assert_holds(sink, stored, run)
    found = mlflow.get_run(stored.id)
    info = found.info
    assert (info.run_name, info.user_id, info.status) == ("base", "ada", "FAILED")
    assert (info.start_time, info.end_time) == (START * 1000, (START + 60) * 1000)
    assert found.data.params == {"lr": "0.01", "amp": "True"}
    assert found.data.metrics == {"train/loss": 5e-324, "é损失": 0.1}
    readable = {"gpu": "a'b\"c", "tlsync.step_basis": "logged", "tlsync.source": "/logs/base.log"}
    assert readable.items() <= found.data.tags.items()
    assert [vars(listed) for listed in sink.runs()] == [vars(stored)]
    assert stored.group == experiment
    assert capsys.readouterr().out == ""


def test_a_growing_run_is_extended_and_then_ended(sink, mlflow):
    stored = write(sink, make_run(points=2, status=Status.RUNNING))
    stored = write(sink, make_run(points=4, status=Status.RUNNING), target=stored)
    info = mlflow.get_run(stored.id).info
    assert (info.status, info.end_time or None) == ("RUNNING", None)

    write(sink, run := make_run(points=1250), target=stored)
    assert_holds(sink, stored, run)
    found = mlflow.get_run(stored.id)
    assert (found.info.status, found.data.metrics) == ("FINISHED", {"train/loss": 1 / 1250})


def test_a_param_that_changes_becomes_a_tag(sink, mlflow):
    stored = write(sink, make_run(params={"epochs": 3, "seed": 1}))
    change = change_for(make_run(points=5, params={"epochs": 5, "seed": 1, "new": "x"}), stored)
    sink.write([change])
    data = mlflow.get_run(stored.id).data
    assert data.params == {"epochs": "3", "seed": "1", "new": "x"}
    assert data.tags["tlsync.param.epochs"] == "5"
    assert "tlsync.param.seed" not in data.tags
    assert "'epochs' changed" in change.notes[0]


def test_what_mlflow_refuses_is_mended_and_noted(sink, mlflow):
    params = {"a@b": 1, "a_b": 2, "a%b": 3, "nul": "x\0y\ud800", "long": "v" * 6001, "": 4}
    tags = {"tlsync.record": "mine", "mlflow.runName": "other"}
    change = change_for(make_run("n" * 300, params=params, tags=tags))
    (stored,) = sink.write([change])
    data = mlflow.get_run(stored.id).data
    assert data.params == {
        "a_b_2": "1",
        "a_b": "2",
        "a_b_3": "3",
        "_": "4",
        "nul": "x\ufffdy\ufffd",
        "long": "v" * 6000,
        "long.part2": "v",
    }
    assert (data.tags["log.tlsync.record"], data.tags["log.mlflow.runName"]) == ("mine", "other")
    assert len(change.notes) == 8
    assert sink.runs()[0].record == change.record


def test_a_record_larger_than_a_tag_survives_shrinking(sink):
    sources = [Source(f"/logs/{n * 7919**5:x}.log", n, n / 7, "text") for n in range(1500)]
    stored = write(sink, make_run(sources=sources))
    assert sink.runs()[0].record.sources == sources
    write(sink, make_run(sources=sources[:1]), target=stored)
    assert sink.runs()[0].record.sources == sources[:1]


def test_a_replaced_run_is_kept_aside_with_its_points(sink, mlflow):
    old = write(sink, first := make_run(points=4))
    mlflow.set_tag(old.id, "verdict", "promising")
    new = write(sink, make_run(points=2), replaces=[old])

    assert [run.id for run in sink.runs()] == [new.id]
    aside = mlflow.get_run(old.id)
    assert (aside.info.run_name, aside.info.lifecycle_stage) == ("base (superseded)", "active")
    assert aside.data.tags["tlsync.superseded_by"] == new.id
    assert_holds(sink, old, first)
    successor = mlflow.get_run(new.id)
    assert (successor.info.run_name, successor.data.tags["verdict"]) == ("base", "promising")


@pytest.mark.parametrize("whole_experiment", [False, True])
def test_a_deleted_run_is_flagged_and_can_be_restored(sink, mlflow, whole_experiment):
    info = mlflow.get_run(write(sink, make_run()).id).info
    if whole_experiment:
        mlflow.delete_experiment(info.experiment_id)
    else:
        mlflow.delete_run(info.run_id)
    (stored,) = sink.runs()
    assert stored.deleted

    write(sink, run := make_run(points=5), target=stored)
    assert not sink.runs()[0].deleted
    assert_holds(sink, stored, run)


def test_one_failing_run_leaves_the_others(open_sink, uri, mlflow, experiment):
    mlflow.delete_experiment(mlflow.create_experiment(f"{experiment} gone"))
    sink = open_sink(uri, experiment=experiment + " {1}")
    runs = [make_run(name, folders=(name,)) for name in ("gone", "kept")]
    failure, stored = sink.write([change_for(run) for run in runs])
    assert "mlflow experiments restore" in str(failure)
    assert_holds(sink, stored, runs[1])


def test_every_experiment_is_searched_unless_one_is_named(open_sink, sink, uri, mlflow):
    stored = write(sink, make_run())
    stranger = mlflow.create_run("0").info.run_id
    everywhere = {run.id for run in open_sink(uri).runs()}
    assert stored.id in everywhere and stranger not in everywhere
    assert open_sink(uri, experiment="elsewhere").runs() == []


def test_the_same_change_twice_writes_once(sink):
    first, again = (write(sink, make_run()) for _ in range(2))
    assert [run.id for run in sink.runs()] == [first.id] == [again.id]
    for _ in range(2):
        write(sink, run := make_run(points=6), target=first)
    assert_holds(sink, first, run)


def test_a_renamed_run_is_not_taken_for_a_new_one_of_its_old_name(sink, mlflow):
    old = write(sink, make_run())
    mlflow.update_run(old.id, name="kept for the paper")
    new = write(sink, make_run(points=5))
    assert {run.id for run in sink.runs()} == {old.id, new.id} != {old.id}


def test_a_plan_overtaken_by_another_sync_is_refused(sink):
    stored = write(sink, make_run())
    write(sink, run := make_run(points=6), target=stored)
    with pytest.raises(SinkError, match="another sync"):
        write(sink, make_run(points=5), target=stored)
    assert_holds(sink, stored, run)


def test_workers_without_the_lock_share_a_new_experiment(open_sink, uri, experiment):
    sinks = [open_sink(uri, experiment=experiment) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        written = list(pool.map(write, sinks, map(make_run, "abcd")))
    assert {run.id for run in sinks[0].runs()} == {run.id for run in written}


def test_the_lock_makes_a_second_sync_wait(open_sink, sink, uri):
    def enter():
        with open_sink(uri).lock():
            return True

    with ThreadPoolExecutor(1) as pool:
        with sink.lock():
            second = pool.submit(enter)
            with pytest.raises(TimeoutError):
                second.result(0.2)
        assert second.result()


def test_text_logs_are_attached_with_secrets_masked(open_sink, uri, experiment, mlflow, tmp_path):
    (tmp_path / "train.log").write_text("db=postgresql://me:hunter22@db/x\nstep 1 loss 0.5\n")
    (tmp_path / "args.bin").write_bytes(bytes(range(256)) * 4)
    names = ("train.log", "args.bin", "gone.log")
    sources = [Source(str(tmp_path / name), 1, START, "text") for name in names]
    change = change_for(make_run(sources=sources))
    (stored,) = open_sink(uri, experiment=experiment, attach_logs=True).write([change])

    assert [one.path for one in mlflow.list_artifacts(stored.id, "logs")] == ["logs/train.log"]
    with open(mlflow.download_artifacts(stored.id, "logs/train.log")) as copy:
        assert copy.read() == "db=postgresql://me:***@db/x\nstep 1 loss 0.5\n"
    assert "gone.log" in change.notes[0]
