"""The scripts that a user would write: `peers.py WRITER DESTINATION PATH LOADER [PATTERN]`.

Each knows its one format, and imports only what it uses. None reads times from a log.
"""

from __future__ import annotations

import json
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from glob import glob
from itertools import islice
from typing import Any

Row = tuple[int, dict[str, float]]
Rows = Iterable[Row]
# A name, params, and rows or a DataFrame: wide with `step`, or long with `key` and `value` too.
Run = tuple[str, dict[str, object], Any]


def _matches(lines: Iterable[str], pattern: str) -> Iterator[Row]:
    search = re.compile(pattern).search
    names = list(re.compile(pattern).groupindex)[1:]
    for line in lines:
        if match := search(line):
            step, *values = match.groups()
            yield int(step), dict(zip(names, map(float, values), strict=False))


def load_regex(path: str, pattern: str) -> Iterator[Row]:
    with open(path, encoding="utf-8", newline="\n") as lines:
        yield from _matches(lines, pattern)


def load_pairs(path: str, pattern: str) -> Iterator[Row]:
    with open(path) as lines:
        for (_, step), *pairs in map(re.compile(pattern).findall, lines):
            yield int(step), {name: float(value) for name, value in pairs}


def load_console(path: str) -> Iterator[Row]:
    pairs = re.compile(r"'(\w+)': ([-+.\de]+)").findall
    with open(path, encoding="utf-8", newline="\n") as lines:
        for line in lines:
            if (start := line.rfind("{'loss'")) >= 0:
                counter = line.rfind("| ", 0, start) + 2
                step = int(line[counter : line.index("/", counter)])
                yield step, {name: float(value) for name, value in pairs(line, start)}


def load_states(path: str) -> Rows:
    history: list[dict[str, float]] = []
    for name in glob(f"{path}/*/trainer_state.json"):
        with open(name) as file:
            history = max(history, json.load(file)["log_history"], key=len)
    return ((int(entry.pop("step")), entry) for entry in history)


def load_json_lines(path: str) -> Iterator[Row]:
    with open(path) as lines:
        for entry in map(json.loads, lines):
            yield entry.pop("step"), entry


def load_notebook(path: str, pattern: str) -> Rows:
    with open(path) as file:
        outputs = [output for cell in json.load(file)["cells"] for output in cell["outputs"]]
    return _matches((line for output in outputs for line in output["text"]), pattern)


def load_csv(path: str) -> Any:
    import pandas as pd

    return pd.read_csv(path)


def load_parquet(path: str) -> Any:
    import pandas as pd

    return pd.read_parquet(path)


def load_events(path: str) -> Any:
    from tblike.events import parse_file

    parsed = parse_file(path)
    return {"step": parsed["steps"], "key": parsed["tags"], "value": parsed["vals"]}


def load_mlflow_folder(path: str) -> Any:
    import pandas as pd

    return pd.concat(
        pd.read_csv(name, sep=" ", names=["ms", "value", "step"]).assign(key=os.path.basename(name))
        for name in glob(f"{path}/*/*/metrics/*")
    )


def load_mlflow_sqlite(path: str) -> Any:
    import sqlite3

    import pandas as pd

    return pd.read_sql("SELECT step, key, value FROM metrics", sqlite3.connect(path))


def _runs(path: str, loader: str, *pattern: str) -> Iterator[Run]:
    if loader != "archive":
        yield "run", {}, globals()[f"load_{loader}"](path, *pattern)
        return
    for folder in glob(f"{path}/*/*"):
        with open(f"{folder}/config.json") as file:
            params = json.load(file)
        yield os.path.relpath(folder, path), params, load_regex(f"{folder}/train.log", *pattern)


def _rows(loaded: Any) -> Rows:
    if isinstance(loaded, Iterator):
        return loaded
    columns = {name: c if isinstance(c, list) else c.tolist() for name, c in loaded.items()}
    steps = columns.pop("step")
    if "key" in columns:
        points = zip(steps, columns["key"], columns["value"], strict=True)
        return ((step, {key: value}) for step, key, value in points)
    rows = zip(steps, zip(*columns.values(), strict=True), strict=True)
    return ((step, dict(zip(columns, values, strict=False))) for step, values in rows)


def count_points(runs: Iterable[Run], destination: str) -> None:
    points = 0
    for _, _, loaded in runs:
        if isinstance(loaded, Iterator):
            points += sum(len(metrics) for _, metrics in list(loaded))
        else:
            points += len(loaded["step"]) * (1 if "key" in loaded else len(loaded.keys()) - 1)
    print(points)


def write_tuff_bird(runs: Iterable[Run], out: str) -> None:
    from tuffbird.events.schema import scalars_event
    from tuffbird.events.writer import EventFileWriter

    now = time.time()
    for name, _, loaded in runs:
        writer = EventFileWriter(f"{out}/{name}")
        for step, metrics in _rows(loaded):
            writer.add(scalars_event(step, now, metrics))
        writer.close()


def write_tensorboardx(runs: Iterable[Run], out: str) -> None:
    from tensorboardX import SummaryWriter

    for name, _, loaded in runs:
        with SummaryWriter(f"{out}/{name}") as writer:
            for step, metrics in _rows(loaded):
                for key, value in metrics.items():
                    writer.add_scalar(key, value, step)


def write_log_batch(runs: Iterable[Run], uri: str) -> None:
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    client, now = MlflowClient(uri), int(time.time() * 1000)
    for name, params, loaded in runs:
        run_id = client.create_run("0", run_name=name).info.run_id
        if params:
            client.log_batch(run_id, params=[Param(k, str(v)) for k, v in params.items()])
        rows = _rows(loaded)
        points = (Metric(k, v, now, step) for step, metrics in rows for k, v in metrics.items())
        while batch := list(islice(points, 1000)):
            client.log_batch(run_id, batch)
        client.set_terminated(run_id)


def list_runs(_: Iterable[Run], uri: str) -> None:
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    client.search_runs(experiments, max_results=50_000)


if __name__ == "__main__":
    writer, destination, *source = sys.argv[1:]
    globals()[writer](_runs(*source), destination)
