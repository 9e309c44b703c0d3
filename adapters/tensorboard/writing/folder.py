"""One run's folder: a manifest and event files.

The manifest is written first, and promises the size that the newest event file will have. Until
the file is that long the run counts as half written, so a crash at any moment leaves the truth.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from functools import partial
from itertools import chain, count
from typing import Annotated
from zlib import crc32

import msgspec

from tlsync.adapters.tensorboard.writing import encode
from tlsync.adapters.tensorboard.writing.naming import folder_parts
from tlsync.adapters.tensorboard.writing.storage import Chunks, Disk, Storage
from tlsync.errors import SinkError
from tlsync.record import Record
from tlsync.sink import Change, Stored

MANIFEST = "tlsync.json"
_OWN_FILE = re.compile(r"events\.out\.tfevents\.\d{10}\.tlsync\.(?P<id>\w+)")
# An interrupted claim, or a hidden file such as .DS_Store.
_HARMLESS_FILE = re.compile(r"tlsync\.json\.\w+|\.(?!.*tfevents).*")


class Manifest(msgspec.Struct):
    id: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]+\Z")]
    name: str
    record: msgspec.Raw
    # The number in the newest event file's name, and that file's size once it is whole.
    newest: int
    size: int
    # A digest of the params, or 0 if none has been written.
    params: int = 0


class RunFolder:
    def __init__(self, storage: Storage, path: str, manifest: Manifest) -> None:
        self.storage, self.path, self.manifest = storage, path, manifest

    @classmethod
    def load(cls, storage: Storage, path: str) -> RunFolder:
        with storage.open(f"{path}/{MANIFEST}") as file:
            content = file.read()
        if not content:
            raise FileNotFoundError(f"{path}/{MANIFEST} was claimed and never written")
        try:
            return cls(storage, path, msgspec.json.decode(content, type=Manifest))
        except msgspec.DecodeError as error:
            raise SinkError(
                f"{path}/{MANIFEST} is damaged ({error}); move that folder away to import it anew"
            ) from error

    @classmethod
    def create(cls, storage: Storage, change: Change) -> RunFolder:
        """Write a new run into the first free folder of `name`, `name_2`, ..."""
        folder = cls(storage, "", _blank(change))
        chunks = folder._plan(change, new_file=True, first=True)
        *parents, leaf = folder_parts(change.run.name)
        prefix = ""
        for parent in parents:
            prefix = next(filter(storage.enter, _numbered(prefix + parent))) + "/"
        folder.path = next(filter(folder._claim, _numbered(prefix + leaf)))
        storage.put(folder._newest_file, chunks)
        return folder

    def stored(self) -> Stored:
        try:
            record = Record.decode(bytes(self.manifest.record))
        except SinkError as error:
            raise SinkError(f"{self.path}: {error}") from error
        whole = self._newest_size() >= self.manifest.size
        return Stored(self.manifest.id, self.path, record if whole else record.pending())

    def event_files(self) -> list[str]:
        return [path for path, owner in self._own_files() if owner == self.manifest.id]

    def extend(self, change: Change) -> None:
        """Add to the run. After a crash that takes a new file, because a running TensorBoard
        may hold half of a record from the old one."""
        disk = self.storage if isinstance(self.storage, Disk) else None
        size, had_params = self._newest_size(), self.manifest.params
        whole = size == self.manifest.size
        if disk and size > 0 and not whole:
            _drop_torn_record(disk.path(self._newest_file))
        first = not whole and not any(map(self.storage.size, self.event_files()))
        if change.run.params and had_params not in (0, _params_digest(change)):
            self._override_params(change)
        chunks = self._plan(change, new_file=not (disk and whole), first=first)
        self._save(MANIFEST)
        self._set_files_aside(but=self.manifest.id)
        (disk.append if disk and whole else self.storage.put)(self._newest_file, chunks)

    def replace(self, change: Change) -> None:
        """Keep the run aside, and write its successor in its place."""
        self._save(self._aside_manifest)
        self.manifest = _blank(change, after=self.manifest.newest)
        chunks = self._plan(change, new_file=True, first=True)
        self._save(MANIFEST)
        self._set_files_aside(but=self.manifest.id)
        self.storage.put(self._newest_file, chunks)

    def retire(self) -> None:
        """Keep the run aside, with no successor here."""
        self._save(self._aside_manifest)
        self._set_files_aside(but=None)
        self.storage.remove(f"{self.path}/{MANIFEST}")

    def _plan(self, change: Change, *, new_file: bool, first: bool) -> Chunks:
        """Make the manifest promise the change, and give the bytes that keep the promise."""
        manifest, start, head = self.manifest, change.run.start_time, b""
        if new_file:
            manifest.newest, manifest.size = max(int(time.time()), manifest.newest + 1), 0
            head = encode.file_version(start) + (encode.session_start(start) if first else b"")
        digest = _params_digest(change)
        if digest and (new_file or not manifest.params):
            head += encode.hparams(change.run.params, start)
        scalars = encode.scalars(change.points)
        manifest.size += len(head) + sum(group.size for group in scalars)
        manifest.params = digest or manifest.params
        manifest.record = msgspec.Raw(change.record.encode())
        return chain([head], *(group.chunks() for group in scalars))

    def _claim(self, path: str) -> bool:
        if not self.storage.enter(path):
            return False
        # A manifest among someone's logs would hide them from discovery.
        if not all(map(_HARMLESS_FILE.fullmatch, self.storage.files(path))):
            return False
        try:
            self.storage.claim(f"{path}/{MANIFEST}", msgspec.json.encode(self.manifest))
        except FileExistsError:
            return False
        return True

    def _save(self, name: str) -> None:
        self.storage.put(f"{self.path}/{name}", [msgspec.json.encode(self.manifest)])

    def _override_params(self, change: Change) -> None:
        """TensorBoard keeps the first params that it meets, so these go in a file read first."""
        start = change.run.start_time
        params = encode.hparams(change.run.params, start)
        self.storage.put(self._file(0), [encode.file_version(start), params])

    def _set_files_aside(self, but: str | None) -> None:
        """The files stay, empty: a running Python loader is stuck if its file disappears."""
        for path, owner in self._own_files():
            if owner != but and self.storage.size(path):
                with self.storage.open(path) as file:
                    blocks = iter(partial(file.read, encode.CHUNK_BYTES), b"")
                    self.storage.put("superseded".join(path.rsplit("tfevents", 1)), blocks)
                self.storage.put(path, [])

    def _own_files(self) -> Iterator[tuple[str, str]]:
        """The event files of this run and of those that it replaced, with each one's run id."""
        for name in sorted(self.storage.files(self.path)):
            if match := _OWN_FILE.fullmatch(name):
                yield f"{self.path}/{name}", match["id"]

    def _file(self, number: int) -> str:
        return f"{self.path}/events.out.tfevents.{number:010}.tlsync.{self.manifest.id}"

    @property
    def _newest_file(self) -> str:
        return self._file(self.manifest.newest)

    @property
    def _aside_manifest(self) -> str:
        return f"events.out.superseded.{self.manifest.id}.json"

    def _newest_size(self) -> int:
        try:
            return self.storage.size(self._newest_file)
        except FileNotFoundError:
            return 0


def _blank(change: Change, after: int = 0) -> Manifest:
    name = change.run.name.encode(errors="replace").decode()
    return Manifest(os.urandom(16).hex(), name, msgspec.Raw(), after, 0)


def _numbered(path: str) -> Iterator[str]:
    return chain([path], (f"{path}_{number}" for number in count(2)))


def _params_digest(change: Change) -> int:
    params = change.run.params
    return crc32(ascii(sorted(params.items())).encode()) + 1 if params else 0


def _drop_torn_record(path: str) -> None:
    from tlsync.adapters.tensorboard.records import Records

    with open(path, "r+b") as file:
        records = Records(file)
        for _ in records:
            pass
        if records.cut:
            file.truncate(records.offset)
