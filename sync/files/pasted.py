"""What a web page or a terminal adds to a log that was copied from it."""

import re
from itertools import pairwise

# A frame is judged from this much of a block, so that a log without one costs nothing.
SAMPLE_BYTES = 16 * 1024
MIN_FRAMED_LINES = 3

_ANSI = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B])")
_BORDERED = re.compile(rb"^\| ?(.*?) ?\| \| ?$", re.MULTILINE)
_ROW = re.compile(rb"\n(\|.*)")
_RULE = re.compile(rb"[|:\- ]+")
# It starts with the newline, not with `^`, which makes the search many times faster.
_GUTTER = re.compile(
    rb"\n {0,8}(\d{1,9})(?: ?(?:[|:]|\xe2\x94\x82|\xe2\x86\x92)(?!\d\d:) ?|[\t ]|(?![^\n]))(.*)"
)
# A step column stands before numbers only. A gutter also numbers prose, blank lines, brackets and
# lines that carry their own counter.
_NO_ROW_OF_VALUES = re.compile(
    rb"(?!.*(?:\d|\b(?:nan|inf)\b))|\s*\{|.*\b(?:step|iter|iteration)\W{1,3}\d", re.IGNORECASE
)


def without_ansi(block: bytes) -> bytes:
    """`block` without colour and cursor codes."""
    return _ANSI.sub(b"", block) if b"\x1b" in block else block


def without_frame(block: bytes) -> bytes:
    """`block` without the `| ... | |` borders or the line numbers that most of its lines have."""
    if _has_borders(_sample(block)):
        block = _BORDERED.sub(rb"\1", block).replace(b"\\|", b"|")
    if _has_gutter(_sample(block)):
        block = _GUTTER.sub(rb"\n\2", b"\n" + block)[1:]
    return block


def _sample(block: bytes) -> bytes:
    """Its first whole lines, each after a newline."""
    return b"\n" + block[: max(0, block.rfind(b"\n", 0, SAMPLE_BYTES))]


def _is_most(count: int, sample: bytes) -> bool:
    return count >= MIN_FRAMED_LINES and count * 2 > len(re.findall(rb"\n[^\S\n]*\S", sample))


def _has_borders(sample: bytes) -> bool:
    # A real table's last column has a heading, so not all of its rows end in an empty cell.
    rows = _ROW.findall(sample)
    return _is_most(len(rows), sample) and all(
        line.rstrip().endswith(b"| |") or _RULE.fullmatch(line) for line in rows
    )


def _has_gutter(sample: bytes) -> bool:
    # Some pages list all the line numbers above the text, which is no gutter.
    numbered = _GUTTER.findall(sample)
    rests = [rest for _, rest in numbered]
    return (
        _is_most(sum(map(bool, rests)), sample)
        and all(int(after) == int(before) + 1 for (before, _), (after, _) in pairwise(numbered))
        and any(map(_NO_ROW_OF_VALUES.match, rests))
    )
