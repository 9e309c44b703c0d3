"""Values as Python or JSON prints them, read as text and never evaluated.

`ast.literal_eval` will not do: dumps are full of `<Color.RED: 1>`, bare paths and cut ends.
"""

import re

from tlsync.params import MAX_DEPTH

Tree = dict[str, object]

_STRING = r"""'(?>(?:[^'\\\n]++|\\.)*)'|"(?>(?:[^"\\\n]++|\\.)*)\""""
_KEY = r"""\s*+(?:([A-Za-z_][\w.-]*+)=|['"]([^'"\n]{1,250}+)['"]: ?|(\d++): )"""
# A quote inside a word is an apostrophe, and a comma ends an item only where a key follows.
_TOKEN = re.compile(rf"(?<![\w\\])(?:{_STRING})|[(\[{{]|[)\]}}]|,(?={_KEY})")
_ITEM = re.compile(_KEY)
_GROUP = re.compile(rf"(?:\{{|[\w.]++\(\{{?)(?={_KEY})")
_QUOTED = re.compile(rf"(?:<[\w.]+: |\w*Path\()?({_STRING})[>)]?")
_NUMBER = re.compile(
    r"[-+]?(?:(0|[1-9]\d{0,17})|(?:\d++\.\d*+|\.\d++|\d++(?=[eE]))(?:[eE][-+]?\d{1,3})?)"
)
# The Trainer prints `SchedulerType.LINEAR` for what its other files call `linear`.
_TRAINER_ENUM = re.compile(r"(?:[A-Za-z]+Strategy|SchedulerType|OptimizerNames)\.([A-Z_\d]+)")
# Not `none`, which names a choice, as in `report_to=none`.
_WORDS = {
    **dict.fromkeys(("None", "null", "", "{}")),
    **dict.fromkeys(("True", "true", "TRUE"), True),
    **dict.fromkeys(("False", "false", "FALSE"), False),
}


def read_items(text: str, start: int = 0, depth: int = 1) -> Tree:
    """The `key=value` or `'key': value` items from `start` to where their bracket closes.

    If it never does, the last item may be cut, and is left out.
    """
    items: Tree = {}
    level = 0
    for token in _TOKEN.finditer(text, start):
        mark = token[0]
        level += (mark in "([{") - (mark in ")]}")
        if level < 0 or (level == 0 and mark == ","):
            if key := _ITEM.match(text, start, token.start()):
                value = text[key.end() : token.start()].rstrip().removesuffix(",")
                items[key[key.lastindex or 0]] = read_value(value, depth)
            start = token.end()
        if level < 0:
            break
    return items


def read_scalar(text: str) -> object:
    """The number or flag that `text` spells, or else `text`."""
    if number := _NUMBER.fullmatch(text):
        return int(text) if number[1] else float(text)
    return _WORDS.get(text, text)


def read_value(text: str, depth: int = 0) -> object:
    """Like `read_scalar`, but strings lose their quotes, and `{...}` and `Name(...)` are dicts."""
    text = text.strip()
    if quoted := _QUOTED.fullmatch(text):
        return quoted[1][1:-1].replace("\\\\", "\\")
    if member := _TRAINER_ENUM.fullmatch(text):
        return member[1].lower()
    if depth < MAX_DEPTH and (group := _GROUP.match(text)):
        return read_items(text, group.end(), depth + 1)
    return read_scalar(" ".join(text.split()) if "\n" in text else text)


def open_brackets(text: str) -> int:
    """How many more brackets `text` opens than it closes."""
    return sum((token[0] in "([{") - (token[0] in ")]}") for token in _TOKEN.finditer(text))
