"""A change in MLflow's terms. Both ways of writing store what is decided here."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tlsync.adapters.mlflow import legal, tags
from tlsync.adapters.mlflow.store import Held
from tlsync.errors import SinkError
from tlsync.model import Run, Status
from tlsync.secrets import mask
from tlsync.sink import Change

_FOLDER = re.compile(r"\{([1-9]\d?)\}")


@dataclass(frozen=True)
class Options:
    """What the user asks for every run. `{1}`, `{2}` stand for the run's folders."""

    experiment: str | None = None
    user: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    attach_logs: bool = False

    @property
    def only_experiment(self) -> str | None:
        """The experiment of every run, if one was named."""
        named = self.experiment and not _FOLDER.search(self.experiment)
        return legal.name(self.experiment or "") if named else None


def fill(template: str | None, run: Run) -> str:
    """For a run with one folder, `{1}/{2}` is that folder and `{2}` is nothing."""
    numbers = [int(number) for number in _FOLDER.findall(template or "")]
    filled = _FOLDER.sub(
        lambda found: "".join(run.folders[int(found[1]) - 1 :][:1]), template or ""
    )
    return filled.strip("/-_.: ") if max(numbers, default=0) > len(run.folders) else filled


def experiment_of(run: Run, template: str | None) -> str:
    names = (fill(template, run), run.collection, "tlsync")
    return legal.name(next(name for name in names if name.strip()))


class Draft:
    def __init__(
        self, change: Change, experiment: str, options: Options, limits: legal.Limits
    ) -> None:
        run = change.run
        self.change = change
        self.experiment = experiment
        self.name = legal.name(run.name) or "run"
        if self.name != run.name and not change.target:
            change.notes.append(f"the run is named {self.name!r} in MLflow")
        self.user = legal.name(fill(options.user, run) or run.user or "")
        self.status = str(run.status)
        start, end = legal.milliseconds(np.array([run.start_time, run.end_time])).tolist()
        self.start_time: int = start
        # MLflow's client takes an end of 0 for "now".
        self.end_time: int | None = None if run.status is Status.RUNNING else max(end, 1)
        self.points = {key: series for key, series in change.points.items() if len(series)}
        # A growing log is not uploaded again at every append.
        self.attach_logs = options.attach_logs and not (change.target and self.end_time is None)
        self._limits = limits
        self._params = legal.pairs(run.params, "param", limits, change.notes)
        self._tags = legal.pairs(self._wanted_tags(options), "tag", limits, change.notes)

    def _wanted_tags(self, options: Options) -> dict[str, str]:
        run = self.change.run
        asked = {
            key: filled
            for key, value in options.tags.items()
            if (filled := fill(value, run)) or not value
        }
        wanted = {tags.STEP_BASIS: str(run.step_basis), tags.TIME_BASIS: str(run.time_basis)}
        if run.sources:
            wanted[tags.SOURCE] = wanted["mlflow.source.name"] = mask(run.sources[0].uri)
        for key, value in {**run.tags, **asked}.items():
            if key == tags.RUN_NAME or legal.key(key, legal.Limits()).startswith(tags.PREFIX):
                self.change.notes.append(f"tag {key!r} is reserved, and is stored as 'log.{key}'")
                key = f"log.{key}"
            wanted[key] = value
        if self.user:
            wanted[tags.USER] = self.user
        return wanted

    @cached_property
    def claim(self) -> str:
        """Tells the run from every other, so that two syncs creating it can find each other."""
        change = self.change
        origin = [(source.uri, source.part, source.opening) for source in change.run.sources]
        replaced = sorted(old.id for old in change.replaces)
        identity = (self.experiment, self.name, origin or change.record.marks, replaced)
        return hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]

    def first_tags(self) -> dict[str, str]:
        """What a run is created with, beside its record."""
        return {**self._tags, tags.RUN_NAME: self.name, tags.CLAIM: self.claim}

    def is_twin(self, held: Held) -> bool:
        """Whether a run with this claim is this run. One since renamed or kept aside is not."""
        return held.name == self.name and tags.SUPERSEDED_BY not in held.tags

    def is_done(self, held: Held) -> bool:
        """Whether another sync has made this very change. Any other change is an error."""
        found, record, target = (
            tags.record_in(held.tags, held.id),
            self.change.record,
            self.change.target,
        )
        if found == record.pending() or (target and found == target.record):
            return False
        if found == record:
            return True
        raise SinkError(f"another sync wrote to run {held.id} meanwhile; sync again")

    def new_params(self, held: Held) -> dict[str, str]:
        return {key: value for key, value in self._params.items() if key not in held.params}

    def new_tags(self, held: Held, replaced: Sequence[Held]) -> dict[str, str]:
        """Inherited from the runs it replaces, its own, and params that MLflow cannot change."""
        inherited = {
            key: value
            for old in replaced
            for key, value in old.tags.items()
            if not key.startswith(tags.PREFIX) and key not in held.tags
        }
        wanted = legal.pairs(inherited, "tag", self._limits, self.change.notes) | self._tags
        for key, value in self._params.items():
            tag = tags.CHANGED_PARAM + key
            if value != held.tags.get(tag, held.params.get(key, value)):
                wanted[tag] = value
                self.change.notes.append(
                    f"param {key!r} changed; the tag {tag!r} has its new value"
                )
        return {key: value for key, value in wanted.items() if held.tags.get(key) != value}


def aside_tags(old: Held, successor_id: str) -> dict[str, str]:
    """Setting these keeps a run aside."""
    if tags.SUPERSEDED_BY in old.tags:
        return {}
    return {tags.RUN_NAME: f"{legal.name(old.name)} (superseded)", tags.SUPERSEDED_BY: successor_id}
