"""The figures that tlsync must reach, and those it aims for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

MILLION = 1_000_000
# A hundred lines of four metrics.
SMALL_LOG = 400
# No reader may be this much slower a point than the best, unless its input is that much larger.
MAX_SLOWDOWN = 5


class Cell(NamedTuple):
    input: str
    interface: str
    size: int = MILLION


class Result(NamedTuple):
    seconds: float
    peak_bytes: float
    points: int
    input_bytes: int


@dataclass
class Target:
    work: str
    cells: tuple[Cell, ...]
    # Of the results of `cells`.
    figure: Callable[..., float]
    unit: str
    must: float
    aim: float | None = None
    at_most: bool = False

    def reaches(self, figure: float, bound: float) -> bool:
        return figure <= bound if self.at_most else figure >= bound


def _faster(work: str, ours: Cell, peer: str, must: float, aim: float | None = None) -> Target:
    cells = ours._replace(interface=peer), ours
    return Target(work, cells, lambda a, b: a.seconds / b.seconds, "x", must, aim)


def _growth(work: str, small: Cell, of: str, must: float) -> Target:
    cells = small._replace(size=10 * MILLION), small
    return Target(work, cells, lambda a, b: getattr(a, of) / getattr(b, of), "x", must, None, True)


_EVENTS = Cell("text", "to-tensorboard")

TARGETS = [
    _faster("text to event files, against tuff-bird", _EVENTS, "tuff-bird", 3, 5),
    _faster("text to event files, against tensorboardX", _EVENTS, "tensorboardX", 40, 90),
    *(
        _faster(f"text to {store}, against log_batch", Cell("text", kind), f"log_batch-{kind}", *to)
        for store, kind, to in [
            ("SQLite", "sqlite", (15, 25)),
            ("PostgreSQL", "postgresql", (10,)),
            ("an MLflow server", "http", (1.5,)),
        ]
    ),
    _faster("inspect of an event file, against tb-like", Cell("events", "inspect"), "script", 2, 4),
    *(
        _faster(
            f"{name} to event files, against tuff-bird", Cell(name, _EVENTS[1]), "tuff-bird", 2, 4
        )
        for name in ("trainer-state", "csv", "jsonl")
    ),
    *(
        _faster(
            f"{work}, against import pandas", Cell("text", ours, SMALL_LOG), "import-pandas", 1, 2
        )
        for work, ours in [("100 lines to event files", "to-tensorboard"), ("--help", "help")]
    ),
    _growth("10M points to event files, time against 1M", _EVENTS, "seconds", 11),
    Target(
        "10M points to event files, memory",
        (_EVENTS._replace(size=10 * MILLION),),
        lambda result: result.peak_bytes / 1e6,
        " MB",
        750,
        400,
        at_most=True,
    ),
    Target(
        "reading 200 MB of Trainer bars",
        (Cell("trainer-bars", "read"),),
        lambda result: result.input_bytes / 1e6 / result.seconds,
        " MB/s",
        100,
    ),
    _faster("reading 200 checkpoints, against json.load", Cell("checkpoints", "read"), "script", 2),
    Target(
        "a line appended to a watched 1 GB log",
        (Cell("text-1gb", "watch"),),
        lambda result: result.seconds,
        " s",
        2,
        at_most=True,
    ),
    _faster(
        "1,000 runs to SQLite, against log_batch", Cell("archive", "sqlite"), "log_batch-sqlite", 5
    ),
    _faster(
        "their repeat, against listing the runs", Cell("archive", "sqlite-repeat"), "list-runs", 0.5
    ),
    *(
        _growth(f"10,000 runs to {sink}, {what} against 1,000", Cell("archive", ours), of, must)
        for sink, ours in [("event files", "to-tensorboard"), ("SQLite", "sqlite")]
        for what, of, must in [("time", "seconds", 11), ("memory", "peak_bytes", 1.5)]
    ),
]
