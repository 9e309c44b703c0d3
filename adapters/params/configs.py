"""The params in one config file, whatever its syntax."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from tlsync.files.file import HEAD_BYTES, File
from tlsync.model import Param
from tlsync.params import flatten

MAX_CONFIG_BYTES = 8 * 1024**2
_MIN_POINTS = 3

# A key such as `val_loss` with a list of numbers, or with a fraction (group 2), which may recur.
_METRIC = re.compile(
    rb"(loss|losses|acc|accs|accuracy|accuracies|rewards?|returns|scores?|error|f1|auc|ppl|history)"
    rb'"\s*:\s*(?:\[\s*(?:[-+.\de]++\s*,\s*){2}|(-?\d++\.\d))'
)
_RECORDS = re.compile(rb"\s*(?:\[|\{[^\n]*\}\s*\n\{)")


def config_params(file: File) -> Mapping[str, Param] | None:
    """None for a log that has a config's name. Raises ValueError with the reason if unreadable."""
    suffix = file.name.lower().rpartition(".")[2]
    if file.size > MAX_CONFIG_BYTES and suffix == "txt":
        return None
    content = file.head
    if len(content) == HEAD_BYTES:
        with file.open() as stream:
            content = stream.read(MAX_CONFIG_BYTES + 1)
    if len(content) <= MAX_CONFIG_BYTES:
        return _params(content, suffix)
    if suffix == "json" and _holds_history(file.sample):
        return None
    raise ValueError(f"larger than the limit of {MAX_CONFIG_BYTES >> 20} MB")


# Every checkpoint of a run has the same copy.
@lru_cache(maxsize=8)
def _params(content: bytes, suffix: str) -> Mapping[str, Param] | None:
    if content.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer; `git lfs pull` fetches the file")
    if suffix != "bin":
        content = File.from_bytes(content).text()
    if suffix == "txt" and not content.lstrip().startswith((b'{"', b"{\n")):
        return _typed_params(content.decode(errors="replace"))
    if suffix in ("json", "txt") and _holds_history(content):
        return None
    try:
        tree = _load(content, suffix)
    except RecursionError:
        raise ValueError("nested too deeply") from None
    if not isinstance(tree, dict | None):
        raise ValueError("it holds no named settings")
    return flatten(_unwrapped(tree or {}))


def _load(content: bytes, suffix: str) -> Any:
    if suffix == "bin":
        from tlsync.adapters.params import pickles

        return pickles.load(content)
    if suffix in ("yaml", "yml"):
        from tlsync.adapters.params import yamls

        return yamls.load(content)
    try:
        return json.loads(content.decode(errors="replace"))
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON at line {error.lineno}") from error


def _typed_params(text: str) -> Mapping[str, Param] | None:
    """A text file's settings, provided that it holds nothing else."""
    from tlsync.adapters.params.blocks import read_block
    from tlsync.adapters.params.literals import read_value

    lines = [line for line in text.split("\n") if re.search("[:=]", line.strip("=-*# "))]
    tree = read_value(text) if text.rstrip().endswith((")", "}")) else None
    if isinstance(tree, dict) and text.count("\n{") == 0:
        return flatten(tree)
    tree, used = read_block(lines)
    params = flatten(tree)
    # A log repeats its keys, and has lines that are no pairs.
    return params if used == len(lines) > 0 and 2 * len(params) > used else None


def _holds_history(content: bytes) -> bool:
    found = _METRIC.findall(content.lower())
    points = Counter(name for name, fraction in found if fraction)
    return (
        len(found) > points.total()
        or max(points.values(), default=0) >= _MIN_POINTS
        or bool(_RECORDS.match(content))
    )


def _unwrapped(tree: dict[str, Any]) -> dict[str, Any]:
    """W&B writes `lr: {desc: null, value: 0.1}`, beside entries of its own."""
    own = {key: value for key, value in tree.items() if key not in ("wandb_version", "_wandb")}
    wrapped = (isinstance(one, dict) and one.keys() - {"desc"} == {"value"} for one in own.values())
    return {key: value["value"] for key, value in own.items()} if all(wrapped) else own
