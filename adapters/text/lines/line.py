"""A line in which each number is one character, so that it can be rewritten freely."""

from __future__ import annotations

import re
from functools import cache

from tlsync.adapters.text.layout import Metric, Role, Term, Value
from tlsync.adapters.text.lines.memory import Numbers

# Two planes of private characters: one for values, one for the numbers inside names.
_VALUES, _IN_NAMES = 0xF0000, 0x100000
MAX_NUMBERS = 0xFFFE
_PRIVATE = re.compile("[\U000f0000-\U0010ffff]")
_NO_FRACTION = re.compile(r"[-+]?\d+(?:\.0)?|[\d.]+[eE]\+\d+")
_PUNCTUATION = str.maketrans("：，；（）【】│┃║｜–—─═", ":,;()[]||||----", "\"'`")


@cache
def pattern(source: str) -> re.Pattern[str]:
    """A regex in which `#` is a number, `§` a number inside a name, and `№` the sign # itself."""
    # A set may hold them too, so they stand for their ranges there.
    ranges = {"#": "\U000f0000-\U000ffffd", "§": "\U00100000-\U0010fffd"}

    def expand(match: re.Match[str]) -> str:
        piece = match[0]
        if piece in ranges:
            return f"[{ranges[piece]}]"
        return piece.translate(str.maketrans({**ranges, "№": "#"}))

    return re.compile(re.sub(r"\\.|\[(?:\\.|[^\]])+\]|[#§№]", expand, source), re.IGNORECASE)


NUMBER = pattern("#")
_NAME_NUMBER = pattern("§")
# No name is this long, and a search from each of its letters would take quadratic time.
_BLOB = pattern(r"(?<![\w#@/.+^-])[\w#@/.+^-]{250,}")


class Line:
    """A line being read: `text` is what is left of it, and `values` what has been found."""

    def __init__(self, shape: str, numbers: Numbers) -> None:
        gaps = _PRIVATE.sub("", shape).translate(_PUNCTUATION).split("\0")
        marked = (gap + chr(_VALUES + slot) for slot, gap in enumerate(gaps[:-1]))
        self.text = _BLOB.sub("~", "".join(marked) + gaps[-1]).strip()
        self.numbers = numbers
        self.values: dict[Role | Metric, Value] = {}
        self.name_slots: set[int] = set()
        # `1,024` is two numbers, of which the first stands for both.
        self._joined: dict[str, Value] = {}

    def spelled(self, number: str) -> str:
        return self.numbers.ask(str, ord(number) & 0xFFFF)

    def is_whole(self, number: str) -> bool:
        return self.numbers.ask(str.isdigit, ord(number) & 0xFFFF)

    def has_fraction(self, number: str) -> bool:
        """`1e+06` and `40.0` have none."""
        return self.numbers.ask(_has_fraction, ord(number) & 0xFFFF)

    def width(self, number: str) -> int:
        """How many characters stand before its decimal point."""
        return self.numbers.ask(_width, ord(number) & 0xFFFF)

    def value(self, number: str, weight: float = 1.0) -> Value:
        terms = self._joined.get(number, (Term(ord(number) & 0xFFFF),))
        return tuple(Term(term.slot, term.weight * weight) for term in terms)

    def join(self, numbers: list[str], base: float) -> str:
        """Make one number of several, which are its digits in `base`."""
        self._joined[numbers[0]] = tuple(
            term
            for place, number in enumerate(reversed(numbers))
            for term in self.value(number, base**place)
        )
        return numbers[0]

    def take(self, regex: re.Pattern[str], instead: str = " | ") -> re.Match[str] | None:
        """Find `regex` and cut it out."""
        if match := regex.search(self.text):
            self.text = self.text[: match.start()] + instead + self.text[match.end() :]
        return match

    def plain(self, text: str) -> str:
        """`text` with the numbers of its names spelled out."""
        return _NAME_NUMBER.sub(lambda match: self.spelled(match[0]), text)

    def name(self, text: str) -> str:
        """Like `plain`, for text on which the line's meaning depends."""
        self.name_slots.update(ord(number) & 0xFFFF for number in _NAME_NUMBER.findall(text))
        return self.plain(text)


def _has_fraction(spelled: str) -> bool:
    return not _NO_FRACTION.fullmatch(spelled)


def _width(spelled: str) -> int:
    return len(spelled.partition(".")[0])


def as_name(text: str) -> str:
    """`text` with its numbers marked as part of a name."""
    return NUMBER.sub(lambda match: chr(ord(match[0]) - _VALUES + _IN_NAMES), text)
