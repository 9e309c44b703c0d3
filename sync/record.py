"""What a destination remembers about each run. This is a stored format: see `FORMAT_VERSION`."""

from __future__ import annotations

import msgspec

from tlsync.errors import SinkError
from tlsync.model import Source, Status, StepBasis

# What a release stored must open in every later one: raise this only with a tested migration.
FORMAT_VERSION = 1


class Mark(msgspec.Struct, array_like=True, frozen=True):
    """How far one series has been written."""

    stored_as: str
    count: int
    last_step: int
    last_time: float
    steps_digest: int
    values_digest: int


class Record(msgspec.Struct, frozen=True, kw_only=True):
    version: int = FORMAT_VERSION
    # False from before the first point of a write until after its last.
    complete: bool = True
    # A digest of the tlsync version and the options that shape a run.
    reading: str = ""
    status: Status = Status.FINISHED
    step_basis: StepBasis = StepBasis.LOGGED
    # The anchor of times that the log gives only as elapsed.
    start_time: float = 0.0
    home: str = ""
    company: str = ""
    sources: list[Source] = []
    marks: dict[str, Mark] = {}
    # A digest of the params and tags.
    details: str = ""
    # Some points were written from a coarser source than the run now has.
    rounded: bool = False
    # It holds points that its sources no longer have, as after a log was rotated away.
    outlives_sources: bool = False
    # The ids of the runs that this one replaces.
    supersedes: list[str] = []

    @property
    def renamed(self) -> dict[str, str]:
        return {name: mark.stored_as for name, mark in self.marks.items() if mark.stored_as != name}

    def but(self, **changes: object) -> Record:
        return msgspec.structs.replace(self, **changes)

    def pending(self) -> Record:
        return self.but(complete=False)

    def encode(self) -> bytes:
        return msgspec.json.encode(self)

    @staticmethod
    def decode(stored: bytes | str) -> Record:
        try:
            if (version := msgspec.json.decode(stored, type=_Versioned).version) > FORMAT_VERSION:
                raise SinkError(f"its record has format {version}; upgrade tlsync to sync into it")
            return msgspec.json.decode(stored, type=Record)
        except msgspec.DecodeError as error:
            raise SinkError(f"its tlsync record is damaged ({error})") from error


class _Versioned(msgspec.Struct):
    version: int
