"""Plain stand-ins for the Python objects that a pickle or a YAML tag describes.

A name is only ever compared as text: nothing is imported, and nothing is called.
"""

import posixpath
from collections.abc import Sequence
from typing import Any

from tlsync.params import MAX_GROUP

MAX_VALUES = 100_000
# Where OmegaConf, EasyDict and PyYAML's `object/new` keep what the object holds.
_CONTENTS = ("_content", "_val", "dictitems", "listitems", "state")


class Budget:
    """Counts the values that a file makes, since a reference lets a few bytes copy many."""

    def __init__(self) -> None:
        self.left = MAX_VALUES

    def spend(self, values: int) -> None:
        self.left -= values
        if self.left < 0:
            raise ValueError(f"more than the limit of {MAX_VALUES:,} values")


def called(name: str, arguments: Sequence[Any], budget: Budget) -> Any:
    """What stands for `name(*arguments)`: the one value it wraps, or else an empty group."""
    kind = name.rpartition(".")[2]
    if kind.endswith("Path"):
        parts = [part for part in arguments[:MAX_GROUP] if isinstance(part, str)]
        budget.spend(1 + sum(map(len, parts)) // 16)
        return posixpath.join("", *parts)
    if kind == "getattr" and arguments and isinstance(arguments[-1], str):
        return arguments[-1][:100].lower()  # some versions of Python save an enum by its name
    if len(arguments) != 1 or kind == "defaultdict":
        return {}
    if kind == "OrderedDict" and isinstance(arguments[0], list):
        budget.spend(len(arguments[0]))
        pairs = (pair for pair in arguments[0] if isinstance(pair, list) and len(pair) == 2)
        return {key: value for key, value in pairs if isinstance(key, str)}
    return arguments[0]


def contents(attributes: dict[str, Any]) -> Any:
    """What stands for an object with these attributes: its contents, or else its public ones."""
    for wrapper in _CONTENTS:
        if wrapper in attributes and (wrapper != "state" or len(attributes) <= 2):
            return attributes[wrapper]
    return {key: value for key, value in attributes.items() if not key.startswith("_")}
