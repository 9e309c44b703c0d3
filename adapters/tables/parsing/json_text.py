"""JSON as training scripts write it: with NaN, one object after another, or cut off."""

import json
import re
from typing import Any

import msgspec

from tlsync.adapters.tables.parsing.json_records import Record, too_deep

_DECODER = msgspec.json.Decoder()
# msgspec refuses NaN, and cannot stop at the end of a value.
_LENIENT = json.JSONDecoder(strict=False)
_BETWEEN_VALUES = re.compile(r"[\s,\x00]*")
_STRING_OR_BRACKET = re.compile(r'"(?>(?:[^"\\]++|\\.)*)"?|[\[\]{}]', re.DOTALL)
_CONSOLE_LINES = re.compile(r"(?!\{|[\]}]).*\n\s*\S")
_CLOSER = {"[": "]", "{": "}"}


def records_in(block: bytes) -> tuple[list[Record], int]:
    """The objects on a block's lines, and the number of lines that begin one but are broken."""
    try:
        values, broken = _DECODER.decode_lines(block), 0
    except (ValueError, RecursionError):
        values, broken = _line_by_line(block)
    return [value for value in values if type(value) is dict], broken


def _line_by_line(block: bytes) -> tuple[list[Any], int]:
    values = []
    broken = 0
    for line in block.splitlines():
        try:
            values.append(_DECODER.decode(line))
        except (ValueError, RecursionError):
            found, rest = _whole_values(line.decode(errors="replace"))
            values += found
            broken += rest.startswith("{")
    return values, broken


def document_in(content: bytes) -> tuple[Any, bool]:
    """The value, and whether it was whole. Several values in a row are returned as a list.

    None if it is only the opening of a console log.
    """
    try:
        return _DECODER.decode(content), True
    except (ValueError, RecursionError):
        text = content.decode(errors="replace")
    if re.match(r"[\s\[{]*'", text):  # str(history.history)
        text = re.sub(r"np\.float\d+\(([^()]*)\)", r"\1", text.replace("'", '"'))
        text = re.sub(r"(?<=[ \[-])(nan|inf)(?=[,\]}])", _json_spelling, text)
    values, rest = _whole_values(text)
    if values and _CONSOLE_LINES.match(rest):
        return None, False
    if not values:
        values, _ = _whole_values(_closed(rest))
    return values[0] if len(values) == 1 else values or None, not rest


def _json_spelling(found: re.Match[str]) -> str:
    return "NaN" if found[0] == "nan" else "Infinity"


def _whole_values(text: str) -> tuple[list[Any], str]:
    """The values at the start of the text, and the rest of it."""
    values: list[Any] = []
    at = 0
    while (gap := _BETWEEN_VALUES.match(text, at)) and (at := gap.end()) < len(text):
        try:
            value, at = _LENIENT.raw_decode(text, at)
        except ValueError:
            break
        except RecursionError:
            raise too_deep() from None
        values.append(value)
    return values, text[at:]


def _closed(text: str) -> str:
    """A cut document up to its last whole list item or member, with its brackets closed."""
    # Each open bracket, and where the last whole value inside it ends.
    opened: list[tuple[str, int]] = []
    last_token = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        mark = token[0][0]
        if mark in _CLOSER:
            opened.append((mark, token.end()))
        elif mark != '"' and len(opened) > 1:
            opened.pop()
            opened[-1] = (opened[-1][0], token.end())
        last_token = token.end()
    if not opened:
        return ""
    marks = "".join(mark for mark, _ in opened)
    # Half a record is worth nothing: it may lack its step.
    depth = marks.rfind("[{") + 1 or len(marks)
    end = opened[depth - 1][1]
    if depth == len(marks) and marks.endswith("["):
        end = max(end, text.rfind(",", last_token))
    return text[:end] + "".join(_CLOSER[mark] for mark in reversed(marks[:depth]))
