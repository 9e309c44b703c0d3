"""Telling a dump of arguments from the other lines of a log, and finding where it ends."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from tlsync.adapters.params.blocks import PAIR, read_block
from tlsync.adapters.params.literals import Tree, open_brackets, read_items
from tlsync.model import Param
from tlsync.params import flatten

MAX_PREFIX = 200
# A printed TrainingArguments has about a hundred fields; the source line that makes one has few.
_MORE_THAN_TYPED = 50

_TITLE = (
    r"(?i:(?<![a-z])(?:arg(?:ument)?s|config(?:uration)?s?|cfg|(?:hyper|h)?param(?:eter)?s"
    r"|opt(?:ion)?s|opt|settings))"
)
_HEADING = re.compile(rf"(?<!\d ){_TITLE}(?: (?:used|are|is))?[\s:=*#~>\]─━═-]*+$")
_TITLED = re.compile(rf"{_TITLE} ?[:=] *+$")
_OPENING = re.compile(
    r"(?<![\w.])(?P<name>[\w.]++)\((?=\w++=|\s*+$)"
    r"|\{(?=\s*+(?:['\"]|$))"
    r"|(?<=: )(?P<bare>)(?=\w++=[^\s,]*+, \w++=)"
)
# Names that settings have and measurements do not.
_SETTING = re.compile(
    r"(?i)(?<![a-z])(?:batch[_ ]?size|seed|epochs|weight[_ ]decay|optim(?:izer)?|dropout|workers"
    r"|warmup|lora_alpha|(?:max|total)_(?:iters?|steps)|(?:output|out|save|data)_dir)(?![a-z])"
)
_DIGITS = re.compile(r"\d+")


class Dump(NamedTuple):
    tree: Tree
    # The line after it.
    end: int
    # A script's own arguments outrank the configs that its libraries print.
    is_arguments: bool = False


def read_dumps(text: str, cued: list[int]) -> dict[str, Param]:
    """The params of the dumps that touch the lines numbered in `cued`. A later dump wins."""
    lines = text.split("\n")
    arguments: Tree = {}
    others: Tree = {}
    done = 0
    for at in cued:
        if at >= done:
            dump = _bracketed(lines, at) or _headed(lines, at) or _unheaded(lines, at, done)
            if dump:
                (arguments if dump.is_arguments else others).update(dump.tree)
                done = dump.end
    return flatten(arguments | {key: others[key] for key in others if key not in arguments})


def _bracketed(lines: list[str], at: int) -> Dump | None:
    """`Name(key=value, ...)`, `{'key': value, ...}` or `title: key=value, ...`."""
    line = lines[at]
    opening = _OPENING.search(line)
    if opening is None:
        return None
    parts, unclosed = [line[opening.end() :]], 1
    if opening["bare"] is not None:
        parts[0] += ")"
    for more in _unprefixed(lines, at + 1, _prefix(lines, at, opening.start())):
        unclosed += open_brackets(parts[-1])
        # A dump that was cut short never closes.
        goes_on = parts[-1].rstrip()[-1:] in ",([{" or more[:1] in " \t)]}"
        if unclosed <= 0 or not goes_on:
            break
        parts.append(more)
    tree = read_items("\n".join(parts))
    name, before = opening["name"] or "", line[: opening.start()][-MAX_PREFIX:]
    is_arguments = name.endswith(("Arguments", "Namespace")) or "logging_steps" in tree
    is_source = before.rstrip().endswith("=") and name not in ("", "Namespace")
    is_table_row = before.endswith(".. ")
    if is_table_row or (is_source and len(tree) < _MORE_THAN_TYPED):
        tree = {}
    # Any function's arguments can be printed so, but a training's have numbers among them.
    has_numbers = any(type(value) in (int, float) for value in flatten(tree).values())
    is_titled = opening["bare"] is None and has_numbers and _TITLED.search(before)
    if not (is_arguments or is_titled or _are_settings(tree)):
        tree = {}
    return Dump(tree, at + len(parts), is_arguments)


def _headed(lines: list[str], at: int) -> Dump | None:
    """Pairs under a line such as `Config:` or `---- arguments ----`."""
    heading = _HEADING.search(lines[at], max(len(lines[at]) - MAX_PREFIX, 0))
    if heading is None or "end of" in lines[at].lower():
        return None
    tree, used = read_block(_unprefixed(lines, at + 1, _prefix(lines, at, heading.start())))
    return Dump(tree if len(tree) > 1 else {}, at + 1 + used) if used else None


def _unheaded(lines: list[str], at: int, earliest: int) -> Dump | None:
    """Pairs with no heading, which their names must give away."""
    setting = _SETTING.search(lines[at], 0, MAX_PREFIX)
    if setting is None:
        return None
    prefix = _prefix(lines, at, setting.start()).rstrip(" -")
    start = at + 1
    while start > earliest and PAIR.match(_without(prefix, lines[start - 1])):
        start -= 1
    # Other pairs, with another sign or margin, may lie directly above.
    while start <= at:
        tree, used = read_block(_unprefixed(lines, start, prefix))
        start += max(used, 1)
        if start > at:
            return Dump(tree if _are_settings(tree) else {}, start)
    return None


def _are_settings(tree: Tree) -> bool:
    keys = flatten(tree)
    return len(keys) >= 4 and len(set(_SETTING.findall(" ".join(keys)))) >= 2


def _prefix(lines: list[str], at: int, limit: int) -> str:
    """What a logger put before this line and the next, with each number as `0`."""
    own = _DIGITS.sub("0", lines[at][: min(limit, MAX_PREFIX)])
    below = _DIGITS.sub("0", "".join(lines[at + 1 : at + 2])[:MAX_PREFIX])
    shared = "".join(
        char for char, _ in takewhile(lambda two: two[0] == two[1], zip(own, below, strict=False))
    )
    shared = shared[: max(map(shared.rfind, " \t]:|")) + 1]
    return shared if shared.strip() else ""


def _unprefixed(lines: list[str], start: int, prefix: str) -> Iterator[str]:
    return (_without(prefix, lines[at]) for at in range(start, len(lines)))


def _without(prefix: str, line: str) -> str:
    if not prefix or not _DIGITS.sub("0", line[: 2 * MAX_PREFIX]).startswith(prefix):
        return line
    # The prefix ends where the text after its last number does.
    numbers = prefix.count("0")
    rest = _DIGITS.split(line, numbers)[-1] if numbers else line
    return rest[len(prefix.rpartition("0")[2]) :]
