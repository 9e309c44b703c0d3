"""A line's values, each with the label that stands before it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tlsync.adapters.text.layout import Counter
from tlsync.adapters.text.lines.line import pattern
from tlsync.adapters.text.vocabulary import is_metric, words
from tlsync.names import SPLITS, split_of

MAX_LABEL = 120
MAX_CONTEXT = 300

_VALUE = pattern(r"(#)(?:(?-i:([kKM]))\b)?(?: {0,2}\]?(?:/|of |out of ) *\[?(#)[kM]?)?")
_UNIT = re.compile(
    r"^(?:(?!step |epoch |iter )[^\W\d]{0,7}(?:/\w+)?\b(?![:=_])| ?%"
    r"| (?:[mun]?s|secs?|seconds|min|minutes|[kmg]i?b|db|bpc|batches|\w+/s(?:ec)?)\b(?! ?[:=_]))",
    re.IGNORECASE,
)
_JOINT = re.compile(r"(?:[\s:=#>\[(~$→≈-]|\.{2,}| (?:is|was)\b)*$")
_DELIMITER = re.compile(
    r"[,;|\t{}~<>!]|\s{2,}|(?:^|\s)[-*/=]+\s|[:=]|\.\s|\*\*"
    # Arrows, ticks and emoji
    r"|[^\x00-\u2000\w\U00100000-\U0010ffff]"
)
_PROSE = re.compile(
    r"\b(?:at|of|to|from|in|with|for|after|and|on|by|took|than|the|a|has|have|are|got|found|using|"
    r"every|about|over|until)$"
)
_ARTICLE = re.compile(r"^(?:(?:the|and|with|current) )+", re.IGNORECASE)
_NAME = rf"(?:(?:{'|'.join(SPLITS)}|trainer|time|misc|current|cur|curr|n|tr) )?"
_COUNTERS = {
    None: "epoch|ep|e|epochs|epoche|epoca|época|[eé]poque|эпоха|에폭|에포크|エポック",
    Counter.GLOBAL: r"(?:global|total|tot|num|env|total env) ?(?:time)?"
    "(?:steps?|updates|iters?|interacts|frames)|timesteps?",
    Counter.STEP: "steps?|updates?",
    Counter.ITERATION: "n?iters?|iterations?|itrs?|it|round|gen|generation|game|cycle",
    Counter.BATCH: "(?:mini ?)?batch(?:es)?",
    Counter.SAMPLE: "samples seen",
    Counter.EPISODE: "episodes?",
}
_COUNTER_LABELS = {
    counter: re.compile(rf"{_NAME}(?:{names})(?: (?:no|num|number|idx|id|i|index))?")
    for counter, names in _COUNTERS.items()
}
_NO_COUNTER_AFTER = re.compile(
    r"\b(?:per|max|min|num|number of|total|warmup|every|each|time|last)$"
)


class Label(NamedTuple):
    """What stands between a value and the one before it."""

    text: str
    # Whatever comes before `text`.
    context: str
    # It ends in a colon or an equals sign.
    explicit: bool
    is_epoch: bool = False
    counter: Counter = Counter.NONE
    # The value opens a square bracket.
    is_bracketed: bool = False

    @property
    def is_prose(self) -> bool:
        plain = words(self.text)
        # `accuracy on the test set` is a name even without a colon.
        may_be_long = self.explicit or (is_metric(plain.partition(" ")[0]) and split_of(plain))
        return bool(_PROSE.search(plain)) or len(self.text.split()) > (9 if may_be_long else 4)


class Pair(NamedTuple):
    label: Label
    number: str
    # The 500 of `20/500`.
    total: str | None = None
    # 1000 for `20k`.
    scale: float = 1.0
    # The next letters, which may be a unit.
    after: str = ""


def pairs_in(text: str) -> Iterator[Pair]:
    end = 0
    for match in _VALUE.finditer(text):
        gap = text[end : match.start()]
        label = label_in((_UNIT.sub("", gap) if end else gap)[-MAX_CONTEXT:])
        end = match.end()
        scale = {None: 1, "M": 1e6}.get(match[2], 1e3)
        yield Pair(label, match[1], match[3], scale, text[end : end + 3].lstrip())


@lru_cache(maxsize=4096)
def label_in(gap: str) -> Label:
    body = gap[: len(gap) - _joint_length(gap)]
    explicit = any(sign in gap[len(body) :] for sign in ":=")
    start = max((match.end() for match in _DELIMITER.finditer(body)), default=0)
    start += _after_open_brackets(body[start:])
    text, context = body[start:].strip(" -*/.+_#"), body[:start]
    text = _ARTICLE.sub("", text)
    if text.endswith(" of") and is_metric(text):
        text = text.removesuffix(" of")

    # A counter ends its label: `loss after epoch 3`.
    parts = text.split()
    for cut in range(max(0, len(parts) - 3), len(parts)):
        before, name = " ".join(parts[:cut]), " ".join(parts[cut:])
        # `train loss epoch: 0.3` is a metric, and so is `time per step`.
        if _NO_COUNTER_AFTER.search(words(before)) or (explicit and _is_measured(before)):
            break
        for counter, regex in _COUNTER_LABELS.items():
            if regex.fullmatch(words(name)):
                around = f"{context} {before}"
                return Label(name, around, explicit, counter is None, counter or Counter.NONE)
    text = text if len(text) <= MAX_LABEL else ""
    return Label(text, context, explicit, is_bracketed=gap.rstrip().endswith("["))


def _joint_length(gap: str) -> int:
    return len(match[0]) if (match := _JOINT.search(gap)) else 0


def _is_measured(text: str) -> bool:
    return is_metric(text) and not _PROSE.search(words(text))


def _after_open_brackets(text: str) -> int:
    """Where the label starts: `lr(1e-4)` is one, but not all of `[train] loss` or `(loss`."""
    start, opened = 0, []
    for at, char in enumerate(text):
        if char in "([":
            opened.append(at)
        elif char in ")]" and (not opened or not text[start : opened.pop()].strip()):
            start = at + 1
    return max(start, opened[-1] + 1 if opened else 0)
