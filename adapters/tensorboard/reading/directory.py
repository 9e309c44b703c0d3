"""The event files of one training's directory, with those that its writers put in subfolders."""

import io
import posixpath
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tlsync.adapters.tensorboard.reading.counters import Scalars
from tlsync.adapters.tensorboard.reading.events import EventFile, parse
from tlsync.adapters.tensorboard.reading.trainings import fragments
from tlsync.errors import NotALog, ReadError
from tlsync.files.file import File
from tlsync.files.folders import SPLIT_FOLDERS
from tlsync.fragment import LAST_STEP, Fragment
from tlsync.model import TimeBasis
from tlsync.reader import Hints

_KERAS_TAGS = ("epoch_", "batch_", "evaluation_")


def read_directory(first: File, hints: Hints) -> Iterator[Fragment]:
    home = _home(first)
    others = [f for f in first.folder if f is not first and _is_named(f) and _is_named(first)]
    own = [first, *(file for file in others if _home(file) == home)]
    below = {f: _opening(f) for f in others if _home(f).startswith(posixpath.join(home, ""))}
    lines = {file: name for file in below if (name := _line_name(file, below[file], home))}
    trials = [file for file, events in below.items() if _is_trial(events)]
    # Several trials are a search, and each stays a run of its own.
    trial = trials[0] if len(trials) == 1 else None
    for file in filter(None, (*own[1:], *lines, trial)):
        first.claim(file)

    several = len({posixpath.dirname(file.uri) for file in own}) > 1
    parsed = {file: _parse(file) for file in (*own, *lines)}
    for file, events in parsed.items():
        keras = all(tag.startswith(_KERAS_TAGS) for tag in events.scalars)
        if file in lines:
            events.scalars = {f"{tag}/{lines[file]}": p for tag, p in events.scalars.items()}
        elif (split := _split_of(file)) and (several or keras):
            events.scalars = _prefixed(events.scalars, f"{split}/")

    found = list(fragments(list(parsed.values()), hints))
    if trial:
        found += [_results(below[trial])] if found else fragments([below[trial]], hints)
    yield from found
    _raise_if_corrupt(parsed, first)
    if not found:
        raise NotALog("an event file with no scalars")


def _parse(file: File) -> EventFile:
    with file.open() as stream:
        return parse(stream)


def _opening(file: File) -> EventFile:
    return parse(io.BytesIO(file.head))


def _is_named(file: File) -> bool:
    return "tfevents" in file.name


def _split_of(file: File) -> str | None:
    return SPLIT_FOLDERS.get(posixpath.basename(posixpath.dirname(file.uri)))


def _home(file: File) -> str:
    directory = posixpath.dirname(file.uri)
    return posixpath.dirname(directory) if _split_of(file) else directory


def _prefixed(scalars: Scalars, prefix: str) -> Scalars:
    def has_it(tag: str) -> bool:
        return tag.startswith(prefix) and tag.removeprefix(prefix) not in scalars

    return {tag if has_it(tag) else prefix + tag: points for tag, points in scalars.items()}


def _line_name(file: File, events: EventFile, home: str) -> str | None:
    """`add_scalars("Loss", {"val": x})` writes the tag `Loss` into `Loss_val/` or `Loss/val/`."""
    if len(events.scalars) != 1:
        return None
    [tag] = events.scalars
    folder = posixpath.dirname(file.uri).removeprefix(home).lstrip("/")
    ours = folder.replace("/", "_").startswith(tag.replace("/", "_") + "_")
    return folder[len(tag) + 1 :] if ours else None


def _is_trial(events: EventFile) -> bool:
    """`add_hparams` writes the params and one value of each result into a subfolder."""
    single = all(len(points) == 1 for points in events.scalars.values())
    return bool(events.hparams) and single and not events.records.cut


def _results(trial: EventFile) -> Fragment:
    columns = [
        replace(points.column(tag), steps=np.array([LAST_STEP]), closing=True)
        for tag, points in trial.scalars.items()
    ]
    return Fragment(columns, time_basis=TimeBasis.CLOCK, params=trial.hparams)


def _raise_if_corrupt(parsed: dict[File, EventFile], first: File) -> None:
    for file, events in parsed.items():
        records = events.records
        if records.broken:
            fault = f"corrupt at byte {records.offset:,}, and read only up to there"
        elif records.damaged:
            fault = f"corrupt: records with a wrong checksum were left out ({records.damaged:,})"
        else:
            continue
        which = "" if file is first else f"{file.name}, of the same run, is "
        raise ReadError(f"{which}{fault}; copy it again from where it was written")
