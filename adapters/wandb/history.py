"""A run's history rows, as metrics on the trainer's step."""

from dataclasses import replace

import numpy as np

from tlsync.adapters.tensorboard.points import Collector, Points, without_reevaluation
from tlsync.adapters.tensorboard.wire import VARINT, Spans
from tlsync.adapters.wandb.items import Items, Key
from tlsync.fragment import Fragment
from tlsync.model import TimeBasis
from tlsync.names import unused

# Hugging Face's, Lightning's, and that of `sync_tensorboard` and many scripts.
GLOBAL_STEPS = ("train/global_step", "trainer/global_step", "global_step")


class History:
    def __init__(self) -> None:
        self._items, self._collector = Items(), Collector()
        self._names: dict[Key, str] = {}
        self._taken: set[str] = set()
        self._rows = 0

    def add(self, rows: Spans) -> None:
        fields = rows.fields()
        found = list(self._items.numbers(fields.get(1)))
        lines = np.arange(len(rows)) + self._rows
        steps, times = lines.copy(), np.full(len(rows), np.nan)
        stated = fields.get(2)
        number = stated.fields().get(1, VARINT)
        steps[stated.owners] = 0
        steps[stated.owners[number.owners]] = number.varints()
        for key, at, values in found:
            if key == ("_step",):
                steps[at] = values
            elif key == ("_timestamp",):
                times[at] = values
        for key, at, values in found:
            if len(at) and not key[0].startswith("_"):
                self._collector.add(
                    self._name(key), Points(steps[at], values, times[at], lines[at])
                )
        self._rows += len(rows)

    def fragment(self) -> Fragment:
        metrics = self._collector.take()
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
