"""Params as sinks take them: flat, and free of secrets."""

from collections.abc import Mapping
from typing import Any

from tlsync.model import Param
from tlsync.secrets import is_secret, mask


def flatten(tree: Mapping[Any, Any], prefix: str = "") -> dict[str, Param]:
    """`{"optim": {"lr": 1}}` becomes `{"optim.lr": 1}`. Lists become text, and None is left out."""
    flat: dict[str, Param] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        elif value is not None:
            flat[f"{prefix}{key}"] = value if isinstance(value, Param) else str(value)
    return flat


def without_secrets(params: Mapping[str, Param]) -> dict[str, Param]:
    return {
        key: mask(value) if isinstance(value, str) else value
        for key, value in params.items()
        if not is_secret(key)
    }
