"""`all_results.json` and its siblings: what a script saved after training."""

import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from tlsync.adapters.huggingface.names import result_key, trainer_name
from tlsync.files.file import File
from tlsync.fragment import LAST_STEP, Column, Fragment
from tlsync.reader import Hints

# Here the name counts: the same content as `baseline.json` is no result of the folder's training.
_NAMES = {f"{split}_results.json" for split in ("all", "train", "eval", "test", "predict")}
_OWN_KEY = rb'"(?:epoch|(?:train|eval|test|predict)_[^"]+)"\s*:\s*[-\dNI]'
MAX_BYTES = 4 * 1024**2


def sniff(file: File) -> bool:
    return file.name in _NAMES and file.size <= MAX_BYTES and bool(re.search(_OWN_KEY, file.start))


def read(file: File, hints: Hints) -> Iterator[Fragment]:
    from tlsync.adapters.huggingface.records import DATASET_SIZE, numbers_in

    results = _results(file)
    # A history under the same name has lists, and is another reader's.
    if not results or any(isinstance(results.get(key), list) for key in ("epoch", "train_loss")):
        return
    split = file.name.partition("_")[0]
    if split == "all":
        # It is the union of its siblings, which also say what split each result is of.
        for sibling in filter(sniff, _siblings(file)):
            results = {key: results[key] for key in results.keys() - _results(sibling).keys()}
        split = "eval"
    fragment = Fragment()
    steps = np.array([LAST_STEP])
    for original, value in sorted(numbers_in(results)):
        key = result_key(original, split)
        if DATASET_SIZE.fullmatch(key) and value.is_integer():
            fragment.params[key] = int(value)
        else:
            column = Column(trainer_name(key), original, steps, np.array([value]), closing=True)
            fragment.columns.append(column)
    yield fragment


def _siblings(file: File) -> Iterator[File]:
    folder = posixpath.dirname(file.path)
    for other in file.folder:
        if posixpath.dirname(other.path) == folder and other.name != file.name:
            yield other


def _results(file: File) -> dict[str, Any]:
    try:
        results = json.loads(file.text())
    except (ValueError, RecursionError):
        return {}
    return results if isinstance(results, dict) else {}
