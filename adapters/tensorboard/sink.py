"""A TensorBoard log directory as a destination."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property

import numpy as np

from tlsync.adapters.tensorboard import HPARAMS_TAG
from tlsync.adapters.tensorboard.writing.folder import MANIFEST, RunFolder
from tlsync.adapters.tensorboard.writing.storage import Bucket, Disk, Storage
from tlsync.errors import SinkError
from tlsync.locks import machine_lock
from tlsync.model import Run, Series
from tlsync.secrets import mask
from tlsync.sink import Change, Stored

_URL = re.compile(r"\w[\w+.-]+(://|::)")
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
_STOPS_EVERY_RUN = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


class TensorBoardSink:
    single_precision = True
    append_only = True

    def __init__(self, out: str) -> None:
        self._out = out.removeprefix("file://")
        self._disk = None if _URL.match(self._out) else Disk(self._out)

    @cached_property
    def _storage(self) -> Storage:
        return self._disk or Bucket(self._out)

    @property
    def location(self) -> str:
        return self._out if self._disk else mask(self._out)

    @property
    def local_paths(self) -> Sequence[str]:
        return [self._disk.root] if self._disk else []

    @contextmanager
    def lock(self) -> Iterator[None]:
        target = os.path.realpath(self._disk.root) if self._disk else self._out.rstrip("/")
        with ExitStack() as held:
            with self._failing_as("lock"):
                held.enter_context(machine_lock(target))
            yield

    def runs(self) -> list[Stored]:
        found = []
        with self._failing_as("read"):
            for path in sorted(self._storage.folders_with(MANIFEST)):
                with suppress(FileNotFoundError):
                    found.append(RunFolder.load(self._storage, path).stored())
        return found

    def read(self, stored: Stored) -> dict[str, Series]:
        from tlsync.adapters.tensorboard.points import Collector
        from tlsync.adapters.tensorboard.reading.events import parse

        collector = Collector()
        with self._failing_as("read"):
            for path in self._folder(stored).event_files():
                with self._storage.open(path) as file:
                    for tag, points in parse(file).scalars.items():
                        collector.add(tag, points)
        return {
            tag: _by_step(Series(points.steps, points.values, points.times))
            for tag, points in collector.points().items()
        }

    def read_as_viewer(self, stored: Stored) -> dict[str, Series]:
        from tlsync.adapters.tensorboard.writing.viewer import load_scalars

        with self._failing_as("read"):
            loaded = load_scalars(self._storage, stored.name)
        return {tag: _by_step(series) for tag, series in loaded.items()}

    def group_of(self, run: Run) -> str:
        return ""

    def legal_name(self, metric: str) -> str:
        if metric in ("", HPARAMS_TAG):
            return f"{metric}_"
        return metric.encode(errors="replace").decode()

    def write(self, changes: Sequence[Change]) -> list[Stored | SinkError]:
        with self._failing_as("write to"):
            if changes:
                self._storage.create()
            return [self._attempt(change) for change in changes]

    def view(self, runs: Sequence[Stored]) -> list[str]:
        from tlsync.adapters.tensorboard.launch import command_line

        return [command_line(self._disk.root if self._disk else self.location)]

    def close(self) -> None:
        self.__dict__.pop("_storage", None)

    def _attempt(self, change: Change) -> Stored | SinkError:
        try:
            folder = self._carry_out(change)
        except SinkError as error:
            return error
        except OSError as error:
            if error.errno in _STOPS_EVERY_RUN:
                raise
            return self._error("write to", error)
        if huge := [name for name, series in change.points.items() if _overflows(series)]:
            change.notes.append(f"values beyond float32 are stored as Inf: {', '.join(huge)}")
        return Stored(folder.manifest.id, folder.path, change.record)

    def _carry_out(self, change: Change) -> RunFolder:
        replaced = [self._folder(stored) for stored in change.replaces]
        if change.target:
            folder = self._folder(change.target)
        elif replaced:
            folder = replaced.pop(0)
        else:
            folder = RunFolder.create(self._storage, change)
            if folder.path != change.run.name:
                change.notes.append(f"its folder is {folder.path}, as its name is taken or unsafe")
            return folder
        for other in replaced:
            other.retire()
        (folder.extend if change.target else folder.replace)(change)
        return folder

    def _folder(self, stored: Stored) -> RunFolder:
        folder = RunFolder.load(self._storage, stored.name)
        if folder.manifest.id != stored.id:
            raise SinkError(f"{stored.name} was replaced by another sync meanwhile; sync again")
        return folder

    @contextmanager
    def _failing_as(self, action: str) -> Iterator[None]:
        # Each fsspec backend has exceptions of its own.
        expected = OSError if self._disk else Exception
        try:
            yield
        except SinkError:
            raise
        except expected as error:
            raise self._error(action, error) from error

    def _error(self, action: str, error: Exception) -> SinkError:
        return SinkError(
            f"cannot {action} {self.location}: {mask(str(error))}; "
            "mend that and sync again, or choose another --out"
        )


def _overflows(series: Series) -> bool:
    return bool(np.isfinite(series.values[np.abs(series.values) > _LARGEST_FLOAT32]).any())


def _by_step(series: Series) -> Series:
    return series[np.argsort(series.steps, kind="stable")]
