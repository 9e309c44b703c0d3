"""YAML as inert data, built from the parser's events.

`yaml.safe_load` refuses the Python tags that Lightning writes, takes `1e-5` for text, and has no
bound on nesting or on what merge keys copy.
"""

from collections.abc import Iterator
from typing import Any

import yaml

from tlsync.adapters.params.literals import read_scalar
from tlsync.adapters.params.objects import Budget, called, contents

MAX_NESTING = 100
_PYTHON = "tag:yaml.org,2002:python/"
_WORDS = {"~": None, ".inf": float("inf"), "-.inf": float("-inf")}


def load(content: bytes) -> Any:
    """The first document."""
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    events = yaml.parse(content.decode(errors="replace"), loader)
    try:
        first = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
        return None if first is None else _Builder(events).value(first, 0)
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        raise ValueError(
            "not valid YAML" + (f" at line {mark.line + 1}" if mark else "")
        ) from error


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self.events = events
        self.anchors: dict[str, Any] = {}
        self.budget = Budget()

    def value(self, event: Any, depth: int) -> Any:
        self.budget.spend(1)
        if isinstance(event, yaml.AliasEvent):
            # An anchor is known only once its value is whole, so nothing can contain itself.
            return self.anchors.get(event.anchor)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
        else:
            value = self.collection(event, depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def collection(self, start: Any, depth: int) -> Any:
        if depth > MAX_NESTING:
            raise ValueError(f"nested deeper than the limit of {MAX_NESTING} levels")
        items = []
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            items.append(self.value(event, depth))
        is_object = (start.tag or "").startswith(f"{_PYTHON}object")
        if isinstance(start, yaml.SequenceStartEvent):
            return called(start.tag, items, self.budget) if is_object else items
        mapping = self.mapping(items)
        return contents(mapping) if is_object else mapping

    def mapping(self, items: list[Any]) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in zip(items[::2], items[1::2], strict=True):
            if key == "<<":
                for base in reversed(value) if isinstance(value, list) else [value]:
                    self.budget.spend(len(base) + 1 if isinstance(base, dict) else 1)
                    merged.update(base if isinstance(base, dict) else {})
            elif not isinstance(key, dict | list):
                own[str(key)] = value
        return merged | own


def _scalar(event: Any) -> Any:
    tag = event.tag or ""
    if tag.startswith(_PYTHON) and not event.value:
        return tag.removeprefix(_PYTHON).partition(":")[2] or None  # a class or function
    if tag.endswith(":binary"):
        return None
    if tag.endswith("str") or (event.style and not tag):
        return event.value
    return _WORDS[event.value] if event.value in _WORDS else read_scalar(event.value)
