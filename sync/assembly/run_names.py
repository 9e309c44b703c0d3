"""A run's name: its path below PATH, without a file name that says nothing."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence

from tlsync.assembly.piece import Piece, stem_of
from tlsync.files.folders import RunFolder
from tlsync.names import SPLITS

_EMPTY_WORD = re.compile(
    "|".join(SPLITS) + "|logs?|logging|out|output|std(?:out|err|in)|nohup|console|typescript|main"
    "|run|running|metrics|results?|history|progress|scalars|summary|stats|meta|trainer|state"
    "|wandb|hydra|learn|error|loss|losses"
)
_MADE_BY_A_TRACKER = re.compile(r"tfevents|^run-\.-tag-|\.wandb$")


def says_nothing(path: str) -> bool:
    name = posixpath.basename(path)
    words = re.findall(r"[^\W_]+", stem_of(name).lower())
    return bool(_MADE_BY_A_TRACKER.search(name)) or all(map(_EMPTY_WORD.fullmatch, words))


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
    if _MADE_BY_A_TRACKER.search(name) or name == "trainer_state.json":
        return directory
    return posixpath.join(directory, piece.stem)
