"""What is timed: each interface reads one input, and its output is checked by another reader."""

from __future__ import annotations

import json
import os
import shutil
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars
from tblike.events import parse_file
from tuffbird.events.proto import field_varint

from benchmark import stores
from benchmark.curves import Tally
from benchmark.inputs import Made
from benchmark.process import HERE, TLSYNC, Command, Timing, Wrong, finished, started, timed

WATCH_PATIENCE = 300


@dataclass
class Job:
    made: Made
    # Empty, and removed afterwards.
    folder: Path
    stores: stores.Stores

    def time(self, *command: str | Path) -> Timing:
        return timed(command, self.folder)

    def peer(self, action: str, destination: str | Path = "") -> Command:
        script = [sys.executable, "-P", HERE / "peers.py"]
        return [*script, action, destination, self.made.path, *self.made.peer]

    def check(self, found: Tally) -> None:
        if not found.agrees_with(self.made.tally):
            raise Wrong(f"{found}, not {self.made.tally}")

    def check_count(self, points: int) -> None:
        if points != self.made.tally.points:
            raise Wrong(f"{points} points, not {self.made.tally.points}")

    def check_events(self) -> None:
        parsed = map(parse_file, map(str, self.folder.glob("out/**/*tfevents*")))
        self.check(Tally.total([Tally.of(file["steps"], file["vals"]) for file in parsed]))


def _sync(job: Job, *arguments: str, repeat: bool) -> Timing:
    command = [TLSYNC, *arguments, job.made.path]
    if not repeat:
        return job.time(*command)
    job.time(*command)
    timing = job.time(*command, "--json")
    if {run["outcome"] for run in json.loads(timing.stdout)["runs"]} != {"unchanged"}:
        raise Wrong("a repeat changed the destination")
    return timing


def to_tensorboard(job: Job, *options: str, repeat: bool = False) -> Timing:
    timing = _sync(job, "to-tensorboard", "--out", "out", *options, repeat=repeat)
    job.check_events()
    return timing


def to_mlflow(job: Job, kind: str, *options: str, repeat: bool = False) -> Timing:
    store = job.stores.emptied(kind)
    timing = _sync(job, "to-mlflow", "--tracking-uri", store.uri, *options, repeat=repeat)
    job.check(store.tally())
    return timing


def export(job: Job, suffix: str) -> Timing:
    out = job.folder / f"out.{suffix}"
    timing = job.time(TLSYNC, "export", job.made.path, "--out", out)
    scan = {"csv": polars.scan_csv, "parquet": polars.scan_parquet, "jsonl": polars.scan_ndjson}
    # The first values may all be whole, and polars would take the column for integers.
    types = {} if suffix == "parquet" else {"schema_overrides": {"value": polars.Float64}}
    table = scan[suffix](out, **types).select("step", "value").collect()
    job.check(Tally.of(table["step"], table["value"]))
    return timing


def inspect(job: Job) -> Timing:
    timing = job.time(TLSYNC, "inspect", "--json", job.made.path)
    job.check_count(sum(run["points"] for run in json.loads(timing.stdout)["runs"]))
    return timing


def library(job: Job, points: str) -> Timing:
    """`points` is an expression that counts those of `run`."""
    code = f"import sys, tlsync; print(sum({points} for run in tlsync.read(sys.argv[1])))"
    timing = job.time(sys.executable, "-c", code, job.made.path)
    job.check_count(int(timing.stdout))
    return timing


def watch(job: Job) -> Timing | None:
    """The time is the longest that an appended record took to reach the event file."""
    if not job.made.tail:
        return None
    log = Path(shutil.copy(job.made.path, job.folder))
    os.truncate(log, job.made.size - sum(len(record) for _, record in job.made.tail))
    delays = []
    with started([TLSYNC, "to-tensorboard", log, "--out", "out", "--watch"], job.folder) as process:
        for step, record in job.made.tail:
            with log.open("ab") as file:
                file.write(record)
            start = time.perf_counter()
            while not _has_arrived(step, job.folder):
                if process.poll() is not None or time.perf_counter() - start > WATCH_PATIENCE:
                    raise Wrong(f"step {step} never arrived")
                time.sleep(0.01)
            delays.append(time.perf_counter() - start)
        os.killpg(process.pid, signal.SIGINT)
        timing = finished(process, job.folder)
    job.check_events()
    # The first waited for the import of the whole log.
    return replace(timing, seconds=max(delays[1:]))


def _has_arrived(step: int, folder: Path) -> bool:
    for path in folder.glob("out/**/*tfevents*"):
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 256))
            # An event's step, and the key of the summary that follows it.
            if field_varint(2, step) + b"\x2a" in file.read():
                return True
    return False


def script(job: Job) -> Timing:
    timing = job.time(*job.peer("count_points"))
    job.check_count(int(timing.stdout))
    return timing


def event_writer(job: Job, action: str) -> Timing:
    timing = job.time(*job.peer(action, "out"))
    job.check_events()
    return timing


def log_batch(job: Job, kind: str) -> Timing:
    store = job.stores.emptied(kind)
    timing = job.time(*job.peer("write_log_batch", store.uri))
    job.check(store.tally())
    return timing


def list_runs(job: Job) -> Timing:
    store = job.stores.emptied("sqlite")
    job.time(TLSYNC, "to-mlflow", job.made.path, "--tracking-uri", store.uri)
    return job.time(*job.peer("list_runs", store.uri))


# None means that the interface does not apply to the input.
Interface = Callable[[Job], Timing | None]

OURS: dict[str, Interface] = {
    "to-tensorboard": to_tensorboard,
    "verify": lambda job: to_tensorboard(job, "--verify"),
    "repeat": partial(to_tensorboard, repeat=True),
    "watch": watch,
    **{kind: partial(to_mlflow, kind=kind) for kind in stores.KINDS},
    "sqlite-verify": lambda job: to_mlflow(job, "sqlite", "--verify"),
    "sqlite-repeat": partial(to_mlflow, kind="sqlite", repeat=True),
    **{f"export-{each}": partial(export, suffix=each) for each in ("csv", "parquet", "jsonl")},
    "inspect": inspect,
    "read": partial(library, points="run.points"),
    "steps": partial(library, points="sum(len(step.metrics) for step in run.steps())"),
    "to_frame": partial(library, points="run.to_frame().count().drop('wall_time').sum()"),
}
PEERS: dict[str, Interface] = {
    "script": script,
    "tuff-bird": partial(event_writer, action="write_tuff_bird"),
    "tensorboardX": partial(event_writer, action="write_tensorboardx"),
    **{f"log_batch-{kind}": partial(log_batch, kind=kind) for kind in stores.KINDS},
    "list-runs": list_runs,
}
START_UPS: dict[str, Interface] = {
    "help": lambda job: job.time(TLSYNC, "--help"),
    "import-pandas": lambda job: job.time(sys.executable, "-c", "import pandas"),
}
INTERFACES = OURS | PEERS | START_UPS
