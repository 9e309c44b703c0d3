"""Which stored run is which run of the sources, one to one."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field

from tlsync.files.file import File
from tlsync.files.folders import RunFolder
from tlsync.files.pipes import STDIN
from tlsync.files.walk import is_gone
from tlsync.fingerprint import company_of, details_of, digest
from tlsync.model import Run, Source, Status
from tlsync.reconcile.likeness import OTHER_VIEW, likeness
from tlsync.sink import Stored

# How the URI of a `Run` made in Python begins.
GIVEN = "run:"
# More stored runs than this under one key tell nothing, and comparing them all would be quadratic.
_FEW = 32


@dataclass
class Match:
    stored: Stored
    # Without it, a difference in history means two runs rather than a replacement.
    certain: bool = True
    # The run is a copy, so it must not add to its original's.
    original_remains: bool = False
    # Stored runs that have turned out to be parts or older versions of this one.
    absorbed: list[Stored] = field(default_factory=list)


class Ledger:
    def __init__(self, stored: Iterable[Stored], listed: Container[str]) -> None:
        """`listed` holds the URI of every file of this sync."""
        self.claimed: set[str] = set()
        self._listed = listed
        self._by_home: dict[str, list[Stored]] = defaultdict(list)
        self._by_file: dict[tuple[str, object], list[Stored]] = defaultdict(list)
        self._by_digest: dict[tuple[int, int], list[Stored]] = defaultdict(list)
        self._lengths_by_first_value: dict[str, set[int]] = defaultdict(set)
        for one in stored:
            logs = [source for source in one.record.sources if source.opening]
            self._by_home[one.record.home].append(one)
            for key in {key for source in logs for key in _keys_of(source)}:
                self._by_file[key].append(one)
            for length, hashed, first in {(s.length, s.digest, s.opening[0]) for s in logs}:
                self._by_digest[length, hashed].append(one)
                self._lengths_by_first_value[first].add(length)

    def untouched(self, folder: RunFolder, reading: str) -> tuple[list[Stored], list[File]]:
        """The folder's runs if none of their files has changed, and the files that gave no run."""
        stamps = {file.uri: (file.size, file.mtime) for file in folder.files}
        current = [
            stored
            for part in folder.parts or [folder]
            for stored in self._by_home.get(part.uri, ())
            if stored.record.reading == reading
            and all(stamps.get(s.uri) == (s.size, s.mtime) for s in stored.record.sources)
        ]
        sources = {source for stored in current for source in stored.record.sources}
        found = Counter(uri for uri, _ in {(source.uri, source.part) for source in sources})
        # Files that were synced one by one may turn out to be one run when read together.
        companies = {stored.record.company for stored in current}
        if (
            any(found[source.uri] < source.parts for source in sources)
            or any(not s.record.complete or s.record.status is Status.RUNNING for s in current)
            or (len(companies) > 1 and company_of(sources) not in companies)
        ):
            return [], folder.files
        return current, [file for file in folder.files if file.uri not in found]

    def match_in_place(self, runs: Sequence[Run]) -> dict[Run, Match]:
        """Match one folder's runs with the stored runs that came from the same files."""
        scored = [
            (score, run, stored)
            for run in runs
            for stored in self._near(run)
            if (score := likeness(run, stored))
        ]
        replaced = {old for _, _, stored in scored for old in stored.record.supersedes}
        scored.sort(key=lambda entry: (entry[2].id not in replaced, entry[0]), reverse=True)
        matches: dict[Run, Match] = {}
        for score, run, stored in scored:
            if run not in matches and self._claim(stored):
                matches[run] = Match(stored, certain=score[0] > OTHER_VIEW)
        for score, run, stored in scored:
            if run in matches and score[0] > OTHER_VIEW and not stored.deleted:
                kept = matches[run].stored
                apart = _files(stored).isdisjoint(_files(kept)) and stored.group == kept.group
                if (apart or stored.id in kept.record.supersedes) and self._claim(stored):
                    matches[run].absorbed.append(stored)
        return matches

    def may_be_elsewhere(self, run: Run) -> bool:
        return bool(self._beginnings(run))

    def match_copy(self, run: Run, *, finally_: bool = False) -> Match | None:
        """A stored run with the same values, unless its own file may yet claim it in this sync."""
        for stored, whole in self._beginnings(run):
            if whole and (finally_ or not any(uri in self._listed for uri in _files(stored))):
                record = stored.record
                other_settings = len(record.sources) == len(run.sources) > 1 and (
                    record.reading == run.reading and record.details != details_of(run)
                )
                gone = self._has_vanished(stored)
                if (gone or not other_settings) and self._claim(stored):
                    certain = gone and record.status is not Status.FINISHED
                    return Match(stored, certain, original_remains=not gone)
        return None

    def match_moved(self, runs: Sequence[Run]) -> dict[Run, Match]:
        """Once every folder has been seen: copies, then vanished logs that begin just one run."""
        matches = {run: match for run in runs if (match := self.match_copy(run, finally_=True))}
        heirs: dict[Stored, set[Run]] = defaultdict(set)
        for run in runs:
            for stored, _ in self._beginnings(run) if run not in matches else ():
                heirs[stored].add(run)
        for stored, (run, *rivals) in heirs.items():
            if not rivals and run not in matches and self._has_vanished(stored):
                self._claim(stored)
                matches[run] = Match(stored)
        return matches

    def leave_alone(self, uris: Iterable[str]) -> None:
        """These files are there but are not being read, so their runs are not for taking."""
        self.claimed.update(one.id for uri in uris for one in self._by_file.get((uri, None), ()))

    def _near(self, run: Run) -> list[Stored]:
        """In a pile of logs or a file of many runs, only those of the same place or opening."""
        logs = [source for source in run.sources if source.opening]
        groups = [self._by_file.get(key, []) for source in logs for key in _keys_of(source)]
        groups.append(self._by_home.get(run.home, []))
        near = (stored for group in groups if len(group) <= _FEW for stored in group)
        return [stored for stored in dict.fromkeys(near) if stored.id not in self.claimed]

    def _beginnings(self, run: Run) -> list[tuple[Stored, bool]]:
        """Unclaimed runs with a source that begins one of `run`'s, and whether it is all of it."""
        found = []
        for trace in filter(len, run.traces):
            lengths = self._lengths_by_first_value.get(repr(float(trace[0])), ())
            for length in sorted((n for n in lengths if n <= len(trace)), reverse=True):
                alike = self._by_digest.get((length, digest(trace[:length])), [])
                alike[:] = [stored for stored in alike if stored.id not in self.claimed]
                found += [
                    (s, length == len(trace)) for s in alike[:_FEW] if not _named_apart(run, s)
                ]
        return found

    def _has_vanished(self, stored: Stored) -> bool:
        # A listed file that did not claim its run now holds another one.
        return all(
            uri.startswith((STDIN, GIVEN)) or uri in self._listed or is_gone(uri)
            for uri in _files(stored)
        )

    def _claim(self, stored: Stored) -> bool:
        free = stored.id not in self.claimed
        self.claimed.add(stored.id)
        return free


def _keys_of(source: Source) -> list[tuple[str, object]]:
    return [(source.uri, key) for key in (None, source.part, source.opening)]


def _named_apart(run: Run, stored: Stored) -> bool:
    """A pipe or a frame has no path, so its name is all that tells two runs of one seed apart."""
    unfiled = all(s.uri.startswith((STDIN, GIVEN)) for s in (*run.sources, *stored.record.sources))
    return unfiled and not re.fullmatch(rf"{re.escape(run.name)}(?:[-_]\d+)?", stored.name)


def _files(stored: Stored) -> set[str]:
    return {source.uri for source in stored.record.sources if source.opening}
