"""Which of a line's labelled values are counters, and which are metrics of what split."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from tlsync.adapters.text import vocabulary
from tlsync.adapters.text.layout import Counter, Metric, Role
from tlsync.adapters.text.lines.line import Line
from tlsync.adapters.text.lines.pairs import Pair
from tlsync.adapters.text.vocabulary import CHATTER, is_metric, words
from tlsync.names import SPLITS, split_of, unused

MAX_TAG_WORDS = 3
UNIX_TIME_DIGITS = 10
# A line with more is a dump, and numbering its names would take quadratic time.
MAX_REPEATED_NAMES = 1000

_SPLIT_VERBS = {"validating": "eval", "evaluating": "eval", "validate": "eval", "evaluate": "eval"}
_STATISTICS = {"avg", "average", "mean", "std", "min", "max", "median", "ema", "smoothed"}
_FILLER = {
    *SPLITS,
    *_SPLIT_VERBS,
    "set",
    "results",
    "result",
    "metrics",
    "at",
    "on",
    "of",
    "the",
}
_NO_NAME = {*_FILLER, "i", "idx", ""}
_UNITS = re.compile(r"(?P<time>(?:m?s|sec?|min|m|h)\b)|(?P<percent>%)")
_TRAILING_PROSE = re.compile(
    r"\s+(?:at|after|for|in|of|on)(?: the)?(?: end of)?\s*$", re.IGNORECASE
)


def split_in(text: str) -> str | None:
    """The last split that `text` names."""
    named = (SPLITS.get(word) or _SPLIT_VERBS.get(word) for word in reversed(words(text).split()))
    return next(filter(None, named), None)


@dataclass
class Meaning:
    """Takes a line's pairs from left to right."""

    line: Line
    aliases: Mapping[str, str]
    epoch: Pair | None = None
    count: Pair | None = None
    counter: Counter = Counter.NONE
    metrics: dict[Metric, Pair] = field(default_factory=dict)
    # The words before the first metric that are in no label.
    said: str = ""
    _unnamed: list[Pair] = field(default_factory=list)
    # The split that the line's words name, and the one that an earlier metric's name passes on.
    _split: str | None = None
    _carried: str | None = None
    # A metric's name that a later value may refer to: `loss at step 5: 0.3`, `loss: train 0.3`.
    _subject: str = ""
    _shares_a_name: bool = False
    _repeats: int = 0
    # The counter has come again, so a name that does too is of another record.
    _runs_on: bool = False

    def read(self, pairs: Iterable[Pair]) -> None:
        looks_back = False
        for pair in pairs:
            label = pair.label
            context, text = self.line.plain(label.context), self.line.plain(label.text)
            self.said += "" if self.metrics else f" {context}"
            placed = self.epoch or self.count or self.metrics
            if CHATTER.search(words(context if placed else f"{context} {text}")):
                self.said += f" {text}"
                break
            if split := split_in(context):
                self._split, self._carried = split, None
            if is_metric(context):
                subject = _TRAILING_PROSE.sub("", self.line.name(label.context))
                self._subject = subject.strip(" :=|,;-[]()")
            if label.is_epoch or label.counter:
                # `acc 0.8, best 0.9 at epoch 3` is not of epoch 3.
                if not looks_back:
                    self._counter(pair)
            elif self._is_unnamed_counter(pair, text):
                self._unnamed.append(pair)
                self.said += f" {text}"
                self._split = split_in(text) or self._split
            elif words(text) == "fold":
                self.said += " fold"
            elif not CHATTER.search(words(text)):
                self._metric(pair)
                if pair.total and is_metric(text) and self.line.has_fraction(pair.total):
                    # `loss: 0.3/0.4` does not say what its second value is.
                    self._metric(Pair(label._replace(context=""), pair.total))
            if not (label.is_epoch or label.counter or self.metrics):
                self._subject = ""
            looks_back = bool(self.metrics and CHATTER.search(words(text)))
        self._name_the_unnamed()

    @property
    def has_named_counter(self) -> bool:
        return self.epoch is not None or self.counter > Counter.UNNAMED

    @property
    def split(self) -> str | None:
        """The held-out split that all of the line's known metrics share."""
        splits = {metric.split for metric in self.metrics if is_metric(metric.name)}
        if not splits:
            splits = {self._split or split_of(next(iter(self.metrics)).name)}
        return splits.pop() if len(splits) == 1 and splits != {"train"} else None

    def _counter(self, pair: Pair) -> None:
        self._split = split_in(pair.label.text) or self._split
        counter = pair.label.counter
        if not (self.epoch or self.count):
            # `run 2, epoch 7`: a whole number before the counter says whose record it is.
            self.metrics = {
                metric: own
                for metric, own in self.metrics.items()
                if is_metric(metric.name) or not self.line.is_whole(own.number)
            }
        self._runs_on |= any(
            own and own.label.text == pair.label.text for own in (self.epoch, self.count)
        )
        if pair.label.is_epoch:
            self.epoch = self.epoch or pair
        elif self._is_a_measure(pair):
            self._metric(pair)
        elif counter > self.counter and not self._describes_an_episode(counter):
            if self.count and pair.total and not self.epoch:
                # `iteration 3, step 18/82`: the outer counter is the epoch.
                self.epoch = self.count
            self.count, self.counter = pair, counter

    def _is_a_measure(self, pair: Pair) -> bool:
        """`step: 0.31` is a duration, but a bar shows its global step as `12.00`."""
        is_the_step = pair.label.counter is Counter.GLOBAL and not self.count
        return pair.scale == 1 and not is_the_step and self.line.has_fraction(pair.number)

    def _describes_an_episode(self, counter: Counter) -> bool:
        """`Episode 7, steps 200` gives the episode's length."""
        return self.counter is Counter.EPISODE and counter is not Counter.GLOBAL

    def _is_unnamed_counter(self, pair: Pair, text: str) -> bool:
        # `Test (EMA): [5/9]`
        is_a_pass = (
            pair.total and pair.label.is_bracketed and split_in(text) and not is_metric(text)
        )
        if not self.line.is_whole(pair.number) or not (words(text) in _NO_NAME or is_a_pass):
            return False
        if _UNITS.match(pair.after) or self.line.width(pair.number) >= UNIX_TIME_DIGITS:
            return False
        if self.metrics:
            # `loss: 0.4 [64/900]` is counted, but `accuracy: 80% (40/50)` is not.
            return not (text or self._unnamed) and bool(pair.total) and pair.label.is_bracketed
        return not (self._subject and pair.label.explicit)

    def _name_the_unnamed(self) -> None:
        """`[3/10][40/500]` is the epoch and the batch, and so is `Epoch 3 [40/500]`."""
        unnamed = self._unnamed[:3]
        if self.epoch is None and unnamed and self._is_epoch(unnamed[0], others=len(unnamed) > 1):
            self.epoch = unnamed.pop(0)
        if self.count is None and unnamed:
            self.count = unnamed[0]
            self.counter = Counter.BATCH if self.epoch else Counter.UNNAMED

    def _is_epoch(self, first: Pair, *, others: bool) -> bool:
        if self.count:
            # A line's numbers sort in the order in which they stand.
            return bool(first.total) and first.number < self.count.number
        return others and bool(first.total or first.label.text or first.label.is_bracketed)

    def _metric(self, pair: Pair) -> None:
        label = pair.label
        text = self.line.plain(label.text)
        alias = self.aliases.get(text)
        is_bare = words(text) in _STATISTICS or words(text) in SPLITS
        is_bare |= bool(label.counter) and not self.metrics
        refers_back = is_bare and not alias
        if not text and (self.metrics or not self.line.has_fraction(pair.number)):
            return
        if vocabulary.is_elapsed(text):
            if not pair.after.startswith(("m", "h")):
                self.line.values[Role.ELAPSED] = self.line.value(pair.number)
            return
        subject = self._subject if refers_back or not text else ""
        # `Loss: 0.3, Train: 91%` names another metric. `loss train: 0.3, val: 0.4` does not.
        if self.metrics and split_of(text) and not split_of(subject) and not self._shares_a_name:
            subject = ""
        if subject and split_of(text):
            subject = " ".join(w for w in re.split(r"[\s_]", subject) if w.lower() not in SPLITS)
        name = f"{subject} {text}".strip()
        # Of `train 2.5s` and `val: 91%`, only the unit says what they are.
        if words(name) in SPLITS and (unit := _UNITS.match(pair.after)):
            name += f" {unit.lastgroup}"
        if not any(map(str.isalpha, name)) or label.is_prose or vocabulary.is_junk(name):
            return
        self.line.name(label.text)
        self._shares_a_name = bool(subject)
        if not refers_back:
            self._subject = text

        own = split_of(alias or name) or split_of(words(name))
        carried = self._carried if self._follows_the_split(name) else None
        split = own or vocabulary.natural_split(name) or carried or self._split
        metric = Metric(name, split, "", alias)
        if metric in self.metrics:
            self._repeats += 1
            if self._runs_on or self._repeats > MAX_REPEATED_NAMES:
                return
            group = words(self.line.name(label.context)).split()[-1:]
            name = unused(" ".join([*group, name]), {m.label for m in self.metrics})
            metric = metric._replace(label=name)
        self.metrics[metric] = pair
        # `val loss 0.3, acc 0.9` is all validation. With `val_loss`, only after a `train_loss`.
        if own and (name.split()[0].lower() in SPLITS or own == "train" or self._carried):
            self._carried = own

    def _follows_the_split(self, name: str) -> bool:
        """After `train loss 0.3, val loss 0.4`, an unknown name may be about neither."""
        if "/" in name or not self.metrics:
            return False
        is_the_only_one = next(iter(self.metrics)).split == self._carried
        is_again = Metric(name) in self.metrics
        return is_metric(name) or (self._carried != "train" and (is_the_only_one or is_again))

    def tag(self) -> str:
        said = [word for word in words(self.said).split() if word not in _FILLER]
        return " ".join(word for word in said[-MAX_TAG_WORDS:] if not is_metric(word))
