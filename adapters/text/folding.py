"""Lines that never repeat a shape, rewritten into lines that do.

Twenty metrics that come and go at random make a million shapes, and so does free text after the
last value. Written as one line a metric, each behind the same counter, they make twenty.
"""

import re

SAMPLE_LINES = 200
SAMPLE_BYTES = 1024**2

_NUMBER = rb"[-+]?(?:\d[\d.]*+(?:[eE][-+]\d+)?|nan|inf)"
_LABEL = rb"[ ,|;\t-]++[A-Za-z][\w@/.-]*+(?:[=:] ?| )"
_FIELD = re.compile(_LABEL + _NUMBER)
_VALUE = re.compile(rb"(?<=[=: ])" + _NUMBER)
_RECORD = re.compile(
    rb"^((?:.{0,80}?(?i:epoch|step|iter)[a-z]{0,5}[ =:]{1,12}\d+(?:/\d+)?\]?:?){1,3}+)"
    rb"((?:" + _LABEL + _NUMBER + rb")++)(?:[ ,|;\t][^\d\n]*)?$",
    re.MULTILINE,
)


def folded(block: bytes) -> bytes:
    """`block` itself, unless nearly every record in it has a shape of its own."""
    return _RECORD.sub(_one_line_a_metric, block) if _never_repeats(block) else block


def _never_repeats(block: bytes) -> bool:
    middle = len(block) // 2
    shapes: set[bytes] = set()
    repeats = 0
    for line in block[middle : middle + SAMPLE_BYTES].split(b"\n", 2 * SAMPLE_LINES)[1:-1]:
        if record := _RECORD.match(line):
            shape = _VALUE.sub(b"", line[record.end(1) :])
            repeats += shape in shapes
            shapes.add(shape)
        if repeats * 10 > SAMPLE_LINES or len(shapes) >= SAMPLE_LINES:
            break
    return len(shapes) >= SAMPLE_LINES


def _one_line_a_metric(record: re.Match[bytes]) -> bytes:
    head, fields = record.groups()
    return head + (b"\n" + head).join(_FIELD.findall(fields))
