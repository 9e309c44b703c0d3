"""Layouts kept from one file to the next, since the logs of an archive have the same shapes.

A layout also depends on its line's numbers, as on whether one is whole. So it serves only a line
that gives the same answers, and no file's result depends on the files before it.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TypeVar

from tlsync.adapters.text.layout import Heading, Layout

MAX_SHAPE = 2000
LAYOUTS_A_SHAPE = 8

T = TypeVar("T")
Answers = dict[tuple[Callable[[str], object], int], object]


@dataclass
class Numbers:
    """A line's numbers as printed, and what has been asked about them."""

    spelled: list[str]
    answers: Answers = field(default_factory=dict)

    def ask(self, question: Callable[[str], T], slot: int) -> T:
        answer = self.answers[question, slot] = question(self.spelled[slot])
        return answer


def remembered(
    read: Callable[[str, Numbers, Heading], Layout | None],
) -> Callable[[str, list[str], Heading], Layout | None]:
    @lru_cache(maxsize=4096)
    def layouts_of(shape: str, heading: Heading) -> deque[tuple[Answers, Layout | None]]:
        return deque(maxlen=LAYOUTS_A_SHAPE)

    def recall(shape: str, spelled: list[str], heading: Heading) -> Layout | None:
        known = layouts_of(shape, heading) if len(shape) <= MAX_SHAPE else deque()
        for answers, layout in tuple(known):
            if all(ask(spelled[slot]) == answer for (ask, slot), answer in answers.items()):
                return layout
        numbers = Numbers(spelled)
        layout = read(shape, numbers, heading)
        known.appendleft((numbers.answers, layout))
        return layout

    return recall
