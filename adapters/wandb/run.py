"""A run from its transaction log. Field numbers are those of wandb_internal.proto."""

import posixpath
from collections.abc import Iterator
from typing import Any

import numpy as np

from tlsync.adapters.bulk.ahead import map_ahead
from tlsync.adapters.tensorboard.wire import VARINT, Fields, Spans, descend
from tlsync.adapters.wandb.history import History, Rows
from tlsync.adapters.wandb.items import VALUE_JSON, keys_of, parsed
from tlsync.adapters.wandb.log import Log
from tlsync.errors import NotALog, ReadError
from tlsync.files.file import File
from tlsync.fragment import Fragment
from tlsync.model import Status
from tlsync.params import flatten

_HISTORY, _CONFIG, _RUN, _EXIT = 2, 5, 17, 18
_RUN_CONFIG, _DISPLAY_NAME, _RUN_TAGS, _START_TIME = 4, 8, 10, 17
_TAGS = {1: "run_id", 2: "entity", 3: "project", 6: "group", 7: "job_type", 9: "notes", 12: "sweep"}
# What the client records after Ctrl-C.
_INTERRUPTED = 255


def read_run(file: File) -> Iterator[Fragment]:
    history, details = History(), _Details()
    with file.open() as stream, np.errstate(invalid="ignore"):
        log = Log(stream)
        for fields, rows in map_ahead(_decoded, log):
            history.add(rows)
            details.add(fields.get(_RUN), fields.get(_CONFIG), fields.get(_EXIT))
        fragment = history.fragment()

    if fragment.columns:
        _claim_folder(file)
        details.describe(fragment)
        if log.cut:
            fragment.notes.append("cut off mid-write; its whole records were read")
        yield fragment
    if log.damaged:
        raise ReadError(
            f"corrupt: {log.damaged:,} of its 32 KiB blocks fail their checksum, and only the rest "
            "was read. Copy it again from where it was written"
        )
    if not fragment.columns:
        raise NotALog("a W&B run that logged no numbers")


def _decoded(records: Spans) -> tuple[Fields, Rows]:
    fields = records.fields()
    return fields, Rows.of(fields.get(_HISTORY))


def _claim_folder(file: File) -> None:
    """The console capture and the summary only repeat the history, less exactly."""
    home = posixpath.dirname(file.uri)
    copies = posixpath.join(home, "files/"), posixpath.join(home, "logs/")
    for other in file.folder:
        if other.uri.startswith(copies):
            file.claim(other)


class _Details:
    def __init__(self) -> None:
        self._config: dict[str, Any] = {}
        self._tags: dict[str, str] = {}
        self._title: str | None = None
        self._start: float | None = None
        self._exit_code: int | None = None

    def add(self, runs: Spans, configs: Spans, exits: Spans) -> None:
        fields = runs.fields()
        for number, name in _TAGS.items():
            self._tags |= {f"wandb.{name}": text for text in fields.get(number).texts()}
        if labels := fields.get(_RUN_TAGS).texts():
            self._tags["wandb.tags"] = ", ".join(dict.fromkeys(labels))
        self._title = [self._title, *fields.get(_DISPLAY_NAME).texts()][-1]
        if seconds := fields.get(_START_TIME).fields().get(1, VARINT):
            self._start = self._start or float(seconds.varints()[0])
        self._update_config(descend(runs, _RUN_CONFIG, 1), descend(configs, 1))
        if exits:
            self._exit_code = int(exits[-1:].fields().get(1, VARINT).varints().sum())

    def _update_config(self, *batches: Spans) -> None:
        updates = []
        for items in batches:
            keys, values = keys_of(items), descend(items, VALUE_JSON)
            places = values.starts.tolist(), values.owners.tolist(), values.texts()
            updates += [(at, keys[item], text) for at, item, text in zip(*places, strict=True)]
        for _, key, text in sorted(updates):
            if key and key[0] != "_wandb":
                self._config[".".join(key)] = parsed(text)

    def describe(self, fragment: Fragment) -> None:
        fragment.title, fragment.start_time = self._title, self._start
        fragment.params, fragment.tags = flatten(self._config), self._tags
        # A run that ends, even by an exception, records how.
        endings = {0: Status.FINISHED, _INTERRUPTED: Status.KILLED, None: Status.KILLED}
        fragment.status = endings.get(self._exit_code, Status.FAILED)
