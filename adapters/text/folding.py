"""Lines that never repeat a shape, rewritten into lines that do.

Twenty metrics that come and go at random make a million shapes, and so does free text after the
last value. Written as one line a metric, each behind the same counter, they make twenty.
"""

import io
import re

# Reading one shape costs about as much as folding a hundred lines.
MANY_SHAPES = 300
LINES_PER_NEW_SHAPE = 6

_NUMBER = rb"[-+]?(?:\d[\d.]*+(?:[eE][-+]\d+)?|nan|inf)"
_LABEL = rb"[ ,|;\t-]++[A-Za-z][\w@/.-]*+(?:[=:] ?| )"
_FIELD = re.compile(_LABEL + _NUMBER)
_VALUE = re.compile(rb"(?<=[=: ])" + _NUMBER)
_RECORD = re.compile(
    rb"^((?>(?:.{0,80}?(?i:epoch|step|iter)[a-z]{0,5}[ =:]{1,12}\d+(?:/\d+)?\]?:?){1,3}))"
    rb"((?>(?:" + _LABEL + _NUMBER + rb")+))(?:[ ,|;\t][^\d\n]*)?$",
    re.MULTILINE,
)


def folded(block: bytes) -> bytes:
    """`block` itself, unless its records keep bringing new shapes."""
    return _RECORD.sub(_one_line_a_metric, block) if _is_varied(block) else block


def _is_varied(block: bytes) -> bool:
    lines = io.BytesIO(block)
    # An argument dump comes first, if there is one.
    lines.seek(len(block) // 2)
    shapes: set[bytes] = set()
    for seen, line in enumerate(lines):
        if record := _RECORD.match(line):
            shapes.add(_VALUE.sub(b"", line[record.end(1) :]))
        if len(shapes) >= MANY_SHAPES or seen > LINES_PER_NEW_SHAPE * (len(shapes) + 2):
            break
    return len(shapes) >= MANY_SHAPES


def _one_line_a_metric(record: re.Match[bytes]) -> bytes:
    head, fields = record.groups()
    return head + (b"\n" + head).join(_FIELD.findall(fields))
