"""A run's history rows, as metrics on the trainer's step."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tlsync.adapters.bulk.growing import Growing, Keyed
from tlsync.adapters.tensorboard.points import Points, without_reevaluation
from tlsync.adapters.tensorboard.wire import VARINT, Spans
from tlsync.adapters.wandb.items import Batch, Items, Key
from tlsync.fragment import Fragment
from tlsync.model import Ints, TimeBasis
from tlsync.names import unused

# Hugging Face's, Lightning's, and that of `sync_tensorboard` and many scripts.
GLOBAL_STEPS = ("train/global_step", "trainer/global_step", "global_step")


class Rows(NamedTuple):
    items: Batch
    # The step that a row states beside its items, or -1.
    stated: Ints

    @classmethod
    def of(cls, rows: Spans) -> Rows:
        fields, stated = rows.fields(), np.full(len(rows), -1)
        steps = fields.get(2)
        number = steps.fields().get(1, VARINT)
        stated[steps.owners] = 0
        stated[steps.owners[number.owners]] = number.varints()
        return cls(Batch.of(fields.get(1)), stated)


class History:
    def __init__(self) -> None:
        self._items, self._numbers = Items(), Keyed()
        self._steps, self._times = Growing(), Growing()
        self._names: dict[Key, str] = {}
        self._taken: set[str] = set()

    def add(self, rows: Rows) -> None:
        done, count = len(self._steps), len(rows.stated)
        steps = np.where(rows.stated < 0, np.arange(done, done + count), rows.stated)
        times = np.full(count, np.nan)
        for key, at, values in self._items.numbers(rows.items):
            if key == ("_step",):
                steps[at] = values
            elif key == ("_timestamp",):
                times[at] = values
            elif len(at) and not key[0].startswith("_"):
                self._numbers.add(self._name(key), at + done, values)
        self._steps.extend(steps)
        self._times.extend(times)

    def fragment(self) -> Fragment:
        by_name = self._numbers.take()
        shared = {id(lines): lines for lines, _ in by_name.values()}
        placed = {key: (self._steps.array[at], self._times.array[at]) for key, at in shared.items()}
        metrics = {
            name: Points(steps, values, times, lines)
            for name, (lines, values) in by_name.items()
            for steps, times in [placed[id(lines)]]
        }
        fragment = Fragment(
            evidence="each history row carries its _step", time_basis=TimeBasis.CLOCK
        )
        if name := next((name for name in GLOBAL_STEPS if _counts(metrics.get(name))), None):
            counter = metrics.pop(name)
            moved = {metric: _on_counter(points, counter) for metric, points in metrics.items()}
            fragment.evidence = f"the history rows carry {name}"
            if apart := [metric for metric in metrics if moved[metric] is metrics[metric]]:
                fragment.notes.append(
                    f"{len(apart)} metrics, such as {apart[0]}, are logged between changes of "
                    f"{name}, and stay on W&B's _step"
                )
            metrics = without_reevaluation(moved)
        fragment.columns = [points.column(metric) for metric, points in metrics.items()]
        if self._items.media:
            fragment.notes.append("only scalars are copied; left out: media, tables and histograms")
        return fragment

    def _name(self, key: Key) -> str:
        """W&B's own spelling of a nested key, unless a plain key has it."""
        if key not in self._names:
            self._names[key] = unused(".".join(key), self._taken)
            self._taken.add(self._names[key])
        return self._names[key]


def _counts(counter: Points | None) -> bool:
    return counter is not None and bool((counter.values % 1 == 0).all())


def _on_counter(points: Points, counter: Points) -> Points:
    """A row without the counter takes its latest value, as in W&B's charts, if no point is lost."""
    at = np.searchsorted(counter.lines, points.lines, "right") - 1
    steps = np.where(at >= 0, counter.values[at], 0).astype(np.int64)
    borrowed = counter.lines[at] != points.lines
    overwrites = (steps[1:] == steps[:-1]) & borrowed[1:]
    return points if overwrites.any() else replace(points, steps=steps)
