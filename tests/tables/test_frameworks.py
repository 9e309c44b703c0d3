"""What particular frameworks and trackers write."""

import json

import tlsync
from tlsync.model import Status


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_ultralytics_metrics_are_held_out(curves_of):
    header = "   epoch,  train/box_loss,  metrics/mAP50(B),  lr/pg0\n"
    curves = curves_of(header + "  1,  1.5,  0.25,  0.01\n  2,  1.25,  0.5,  0.02\n")
    assert list(curves) == ["train/box_loss", "eval/metrics/mAP50(B)", "train/lr_pg0"]


def test_fastai_times_each_epoch(runs_of):
    rows = "0,0.9,0.8,0.6,00:12\n1,0.7,0.6,0.7,00:10\n2,0.5,0.5,0.8,00:11\n"
    (run,) = runs_of("epoch,train_loss,valid_loss,accuracy,time\n" + rows)
    times = run.series["eval/accuracy"].times
    assert (times - times[0]).round().tolist() == [0, 10, 21]


def test_fastai_measures_its_metrics_on_the_validation_set(curves_of):
    header = "epoch,train_loss,valid_loss,bleu,time,lr\n"
    curves = curves_of(header + "0,0.9,0.8,0.2,00:12,0.1\n1,0.7,0.6,0.3,00:10,0.1\n")
    assert list(curves) == ["train/loss", "eval/loss", "eval/bleu", "train/learning_rate"]


def test_a_monitor_file_counts_environment_steps(curves_of):
    curves = curves_of(
        '#{"t_start": 1700000000.5, "env_id": "Maze"}\nr,l,t\n3.5,20,0.4\n6.0,35,0.9\n'
    )
    assert curves["train/episode_reward"] == {20: 3.5, 55: 6.0}


def test_stable_baselines_never_resumes(runs_of):
    rows = "100,1\n200,2\n300,3\n250,4\n260,5\n"
    runs = runs_of("time/total_timesteps,rollout/ep_rew_mean\n" + rows)
    assert [run.step_range for run in runs] == [(100, 300), (250, 260)]


def test_ray_config_is_params(runs_of):
    common = {"time_this_iter_s": 2.0, "pid": 41, "config": {"lr": 0.1, "net": {"depth": 3}}}
    records = [
        {"training_iteration": n, "iterations_since_restore": n, "loss": 1 / n, **common}
        for n in (1, 2)
    ]
    (run,) = runs_of(lines(*records), "result.json")
    assert list(run.series) == ["train/loss"]
    assert run.params.items() >= {"lr": 0.1, "net.depth": 3}.items()


def test_mmengine_validation_steps_are_epochs(curves_of):
    def train(step):
        return {"lr": 0.1, "data_time": 0.1, "loss": 9 / step, "time": 0.2, "step": step}

    log = lines(train(30), {"top1": 40, "step": 1}, train(60), {"top1": 55, "step": 2})
    assert curves_of(log, "scalars.json")["eval/top1"] == {30: 40, 60: 55}


def test_llama_factory(runs_of):
    records = [
        {"current_steps": n, "total_steps": 20, "loss": 5 / n, "lr": 0.1, "percentage": n * 5}
        for n in (10, 20)
    ]
    (run,) = runs_of(lines(*records), "trainer_log.jsonl")
    assert (list(run.series), run.status) == (
        ["train/loss", "train/learning_rate"],
        Status.FINISHED,
    )


def test_the_trainers_closing_average_is_not_a_point_of_the_curve(curves_of):
    history = [
        {"loss": 0.9, "step": 5},
        {"loss": 0.5, "step": 10},
        {"eval_loss": 0.6, "step": 10},
        {"train_runtime": 8.0, "train_samples_per_second": 4.0, "train_loss": 0.7, "step": 10},
        {"eval_loss": 0.4, "step": 10},
    ]
    curves = curves_of(lines(*history), "logging.jsonl")
    assert curves["train/loss"] == {5: 0.9, 10: 0.5}
    assert (curves["train/train_loss"], curves["eval/loss"]) == ({10: 0.7}, {10: 0.6})


def test_wandb_history_keeps_its_names_and_skips_media(curves_of):
    video = {"_type": "video-file", "size": 900}
    log = lines({"Gain": 1, "_step": 0}, {"clip": video, "_step": 1}, {"Gain": 2, "_step": 2})
    assert curves_of(log, "wandb-history.jsonl") == {"Gain": {0: 1, 2: 2}}


def test_a_wandb_chart_has_runs_side_by_side(runs_of):
    header = "Step,a - loss,a - loss__MIN,a - loss__MAX,b - loss,b - loss__MIN,b - loss__MAX\n"
    runs = runs_of(header + "0,4,4,4,3,3,3\n1,2,2,2,,,\n")
    found = {run.name: {name: len(each) for name, each in run.series.items()} for run in runs}
    assert found == {"a": {"loss": 2}, "b": {"loss": 1}}


def test_an_mlflow_export(runs_of):
    rows = [f"{run},Loss,{step},1700000000{step}00,0.5\n" for run in "ab" for step in (1, 2)]
    runs = runs_of("run_id,key,step,timestamp,value\n" + "".join(rows))
    assert [run.series["Loss"].times.tolist() for run in runs] == [[1700000000.1, 1700000000.2]] * 2


def test_tensorboard_downloads_of_one_run_merge(tmp_path):
    (tmp_path / "run-big_train-tag-loss.csv").write_text(
        "Wall time,Step,Value\n1700000000.5,0,0.9\n1700000001.5,1,0.7\n"
    )
    for name in ("run-big_validation-tag-loss.json", "run-small-tag-loss.json"):
        (tmp_path / name).write_text("[[1700000000.5, 0, 0.8], [1700000001.5, 1, 0.75]]")
    found = {run.name: sorted(run.series) for run in tlsync.read(tmp_path)}
    assert found == {"big": ["train/loss", "validation/loss"], "small": ["loss"]}


def test_catboost_files_are_one_run(tmp_path):
    (tmp_path / "learn_error.tsv").write_text("iter\tRMSE\n0\t0.91\n1\t0.72\n2\t0.63\n")
    (tmp_path / "test_error.tsv").write_text("iter\tRMSE\n0\t0.95\n1\t0.86\n2\t0.77\n")
    (tmp_path / "time_left.tsv").write_text("iter\tPassed\tRemaining\n0\t4\t8\n1\t8\t4\n2\t9\t0\n")
    metrics = [{"name": "RMSE"}]
    meta = {"learn_sets": ["learn"], "test_sets": ["test"]}
    meta |= {"learn_metrics": metrics, "test_metrics": metrics}
    values = enumerate([(0.91, 0.95), (0.72, 0.86), (0.63, 0.77)])
    iterations = [{"learn": [a], "test": [b], "iteration": n} for n, (a, b) in values]
    document = json.dumps({"meta": meta, "iterations": iterations})
    (tmp_path / "catboost_training.json").write_text(document)
    (run,) = tlsync.read(tmp_path)
    assert sorted(run.series) == ["test/rmse", "train/rmse"]


def test_sacred(curves_of):
    times = ["2024-01-01T10:00:00", "2024-01-01T10:00:09"]
    metrics = {
        "fit.cost": {"steps": [1, 2], "timestamps": times, "values": [4, 3]},
        "gap": {"steps": [2], "timestamps": times[1:], "values": [7]},
    }
    assert curves_of(metrics) == {"fit.cost": {1: 4, 2: 3}, "gap": {2: 7}}
