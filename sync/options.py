"""What the user can say about finding and reading runs. Imported by the CLI, so it stays light."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from threading import Event
from typing import Literal, TypedDict

from tlsync import __version__
from tlsync.errors import UsageError
from tlsync.journal import Listener
from tlsync.reader import Hints

MetricNames = Literal["canonical", "original"]


class ReadArguments(TypedDict, total=False):
    """The keyword arguments of every function that reads: the CLI's options of the same names."""

    include: Sequence[str]
    exclude: Sequence[str]
    jobs: int | None
    metric_names: MetricNames
    rename: Mapping[str, str]
    run_name: str | None
    reader: str | None
    pattern: str | None
    log_every: int | None
    steps_per_epoch: int | None


class SyncArguments(ReadArguments, total=False):
    """The further keyword arguments of `to_tensorboard` and `to_mlflow`."""

    dry_run: bool
    verify: bool
    replace: bool
    # True watches until Ctrl-C, and an event until it is set.
    watch: bool | Event
    report: str | PathLike[str] | None
    scheduler: str | None
    listener: Listener | None


@dataclass(frozen=True)
class Options:
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    jobs: int | None = None
    metric_names: MetricNames = "canonical"
    rename: Mapping[str, str] = field(default_factory=dict)
    run_name: str | None = None
    reader: str | None = None
    pattern: str | None = None
    log_every: int | None = None
    steps_per_epoch: int | None = None

    def __post_init__(self) -> None:
        if self.metric_names not in ("canonical", "original"):
            raise UsageError("--metric-names takes `canonical` or `original`")
        if isinstance(self.include, str) or isinstance(self.exclude, str):
            raise UsageError("include and exclude take a list of globs")
        for name in ("jobs", "log_every", "steps_per_epoch"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise UsageError(f"--{name.replace('_', '-')} must be 1 or more")
        if not all(self.rename.values()):
            raise UsageError("--rename takes OLD=NEW, and NEW cannot be empty")
        if self.pattern is not None:
            _check_pattern(self.pattern)

    @property
    def hints(self) -> Hints:
        return Hints(self.pattern, self.log_every, self.steps_per_epoch)

    @cached_property
    def reading(self) -> str:
        """A digest of everything but the files that decides a run's points."""
        from xxhash import xxh3_64_hexdigest

        shaping = (self.metric_names, sorted(self.rename.items()), self.reader, self.hints)
        return xxh3_64_hexdigest(repr((__version__, shaping)).encode())


def _check_pattern(pattern: str) -> None:
    try:
        groups = set(re.compile(pattern).groupindex)
    except re.error as error:
        raise UsageError(f"--pattern is not a regular expression: {error}") from error
    if not groups - {"step", "epoch"}:
        raise UsageError(
            r"--pattern needs a named group for a metric, as in 'it (?P<step>\d+) L=(?P<loss>\S+)'"
        )
