"""Run folders: the files that may tell of one training, and so are read and assembled together."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from tlsync.files.file import File
from tlsync.files.walk import Listing
from tlsync.names import SPLITS

CHECKPOINT = re.compile(r"(?:(?:last|best|final)[-_])?checkpoint(?:[-_](?:\d+|last|best|final))?")

_ALWAYS_PART_OF_PARENT = {".hydra", "vis_data"}
_EVENT_FOLDERS = {*SPLITS, "runs", "logs", "tb", "tb_logs", "tf_logs", "tensorboard"}
_LAUNCH = re.compile(r"[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d_")
_IN_MLFLOW_RUN = re.compile(
    r"(.*?/[0-9a-f]{32})/(?:metrics|params|tags|inputs|outputs|artifacts)\b"
)


@dataclass(eq=False)
class RunFolder:
    uri: str
    # Below PATH: empty for PATH itself, and for a folder above it.
    path: str
    collection: str
    files: list[File] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


def run_folders(listings: Iterable[Listing]) -> list[RunFolder]:
    """Group the files, each once however many PATHs lead to it, in the order found."""
    found: dict[str, tuple[File, str]] = {}
    for listing in listings:
        for file in listing.files:
            found.setdefault(file.uri, (file, listing.collection))
    names: dict[str, list[str]] = defaultdict(list)
    for uri in found:
        directory, name = posixpath.split(uri)
        names[directory].append(name)

    homes = {directory: _home(directory, names) for directory in names}
    folders: dict[str, RunFolder] = {}
    for uri, (file, collection) in found.items():
        home = homes[posixpath.dirname(uri)]
        if home not in folders:
            depth = uri[len(home) :].strip("/").count("/") + 1
            parts = file.path.split("/")
            if depth > len(parts):
                collection = posixpath.basename(home) or collection
            folders[home] = RunFolder(home, "/".join(parts[:-depth]), collection)
        folders[home].files.append(file)
    return list(folders.values())


def _home(directory: str, names: Mapping[str, list[str]]) -> str:
    """The run folder that `directory` is part of: itself, or one above it."""
    parent, name = posixpath.split(directory)
    if (run := _IN_MLFLOW_RUN.match(directory)) and "meta.yaml" in names.get(run[1], ()):
        return run[1]
    if name in ("files", "logs") and any(n.endswith(".wandb") for n in names.get(parent, ())):
        return parent
    if name in _ALWAYS_PART_OF_PARENT or CHECKPOINT.fullmatch(name):
        return parent
    if directory in names and all("tfevents" in file for file in names[directory]):
        grandparent, parent_name = posixpath.split(parent)
        # `runs/baseline` and `runs/wider` are two trainings; `runs/<time>_<host>` may be one's.
        if parent_name == "runs" and (
            _LAUNCH.match(name) or "trainer_state.json" in names.get(grandparent, ())
        ):
            return grandparent
        if name in _EVENT_FOLDERS:
            return parent
    return directory
