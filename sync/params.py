"""Params as sinks take them: flat, bounded, and free of secrets."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

from tlsync.model import Param
from tlsync.secrets import MASK, holds_secret, is_secret, mask

MAX_PARAMS = 2000
MAX_DEPTH = 16
# A nested mapping with more entries is a vocabulary or a list of classes, not a group of settings.
MAX_GROUP = 500
# The longest value that MLflow stores, and the text of a list, which nobody compares to its end.
MAX_TEXT = 6000
MAX_LIST_TEXT = 1000
MAX_KEY = 250
# A YAML file of a few lines can name the same group a billion times.
_MAX_VISITS = 10 * MAX_PARAMS
_LABEL_MAPS = ("id2label", "label2id")
# The runs of a sweep share nearly all of their keys and values.
_masked = lru_cache(maxsize=4096)(mask)


def flatten(tree: Mapping[Any, Any], prefix: str = "") -> dict[str, Param]:
    """`{"optim": {"lr": 1}}` becomes `{"optim.lr": 1}`. Lists become text, and None is left out.

    The work is bounded whatever the tree's size, even if it contains itself.
    """
    visits = islice(_leaves(tree, prefix, 1), _MAX_VISITS)
    filled = ((key, value) for key, value in visits if value is not None)
    return {key: _param(value) for key, value in islice(filled, MAX_PARAMS)}


def without_secrets(params: Mapping[str, Param]) -> dict[str, Param]:
    return {
        _masked(key): _masked(value) if isinstance(value, str) else value
        for key, value in params.items()
        if not holds_secret(key, value)
    }


def _leaves(tree: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        name = prefix + (key if isinstance(key, str) else str(_param(key)))[:MAX_KEY]
        is_group = not isinstance(value, Param) and isinstance(value, Mapping)
        if is_group and depth < MAX_DEPTH and len(value) <= MAX_GROUP and key not in _LABEL_MAPS:
            yield name, None  # so that an empty group counts as a visit too
            yield from _leaves(value, f"{name}.", depth + 1)
        else:
            yield name, value


def _param(value: object) -> Param:
    if isinstance(value, str):
        # Half a credential could no longer be recognised, so a cut takes the whole word.
        return value if len(value) <= MAX_TEXT else value[: MAX_TEXT - 3].rpartition(" ")[0] + "..."
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return str(value) if value.bit_length() < MAX_TEXT else "..."
    if isinstance(value, int | float):
        return value
    if not isinstance(value, Mapping | list | tuple | set | frozenset):
        return _param(str(value))
    text = ""
    for piece in _pieces(value, 1):
        if len(text) > MAX_LIST_TEXT:
            return text + "..."
        text += piece
    return text


def _pieces(value: object, depth: int) -> Iterator[str]:
    """What `str(value)` would give, piece by piece, so that the caller can stop."""
    if depth > MAX_DEPTH:
        yield "..."
    elif isinstance(value, Mapping):
        yield "{"
        for index, (key, item) in enumerate(value.items()):
            yield f"{', ' if index else ''}{_param(key)!r}: "
            hidden = isinstance(key, str) and is_secret(key[:MAX_KEY])
            yield from _pieces(MASK if hidden else item, depth + 1)
        yield "}"
    elif isinstance(value, list | tuple | set | frozenset):
        yield "["
        # A set's order differs from one process to the next.
        items = value if isinstance(value, list | tuple) else _in_order(value)
        for index, item in enumerate(items):
            yield ", " if index else ""
            yield from _pieces(item, depth + 1)
        yield "]"
    else:
        yield "None" if value is None else repr(_param(value))


def _in_order(items: set[Any] | frozenset[Any]) -> list[Param]:
    return sorted((item for item in islice(items, MAX_GROUP) if isinstance(item, Param)), key=repr)
