"""What zip and tar archives have in common."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tlsync.errors import NotALog
from tlsync.files.compression import Opener


@dataclass(frozen=True)
class Archive:
    """An archive as it was when listed. It is equal to itself after a trip to a worker."""

    uri: str
    size: int
    mtime: float
    open: Opener = field(compare=False, repr=False)


class Member(NamedTuple):
    name: str
    size: int
    mtime: float
    # None for a link or a special file.
    opener: Opener | None


@dataclass
class Contents:
    """An archive's members, in the order that is cheapest to read."""

    members: list[Member] = field(default_factory=list)
    # Why there are no more of them.
    error: Exception | None = None
    # Why the archive was not searched.
    skipped: NotALog | None = None

    @cached_property
    def by_name(self) -> dict[str, Member]:
        """Of two members with one name the later wins, as when the archive is unpacked."""
        return {member.name: member for member in self.members}


def member_name(stored: str) -> str:
    """A relative path with forward slashes, which starts with `../` if it leads outside."""
    return posixpath.normpath(stored.replace("\\", "/").lstrip("/"))
