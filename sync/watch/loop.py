"""The watch itself. Each round is an ordinary sync of the folders that have changed."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from threading import Event

from tlsync.errors import UsageError
from tlsync.files.folders import RunFolder, discover
from tlsync.journal import Journal
from tlsync.pipeline import Job, sync_once
from tlsync.report import FileReport, Outcome, Report, RunReport
from tlsync.status import is_active
from tlsync.watch.pipe import Pipe
from tlsync.watch.tails import Tails

POLL_SECONDS = 0.5
# Listing a large tree takes at most this share of the time.
LISTING_SHARE = 0.02
RETRY_SECONDS = 5.0

Stamp = list[tuple[str, int, float, bool]]


def follow(
    job: Job, paths: Sequence[str], avoid: Sequence[str], journal: Journal, stop: Event | None
) -> None:
    """Sync until Ctrl-C, `stop` or the end of standard input."""
    stop = stop or Event()
    with ExitStack() as stack:
        pipe = stack.enter_context(closing(Pipe(stop))) if "-" in paths else None
        watch = Watch(job, [path for path in paths if path != "-"], avoid, journal, pipe)
        with suppress(KeyboardInterrupt):
            pause = watch.round()
            if journal.report.error and not journal.report.runs:
                return  # a destination that never worked is a mistake, not an outage
            journal.listener.tell("Watching for changes. Ctrl-C ends it.")
            while not stop.wait(pause):
                pause = watch.round()
        watch.round(last=True)


class Watch:
    def __init__(
        self,
        job: Job,
        paths: Sequence[str],
        avoid: Sequence[str],
        journal: Journal,
        pipe: Pipe | None,
    ) -> None:
        self._job, self._paths, self._avoid, self._journal = job, paths, avoid, journal
        self._pipe = pipe
        self._tails = Tails()
        self._synced: dict[str, Stamp] = {}
        self._runs: dict[str, RunReport] = {}
        self._files: dict[str, FileReport] = {}
        self._left_out: list[FileReport] = []
        self._listing_seconds = 0.0
        self._started = False

    def round(self, *, last: bool = False) -> float:
        """Sync what has changed, and return how long to wait before looking again."""
        began = time.monotonic()
        folders = self._list()
        # The quicker of two, so that one slow listing does not hold up the next line.
        earlier, self._listing_seconds = self._listing_seconds, time.monotonic() - began
        pause = max(POLL_SECONDS, min(earlier, self._listing_seconds) / LISTING_SHARE)
        listed = {file.uri for folder in folders for file in folder.files}
        # Files read only by their tails get one whole reading at the end.
        unsure = self._tails.forget_spliced() if last else set()
        if last and self._job.verify:
            unsure = listed
        changed = [
            folder
            for folder in folders
            if self._synced.get(folder.uri) != _stamp(folder)
            or any(file.uri in unsure for file in folder.files)
        ]
        live = [folder for folder in folders if any(file.live for file in folder.files)]
        self._tails.keep_only({file.uri for folder in live for file in folder.files})
        if not changed and not last:
            return pause

        job = self._job
        if self._started or set(changed) <= set(live):
            # In this process, where the tails are remembered.
            formats = [self._tails.remembering(format) for format in job.formats]
            job = replace(job, formats=formats, options=replace(job.options, jobs=1))
        self._started = True
        found = Journal(Report(), self._journal.listener)
        sync_once(replace(job, verify=job.verify and last), changed, listed, found)
        self._take_in(found.report, changed)
        failed = [run for run in found.report.runs if run.outcome is Outcome.FAILED]
        if found.report.error or failed:
            return max(pause, RETRY_SECONDS)
        self._synced.update((folder.uri, _stamp(folder)) for folder in changed)
        return pause

    def _list(self) -> list[RunFolder]:
        folders: list[RunFolder] = []
        try:
            folders, left_out = discover(self._paths, self._job.options, self._avoid)
            self._left_out = left_out
        except UsageError:
            if not self._started:  # later, a missing file is being rotated
                raise
        for folder in folders:
            for file in folder.files:
                file.live = is_active(file.mtime, watched=True)
        return folders + ([self._pipe.folder()] if self._pipe else [])

    def _take_in(self, found: Report, changed: Sequence[RunFolder]) -> None:
        """Fold a round's report into the watch's, which has each run and file once."""
        journal = self._journal
        news: list[RunReport | FileReport] = [
            file for file in found.files if self._files.get(file.path) != file
        ]
        for folder in changed:
            for file in folder.files:
                self._files.pop(file.uri, None)
        self._files.update((file.path, file) for file in found.files)
        for run in found.runs:
            earlier = self._runs.get(key := run.id or run.name) or self._runs.pop(run.name, None)
            if earlier is None or run.points_written or run.status != earlier.status:
                news.append(run)
            if earlier and run.outcome in (Outcome.UNCHANGED, Outcome.EXTENDED):
                first = earlier.outcome not in (Outcome.UNCHANGED, Outcome.FAILED)
                run = replace(
                    run,
                    outcome=earlier.outcome if first else run.outcome,
                    notes=list(dict.fromkeys(earlier.notes + run.notes)),
                    points_written=earlier.points_written + run.points_written,
                )
            self._runs[key] = run
        # A replaced run has a new id.
        latest = {(run.name, tuple(run.sources[:1])): run for run in self._runs.values()}

        journal.write(*news)
        for entry in news:
            if (
                entry.failed
                if isinstance(entry, FileReport)
                else entry.outcome != Outcome.UNCHANGED
            ):
                journal.listener.tell(entry)
        if found.error and found.error != journal.report.error:
            journal.listener.tell(f"error: {found.error}")
        if found.view and not journal.report.view:
            journal.report.view = found.view
            for line in found.view:
                journal.listener.tell(line)
        journal.report.runs, journal.report.files = (
            list(latest.values()),
            [*self._left_out, *self._files.values()],
        )
        journal.report.error = found.error


def _stamp(folder: RunFolder) -> Stamp:
    return [(file.uri, file.size, file.mtime, file.live) for file in folder.files]
