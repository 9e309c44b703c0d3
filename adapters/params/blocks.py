"""Settings written one a line: `key: value`, `key = value` or `key ...... value`."""

import re
from collections.abc import Iterable

from tlsync.adapters.params.literals import Tree, open_brackets, read_value

PAIR = re.compile(
    r"(?P<indent>[ \t]*+(?:[-*•] ++)?)"
    r"(?P<key>[A-Za-z_][\w./-]*+(?>(?: [A-Za-z(][\w()/-]*+){0,3}))"
    r"[ \t]*+(?P<sign>:(?![/\\])|=(?!=)|(?<= )\.{3,}+)(?P<value>.*)"
)
RULE = re.compile(r"[\s=*#~_+─━═-]*+")
_COMMENT = re.compile(r"\s#.*")


def read_block(lines: Iterable[str]) -> tuple[Tree, int]:
    """The settings at the start of `lines`, nested by indentation, and how many lines they take."""
    root: Tree = {}
    # The open groups, each with the indentation of the line that opened it.
    groups: list[tuple[int, Tree]] = [(-1, root)]
    sign, margin, used = "", 0, 0
    # The last pair, and the items listed under it.
    parent, key = root, ""
    items: list[object] = []
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        pair = PAIR.fullmatch(line)
        if pair is None:
            # YAML has items under a key, and a Python config has comments and empty lines.
            if line.lstrip().startswith("- ") and len(groups) > 1:
                items.append(read_value(line.lstrip()[2:]))
                parent[key], used = items, number
                continue
            if (sign == "=" and line.lstrip()[:1] in ("", "#")) or (
                not sign and RULE.fullmatch(line)
            ):
                continue
            break
        indent, value = len(pair["indent"]), _COMMENT.sub("", pair["value"])
        if not sign:
            sign, margin = pair["sign"][0], indent
        is_prose = " " in pair["key"] and (number > used + 1 and used > 0)
        # Keys aligned to the right start anywhere, but only another message starts at the edge.
        if pair["sign"][0] != sign or (margin and not indent) or is_prose:
            break
        parts, unclosed = [value], open_brackets(value) if sign == "=" else 0
        while unclosed > 0 and (more := next(numbered, None)):
            number = more[0]
            parts.append(_COMMENT.sub("", more[1]))
            unclosed += open_brackets(parts[-1])
        while indent <= groups[-1][0]:
            groups.pop()
        parent, key, items, used = groups[-1][1], pair["key"], [], number
        if value or sign != ":":
            parent[key] = read_value("\n".join(parts))
        else:
            group: Tree = {}
            parent[key] = group
            groups.append((indent, group))
    return root, used
