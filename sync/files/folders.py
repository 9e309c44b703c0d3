"""Run folders: the files that may tell of one training, and so are read and assembled together."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tlsync.files.file import File
from tlsync.files.walk import Listing, walk
from tlsync.names import SPLITS
from tlsync.options import Options
from tlsync.report import FileReport

CHECKPOINT = re.compile(r"(?:(?:last|best|final)[-_])?checkpoint(?:[-_](?:\d+|last|best|final))?")

# An event file below one of these is of that split. CatBoost calls its training set `learn`.
SPLIT_FOLDERS = {**SPLITS, "learn": "train"}
# Folders taken together are in memory together, and are read again together.
MOST_OUTPUTS = 32

_CONSOLE_LOG = re.compile(r"\.(?:log|out)$|(?:log|out).*\.txt$|^typescript$")
_ALWAYS_PART_OF_PARENT = re.compile(rf"\.hydra|vis_data|rank[-_]?\d+|{CHECKPOINT.pattern}")
_EVENT_FOLDERS = {*SPLIT_FOLDERS, "runs", "logs", "tb", "tb_logs", "tf_logs", "tensorboard"}
_LAUNCH = re.compile(r"[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d_")
_WANDB_LAUNCH = re.compile(r"(?<=run-)\d{8}_\d{6}(?=-[^/]+$)")
# A folder inside a tracker's run, and the file that shows the run to be one.
_TRACKER_RUNS = (
    (re.compile(r"/(?:metrics|params|tags|inputs|outputs|artifacts)(?=/|$)"), "meta.yaml"),
    (re.compile(r"/(?:files|logs|tmp)(?=/|$)"), ".wandb"),
)
# What differs between the event files of one process.
_TIME_AND_NUMBER = re.compile(r"(?<=tfevents)\.\d+|\.\d+$")


@dataclass(eq=False)
class RunFolder:
    uri: str
    # Below PATH: empty for PATH itself, and for a folder above it.
    path: str
    collection: str
    files: list[File] = field(default_factory=list)
    # For a folder of console logs taken together with the output folders below it: each of
    # them, itself first. `files` then holds the files of all.
    parts: list[RunFolder] = field(default_factory=list)


def checkpoint_step(uri: str) -> int | None:
    """500 for a file in `checkpoint-500/`."""
    found = re.search(r"checkpoint[-_](\d+)/[^/]*$", uri)
    return int(found[1]) if found else None


def discover(
    paths: Sequence[str], options: Options, avoid: Sequence[str] = ()
) -> tuple[list[RunFolder], list[FileReport]]:
    """The run folders below `paths`, and what was left out."""
    listings = [walk(path, options, avoid) for path in paths]
    left_out = [report for listing in listings for report in listing.reports]
    for path, listing in zip(paths, listings, strict=True):
        if not listing.files and not listing.reports:
            left_out.append(FileReport(path, "holds no files to read", notable=True))
    return run_folders(listings), left_out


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
        # A resumed W&B run is a new folder with a later time and the same id.
        key = _WANDB_LAUNCH.sub("", home)
        if key not in folders:
            depth = uri[len(home) :].strip("/").count("/") + 1
            parts = file.path.split("/")
            if depth > len(parts):
                collection = posixpath.basename(home) or collection
            folders[key] = RunFolder(home, "/".join(parts[:-depth]), collection)
        folders[key].files.append(file)
    return _with_outputs_below(list(folders.values()))


def _with_outputs_below(folders: list[RunFolder]) -> list[RunFolder]:
    """`slurm-42.out` usually lies beside the output folder of its training, not in it."""
    with_logs = {f.uri: f for f in folders if any(_CONSOLE_LOG.search(x.name) for x in f.files)}
    below: dict[RunFolder, list[RunFolder]] = defaultdict(list)
    for folder in folders:
        parent = posixpath.dirname(folder.uri)
        above = with_logs.get(parent) or with_logs.get(posixpath.dirname(parent))
        if above and folder.uri not in with_logs:
            below[above].append(folder)
    joined = {
        above: [above, *inner] for above, inner in below.items() if len(inner) <= MOST_OUTPUTS
    }
    taken = {part for parts in joined.values() for part in parts[1:]}
    return [
        replace(folder, files=[file for part in parts for file in part.files], parts=parts)
        if (parts := joined.get(folder))
        else folder
        for folder in folders
        if folder not in taken
    ]


def _home(directory: str, names: Mapping[str, list[str]]) -> str:
    """The run folder that `directory` is part of: itself, or one above it."""
    parent, name = posixpath.split(directory)
    for inside, marker in _TRACKER_RUNS:
        for run in (directory[: found.start()] for found in inside.finditer(directory)):
            if any(file.endswith(marker) for file in names.get(run, ())):
                return run
    if _ALWAYS_PART_OF_PARENT.fullmatch(name):
        return parent
    if all("tfevents" in file for file in names[directory]):
        grandparent, parent_name = posixpath.split(parent)
        # `runs/baseline` and `runs/wider` are two trainings; `runs/<time>_<host>` may be one's.
        if parent_name == "runs" and (
            _LAUNCH.match(name) or "trainer_state.json" in names.get(grandparent, ())
        ):
            return grandparent
        if name in _EVENT_FOLDERS:
            return parent
        # PyTorch's `add_scalars` and `add_hparams` write to folders below the run's own.
        for above in (parent, grandparent, posixpath.dirname(grandparent)):
            if not _writers(names.get(above, ())).isdisjoint(_writers(names[directory])):
                return _home(above, names)
    return directory


def _writers(files: Iterable[str]) -> set[str]:
    return {_TIME_AND_NUMBER.sub("", file) for file in files if "tfevents" in file}
