"""What is known about the lines of one shape."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import NamedTuple

HELD_OUT = ("eval", "test")


class Style(Enum):
    PLAIN = auto()
    # One redraw of a progress bar.
    BAR = auto()
    # The same, where one bar spans the whole training, so that it counts the steps.
    STEP_BAR = auto()
    # `| name | value |`, and the rule that closes such a box.
    BOX = auto()
    RULE = auto()
    # Values under a header.
    ROW = auto()
    # `Loss:`, and a number alone on its line.
    NAME = auto()
    NUMBER = auto()
    # A result after the training, and the words that say that it is over.
    CLOSING = auto()
    END = auto()
    TRACEBACK = auto()
    # `Best iteration is:`, after which a line repeats an earlier result.
    RECAP = auto()


class Counter(IntEnum):
    """What a line calls its step. Of several on one line, the highest counts."""

    NONE = 0
    UNNAMED = auto()
    EPISODE = auto()
    SAMPLE = auto()
    BATCH = auto()
    ITERATION = auto()
    STEP = auto()
    GLOBAL = auto()


class Role(Enum):
    """A number that places a line."""

    EPOCH = auto()
    EPOCHS = auto()
    COUNT = auto()
    TOTAL = auto()
    RANK = auto()
    # As the number yyyymmdd, or mmdd.
    DATE = auto()
    # The rest are in seconds.
    TIME_OF_DAY = auto()
    # Where the half of the day starts that a twelve-hour clock shows.
    HALF_DAY = auto()
    ZONE = auto()
    ELAPSED = auto()


class Form(NamedTuple):
    """What lines have in common that are placed in the same way, whatever their metrics."""

    style: Style = Style.PLAIN
    counter: Counter = Counter.NONE
    has_epoch: bool = False
    has_metrics: bool = False
    # What the line says outside the names of its metrics.
    split: str | None = None
    # One of its names is a known metric's. Stray lines with a counter then stay out of the way.
    telling: bool = False
    # Its values are averages so far, so those of a pass's last line are the result.
    averaged: bool = False
    # It is printed before the line that has its step.
    ahead: bool = False

    @property
    def held_out(self) -> bool:
        return self.split in HELD_OUT


class Metric(NamedTuple):
    label: str
    split: str | None = None
    # The line's other words, which tell `[EMA] loss` from `loss`.
    tag: str = ""
    # What to call it, where a framework's own spelling says nothing.
    alias: str | None = None

    @property
    def name(self) -> str:
        return self.alias or self.label

    @property
    def held_out(self) -> bool:
        return self.split in HELD_OUT


class Term(NamedTuple):
    """A line's number, weighted. A value is a sum of terms: `1:30` is 60 x 1 + 30."""

    slot: int
    weight: float = 1.0
    offset: float = 0.0


Value = tuple[Term, ...]


class Heading(NamedTuple):
    """What earlier lines say about a table's rows."""

    header: str = ""
    section: str = ""


@dataclass
class Layout:
    # None for a line that only sets the heading.
    form: Form | None = None
    values: dict[Role | Metric, Value] = field(default_factory=dict)
    # Numbers that are part of a name, as in `top5`. Lines that differ in them differ in meaning.
    name_slots: tuple[int, ...] = ()
    sets: Heading | None = None
    needs_heading: bool = False
    # Further records follow on the line, and each starts with this shape.
    joined_at: str = ""
