"""A run's name: its path below PATH, without a file name that says nothing."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence

from tlsync.assembly.piece import Piece, stem_of
from tlsync.files.folders import RunFolder
from tlsync.names import SPLITS

_EMPTY_WORDS = {
    *SPLITS,
    *"log logs logging out output stdout stderr stdin nohup console typescript main run".split(),
    *"running metrics result results history progress scalars summary stats meta".split(),
    *"trainer state wandb hydra learn error loss losses".split(),
}


def says_nothing(path: str) -> bool:
    name = posixpath.basename(path)
    if "tfevents" in name or name.startswith("run-.-tag-"):
        return True
    return _EMPTY_WORDS.issuperset(re.findall(r"[^\W_]+", stem_of(name).lower()))


def run_names(pieces: Sequence[Piece], folder: RunFolder) -> list[str]:
    """A name for each training of a folder. Trainings of one file get the same."""
    plain = [_plain_name(piece, folder) for piece in pieces]
    files: dict[str, set[str]] = defaultdict(set)
    for piece, name in zip(pieces, plain, strict=True):
        files[name].add(piece.paths[0])
    names = []
    for piece, name in zip(pieces, plain, strict=True):
        # `train.log` beside `nohup.out`: now the file's name does say something.
        name = _full_name(piece) or name if len(files[name]) > 1 else name
        label = piece.about.label
        names.append(piece.about.title or (f"{name}/{label}" if label else name))
    return names


def _plain_name(piece: Piece, folder: RunFolder) -> str:
    if any(map(says_nothing, piece.paths)):
        return folder.path or folder.collection
    return posixpath.join(folder.path, piece.stem)


def _full_name(piece: Piece) -> str:
    directory, name = posixpath.split(piece.paths[0])
    if "tfevents" in name or name == "trainer_state.json":
        return directory
    return posixpath.join(directory, piece.stem)
