"""The event files that TensorBoard, or Keras' pair of folders, makes one run of."""

import posixpath
from collections.abc import Iterator

from tlsync.adapters.tensorboard.events import EventFile, parse
from tlsync.adapters.tensorboard.trainings import fragments
from tlsync.errors import NotALog, ReadError
from tlsync.files.file import File
from tlsync.fragment import Fragment
from tlsync.names import SPLITS

_KERAS_TAGS = ("epoch_", "batch_", "evaluation_")


def read_directory(first: File) -> Iterator[Fragment]:
    files = [first, *filter(lambda other: _belong_together(first, other), first.folder)]
    for other in files[1:]:
        first.claim(other)
    several = len({posixpath.dirname(file.uri) for file in files}) > 1
    parsed, faults = [], []
    for file in files:
        with file.open() as stream:
            events = parse(stream)
        keras = all(tag.startswith(_KERAS_TAGS) for tag in events.scalars)
        if (split := _split_of(file)) and (several or keras):
            _add_prefix(events, f"{split}/")
        parsed.append(events)
        if fault := _fault(events):
            faults.append(fault if file is first else f"{file.name} beside it: {fault}")

    found = list(fragments(parsed))
    yield from found
    if faults:
        raise ReadError(f"{'; '.join(faults[:3])}. Copy it again from where it was written")
    if not found:
        raise NotALog("an event file with no scalars")


def _belong_together(first: File, other: File) -> bool:
    named = "tfevents" in first.name and "tfevents" in other.name
    return named and other is not first and _run_of(other) == _run_of(first)


def _split_of(file: File) -> str | None:
    return SPLITS.get(posixpath.basename(posixpath.dirname(file.uri)))


def _run_of(file: File) -> str:
    directory = posixpath.dirname(file.uri)
    return posixpath.dirname(directory) if _split_of(file) else directory


def _add_prefix(events: EventFile, prefix: str) -> None:
    scalars = events.scalars
    events.scalars = {
        tag
        if tag.startswith(prefix) and tag[len(prefix) :] not in scalars
        else prefix + tag: points
        for tag, points in scalars.items()
    }


def _fault(events: EventFile) -> str | None:
    records = events.records
    if records.broken:
        return f"corrupt at byte {records.offset:,}, and read only up to there"
    if records.damaged:
        return f"corrupt: {records.damaged:,} of its records fail their checksum and were left out"
    return None
