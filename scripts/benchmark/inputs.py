"""What is read: each input writes about `points` points into an empty folder."""

from __future__ import annotations

import json
import shutil
import sqlite3
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from random import Random

import pandas as pd
from tuffbird.events.records import encode_record
from tuffbird.events.schema import file_version_event, scalars_event
from wandb_adapter import transaction_log

from benchmark import logs
from benchmark.curves import Curves, Tally
from benchmark.logs import START

TRAINER_METRICS = ["loss", "grad_norm", "learning_rate", "epoch"]
POINTS_A_RUN = 1000
CHECKPOINTS = 200
# How many of a log's last records `--watch` is fed, one by one.
APPENDED = 4


@dataclass
class Made:
    path: Path
    tally: Tally
    # The loader in `peers` that reads it, and that loader's argument.
    peer: tuple[str, ...] = ()
    # The steps and bytes of its last records, if it can be followed line by line.
    tail: list[tuple[int, bytes]] = field(default_factory=list)

    @property
    def size(self) -> int:
        files = self.path.rglob("*") if self.path.is_dir() else [self.path]
        return sum(file.stat().st_size for file in files if file.is_file())


def _curves(rng: Random, points: int) -> Curves:
    return Curves.random(rng, points, logs.metric_names(rng, 4))


def _lines(path: Path, curves: Curves, records: Iterable[str], *peer: str) -> Made:
    last: deque[str] = deque(maxlen=APPENDED)
    with path.open("w", encoding="utf-8", newline="") as file:
        for record in records:
            file.write(record)
            last.append(record)
    tail = zip(curves.steps[-APPENDED:].tolist(), map(str.encode, last), strict=True)
    return Made(path, curves.tally(), peer, list(tail))


def text(folder: Path, rng: Random, points: int, around: logs.Around = logs.bare) -> Made:
    curves, shape = _curves(rng, points), logs.Shape.random(rng)
    pattern = (r"rank0\]: " if around is logs.ranked else "") + shape.pattern(curves)
    records = logs.records(rng, curves, shape, around)
    return _lines(folder / "train.log", curves, records, "regex", pattern)


def many_metrics(folder: Path, rng: Random, points: int, count: int, density: float) -> Made:
    curves = Curves.random(rng, points, logs.metric_names(rng, count), density=density)
    shape = logs.Shape.random(rng)
    records = logs.records(rng, curves, shape)
    made = _lines(folder / "train.log", curves, records, "pairs", shape.pattern(curves))
    return replace(made, tail=[])


def trainer_console(folder: Path, rng: Random, points: int, stride: int = 1) -> Made:
    curves = Curves.random(rng, points, TRAINER_METRICS, stride=stride)
    made = _lines(folder / "train.log", curves, logs.trainer_records(curves), "console")
    return replace(made, tail=[])


def trainer_bars(folder: Path, rng: Random, points: int) -> Made:
    """200 MB for a million, of which a fifth are points."""
    return trainer_console(folder, rng, points // 5, stride=52)


def trainer_state(folder: Path, rng: Random, points: int, copies: int = 1) -> Made:
    curves = Curves.random(rng, points, TRAINER_METRICS)
    history = [dict(sorted(metrics.items()), step=step) for step, metrics in curves.rows()]
    for copy in range(1, copies + 1):
        so_far = history[: max(1, len(history) * copy // copies)]
        step = so_far[-1]["step"]
        state = {"epoch": so_far[-1]["epoch"], "global_step": step, "log_history": so_far}
        state |= {"logging_steps": history[0]["step"], "max_steps": history[-1]["step"]}
        home = folder / f"checkpoint-{step}"
        home.mkdir(exist_ok=True)
        (home / "trainer_state.json").write_text(json.dumps(state, indent=2))
    return Made(folder, curves.tally(), ("states",))


def checkpoints(folder: Path, rng: Random, points: int) -> Made:
    """The copies of one history hold four times `points` between them."""
    return trainer_state(folder, rng, points * 8 // CHECKPOINTS, CHECKPOINTS)


def json_lines(folder: Path, rng: Random, points: int) -> Made:
    curves = _curves(rng, points)
    records = (json.dumps({"step": step, **metrics}) + "\n" for step, metrics in curves.rows())
    return _lines(folder / "metrics.jsonl", curves, records, "json_lines")


def table(folder: Path, rng: Random, points: int, suffix: str) -> Made:
    curves, path = _curves(rng, points), folder / f"metrics.{suffix}"
    frame = pd.DataFrame(curves.values, pd.Index(curves.steps, name="step"), curves.names)
    getattr(frame.reset_index(), f"to_{suffix}")(path, index=False)
    return Made(path, curves.tally(), (suffix,))


def notebook(folder: Path, rng: Random, points: int) -> Made:
    curves, shape, path = _curves(rng, points), logs.Shape.random(rng), folder / "train.ipynb"
    output = {"name": "stdout", "output_type": "stream"}
    cell = {"cell_type": "code", "execution_count": 1, "metadata": {}, "source": ["train()"]}
    cell["outputs"] = [output | {"text": list(logs.records(rng, curves, shape))}]
    document = {"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    path.write_text(json.dumps(document, indent=1))
    return Made(path, curves.tally(), ("notebook", shape.pattern(curves)))


def events(folder: Path, rng: Random, points: int) -> Made:
    curves, path = _curves(rng, points), folder / f"events.out.tfevents.{START}.host.1.0"
    with path.open("wb") as file:
        file.write(encode_record(file_version_event(START)))
        for step, metrics in curves.rows():
            for name, value in metrics.items():  # an event a scalar, as `add_scalar` writes
                file.write(encode_record(scalars_event(step, START + step, {name: value})))
    return Made(path, curves.tally(), ("events",))


def wandb(folder: Path, rng: Random, points: int) -> Made:
    curves, path = _curves(rng, points), folder / "run-bench001.wandb"
    rows = (transaction_log.row(*row) for row in curves.rows())
    # A fresh log with no exit would count as running, and be parsed at every sync.
    path.write_bytes(transaction_log.log_of(chain(rows, [transaction_log.exit_with(0)])))
    return Made(path, curves.tally())


def mlflow_folder(folder: Path, rng: Random, points: int) -> Made:
    curves, run_id = _curves(rng, points), rng.randbytes(16).hex()
    run = folder / "mlruns" / "1" / run_id
    (run / "metrics").mkdir(parents=True)
    (run.parent / "meta.yaml").write_text("experiment_id: '1'\nname: bench\n")
    meta = {"run_id": run_id, "run_uuid": run_id, "run_name": "bench", "experiment_id": "'1'"}
    meta |= {"artifact_uri": (run / "artifacts").as_uri(), "end_time": "null", "user_id": "me"}
    meta |= {"status": 3, "start_time": START * 1000, "lifecycle_stage": "active"}
    (run / "meta.yaml").write_text("".join(f"{key}: {value}\n" for key, value in meta.items()))
    for name, values in zip(curves.names, curves.values.T, strict=True):
        frame = pd.DataFrame({"ms": (START + curves.steps) * 1000, "v": values, "s": curves.steps})
        frame.to_csv(run / "metrics" / name, sep=" ", header=False, index=False)
    return Made(folder / "mlruns", curves.tally(), ("mlflow_folder",))


def mlflow_sqlite(folder: Path, rng: Random, points: int) -> Made:
    from mlflow import MlflowClient

    curves, path = _curves(rng, points), folder / "mlflow.db"
    client = MlflowClient(f"sqlite:///{path}")
    run_id = client.create_run("0", start_time=START * 1000).info.run_id
    client.set_terminated(run_id)
    rows = (
        (name, value, (START + step) * 1000, run_id, step)
        for step, metrics in curves.rows()
        for name, value in metrics.items()
    )
    columns = "key, value, timestamp, run_uuid, step, is_nan"
    with closing(sqlite3.connect(path)) as store, store:
        store.executemany(f"INSERT INTO metrics ({columns}) VALUES (?, ?, ?, ?, ?, 0)", rows)
    return Made(path, curves.tally(), ("mlflow_sqlite",))


def archive(folder: Path, rng: Random, points: int) -> Made:
    """A folder for every thousand points, with a log, a config and weights."""
    names, shape, tallies = logs.metric_names(rng, 4), logs.Shape.random(rng), []
    for number in range(max(1, points // POINTS_A_RUN)):
        curves = Curves.random(rng, min(points, POINTS_A_RUN), names)
        run = folder / "runs" / f"team{number // 100}" / f"run{number}"
        run.mkdir(parents=True)
        (run / "train.log").write_text("".join(logs.records(rng, curves, shape)))
        config = {"lr": rng.random() / 100, "batch_size": 32, "optimizer": "adamw", "seed": number}
        (run / "config.json").write_text(json.dumps(config))
        (run / "model.safetensors").write_bytes(rng.randbytes(4096))
        tallies.append(curves.tally())
    return Made(folder / "runs", Tally.total(tallies), ("archive", shape.pattern(curves)))


def tarball(folder: Path, rng: Random, points: int) -> Made:
    made = archive(folder, rng, points)
    return Made(Path(shutil.make_archive(str(made.path), "gztar", made.path)), made.tally)


INPUTS: dict[str, Callable[[Path, Random, int], Made]] = {
    "text": text,
    "text-noise": partial(text, around=logs.noisy),
    "text-bars": partial(text, around=logs.barred),
    "text-ranks": partial(text, around=logs.ranked),
    "text-wide": partial(many_metrics, count=200, density=1),
    "text-sparse": partial(many_metrics, count=20, density=0.15),
    "text-wide-sparse": partial(many_metrics, count=200, density=0.5),
    "text-1gb": partial(text, around=logs.drowned),
    "trainer-console": trainer_console,
    "trainer-bars": trainer_bars,
    "trainer-state": trainer_state,
    "checkpoints": checkpoints,
    "csv": partial(table, suffix="csv"),
    "jsonl": json_lines,
    "parquet": partial(table, suffix="parquet"),
    "notebook": notebook,
    "events": events,
    "wandb": wandb,
    "mlruns": mlflow_folder,
    "mlflow-db": mlflow_sqlite,
    "archive": archive,
    "tarball": tarball,
}
# These time no reader of their own, but what each of many small runs costs.
MANY_RUNS = ("archive", "tarball")
# These are gigabytes at any larger size.
LARGEST = dict.fromkeys(["text-1gb", "trainer-bars", "checkpoints"], 1_000_000)
