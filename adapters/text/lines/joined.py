"""Records with no line break between them, from a paste or from `print(end="")`."""

import re
from collections.abc import Iterable

from tlsync.adapters.text.lines.line import pattern

# Two records, each with a counter and a value
MIN_NUMBERS = 4
# Each costs a pass over the text.
MAX_OPENINGS = 16

# A line's start, up to the word behind its counter. Not a bar's, since its drawing varies.
_OPENING = (
    r"(?:.{0,120}?(?:epoch|step|iter|batch|episode)|\W{0,3}\x00[^\x00]{1,20}loss)"
    r"[a-z]{0,5}\W{1,4}?\x00[^a-z%]{1,40}[a-z]+"
)
# Such a word goes with the record behind it.
_WHOSE = rb"(?i:(?:best|train|e?val|test|dev)[a-z]{0,7}[ _:]{1,2})?"
_NUMBER = r"(?<![\d.])[\d.]{1,30}"


def first_record(shape: str) -> tuple[str, str]:
    """The shape up to where its opening comes again, and that opening. Or all of it, and none."""
    shape = shape.lstrip()
    if shape.count("\0") >= MIN_NUMBERS and (opening := pattern(_OPENING).match(shape)):
        first, again, _ = shape[opening.end() :].partition(opening[0])
        return opening[0] + first, again
    return shape, ""


def with_line_breaks(text: bytes, openings: Iterable[str]) -> bytes:
    """`text` with a break before each of `openings`, in the lines that start with it."""
    for opening in sorted(openings)[:MAX_OPENINGS]:
        start = _as_printed(opening)
        lines = re.split(rb"((?<![^\r\n])[ \t]*%s[^\r\n]*)" % start, text)
        lines[1::2] = (re.sub(_WHOSE + start, rb"\n\g<0>", line).lstrip() for line in lines[1::2])
        text = b"".join(lines)
    return text


def _as_printed(opening: str) -> bytes:
    """A shape has neither its numbers nor all of its padding."""
    pieces = (
        _NUMBER if piece == "\0" else piece if piece.isalpha() else f"{re.escape(piece[0])}{{1,99}}"
        for piece in (match[0] for match in re.finditer(r"\0|([ -@])\1*|.", opening))
    )
    return "".join(pieces).encode()
