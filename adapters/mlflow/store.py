"""The two ways into an MLflow store have this in common."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import numpy as np

from tlsync.adapters.mlflow.legal import POINT, Limits, with_infinities
from tlsync.errors import SinkError
from tlsync.model import Series

if TYPE_CHECKING:
    from tlsync.adapters.mlflow.draft import Draft


@dataclass
class Held:
    """A run as the store holds it. In a listing it has no params, and only the tags needed."""

    id: str
    name: str
    experiment: str
    deleted: bool
    artifact_uri: str = ""
    status: str = "RUNNING"
    tags: dict[str, str] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)


class Store(Protocol):
    limits: Limits

    def listing(self, experiment: str | None) -> Iterable[Held]:
        """The runs with a record, deleted and superseded ones included."""

    def history(self, run_id: str) -> dict[str, Series]: ...

    def write(self, drafts: Sequence[Draft]) -> list[str | SinkError]:
        """The id of each draft's run, or why it failed."""

    def experiment_id(self, name: str) -> str | None: ...


def series_of(points: Iterable[tuple[int, float, int]]) -> Series:
    """From (step, value, timestamp) in any order."""
    table = np.fromiter(points, POINT)
    table = table[np.lexsort((table["timestamp"], table["step"]))]
    values = with_infinities(table["value"])
    return Series(table["step"].copy(), values, table["timestamp"] / 1000)
