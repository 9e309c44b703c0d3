"""The contract between the core and a destination. The core plans; a sink only carries out."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from tlsync.errors import SinkError
from tlsync.model import Run, Series
from tlsync.record import Record


@dataclass(eq=False)
class Stored:
    """A run that tlsync wrote, and that is not kept aside."""

    id: str
    name: str
    record: Record
    # The experiment that it is in, where the destination has such things.
    group: str = ""
    # Deleted by its owner, in a destination that can restore it.
    deleted: bool = False


@dataclass(eq=False)
class Change:
    """One run's worth of writing."""

    # The whole run, for its name, params, tags, status and times.
    run: Run
    # The points to add, by stored name. None of them is there yet. May be empty.
    points: dict[str, Series]
    # Stored as `record.pending()` before the first point and as it is after everything else,
    # unless the whole change is atomic.
    record: Record
    # The run to add to, restoring it first if it is deleted. None creates one.
    target: Stored | None = None
    # Runs to keep aside in favour of this one, before the record is marked complete.
    replaces: Sequence[Stored] = ()
    # For the sink to add to: what it had to mend or leave out.
    notes: list[str] = field(default_factory=list)


class Sink(Protocol):
    """Making one touches nothing, and it pickles while closed. Its methods raise `SinkError`."""

    # Values are stored as float32.
    single_precision: bool
    # A series can only grow at its end.
    append_only: bool

    @property
    def location(self) -> str:
        """The destination, for messages: without a password."""

    @property
    def local_paths(self) -> Sequence[str]:
        """The absolute paths that it writes, which discovery leaves alone."""

    def lock(self) -> AbstractContextManager[object]:
        """Keep other syncs on this machine out. Waits for its turn. Not taken for a dry run."""

    def runs(self) -> list[Stored]:
        """What is there now. A destination that does not exist is empty, and is not created."""

    def read(self, stored: Stored) -> dict[str, Series]:
        """Every point, by stored name and sorted by step, with any doubled step left in."""

    def read_as_viewer(self, stored: Stored) -> dict[str, Series]:
        """Like `read`, through the destination's own reader. For `--verify`."""

    def group_of(self, run: Run) -> str:
        """The `Stored.group` that a new run would get. Run names are distinct within one."""

    def legal_name(self, metric: str) -> str:
        """The nearest name that the destination accepts, with room for a short suffix."""

    def write(self, changes: Sequence[Change]) -> list[Stored | SinkError]:
        """Carry out the changes, creating the destination if need be. One result a change.

        A failure of one run is returned in its place; a failure of the destination is raised.
        """

    def view(self, runs: Sequence[Stored]) -> list[str]:
        """The command or link that shows these runs, as lines to print."""

    def close(self) -> None: ...
