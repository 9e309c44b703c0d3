"""The contract between the core and a reader."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Protocol, cast

if TYPE_CHECKING:
    from tlsync.files.file import File
    from tlsync.fragment import Fragment


@dataclass(frozen=True)
class Hints:
    """What the user says when detection needs help."""

    pattern: str | None = None
    log_every: int | None = None
    steps_per_epoch: int | None = None


class Reader(Protocol):
    """A module with these two functions. It is imported for any file, so it imports little."""

    def sniff(self, file: File) -> bool:
        """Whether the file may be of this format, judged from `file.head` or `file.sample`."""

    def read(self, file: File, hints: Hints) -> Iterable[Fragment]:
        """The file's trainings, in order. Nothing means that the next reader is asked.

        Raises `NotALog` or `ReadError` to end the search with a reason. Fragments yielded before
        a `ReadError` are kept.
        """


@dataclass(frozen=True)
class Format:
    """A line of the registry."""

    name: str
    module: str
    description: str

    @property
    def reader(self) -> Reader:
        return cast(Reader, _imported(self.module))


_imported = cache(import_module)
