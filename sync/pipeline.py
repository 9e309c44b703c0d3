"""One pass of a sync: read, reconcile and write, streamed so memory follows the largest run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import groupby

from tlsync.errors import SinkError
from tlsync.files.folders import RunFolder
from tlsync.journal import Journal
from tlsync.model import Run
from tlsync.names import unused
from tlsync.options import Options
from tlsync.reader import Format
from tlsync.reading import read_files
from tlsync.reconcile.ledger import Ledger, Match
from tlsync.reconcile.plan import Rules, plan
from tlsync.reconcile.verify import first_difference
from tlsync.report import Outcome, RunReport
from tlsync.scan import scan
from tlsync.secrets import mask
from tlsync.sink import Change, Sink, Stored

# A sink is handed changes in batches of about this much, to share its cost per transaction.
BATCH_POINTS = 500_000
BATCH_RUNS = 200


@dataclass(frozen=True)
class Job:
    """Everything about a sync but its sources."""

    sink: Sink
    formats: Sequence[Format]
    options: Options
    dry_run: bool = False
    verify: bool = False
    replace: bool = False
    restore_deleted: bool = False


class Pass:
    """Call `skip_untouched`, `add_folders` and `add_runs` as needed, then `finish`."""

    def __init__(
        self, job: Job, stored: Sequence[Stored], listed: Container[str], journal: Journal
    ) -> None:
        self.job, self.journal = job, journal
        self.ledger = Ledger(stored, listed)
        # Runs that may be a moved or copied one, which only the end of the pass can tell.
        self.undecided: list[Run] = []
        # One run of each experiment touched, for the link that shows them.
        self.shown: dict[str, Stored] = {}
        sink = job.sink
        self._rules = Rules(
            sink.legal_name,
            sink.single_precision,
            sink.append_only,
            job.replace,
            job.restore_deleted,
        )
        self._names: dict[str, set[str]] = defaultdict(set)
        for one in stored:
            self._names[one.group].add(one.name)
        self._batch: list[tuple[Change, RunReport]] = []
        self._batch_points = 0

    def skip_untouched(self, folders: Iterable[RunFolder]) -> list[RunFolder]:
        """Report the folders that are as the last sync left them, and return the others."""
        return [folder for folder in folders if self.job.verify or not self._skip(folder)]

    def add_folders(self, folders: Sequence[RunFolder]) -> None:
        for runs in scan(folders, self.job.formats, self.job.options, self.journal):
            self.add_runs(runs)

    def add_runs(self, runs: Sequence[Run]) -> None:
        """Runs of one folder."""
        matches = self.ledger.match_in_place(runs)
        for run in runs:
            match = matches.get(run) or self.match_copy(run)
            if match or not self.ledger.may_be_elsewhere(run):
                self._settle(run, match)
            else:
                self.undecided.append(run)

    def finish(self) -> None:
        matches = self.ledger.match_moved(self.undecided)
        for run in self.undecided:
            self._settle(run, matches.get(run))
        self.flush()

    def flush(self) -> None:
        batch, self._batch, self._batch_points = self._batch, [], 0
        if not batch:
            return
        try:
            results = self.job.sink.write([change for change, _ in batch])
        except SinkError as error:
            for _, report in batch:
                report.fail(error)
                self.journal.add(report)
            raise
        for (change, report), result in zip(batch, results, strict=True):
            report.notes += change.notes
            if isinstance(result, SinkError):
                report.fail(result)
                self.journal.add(report)
            else:
                self._close(change.run, result, report)

    def match_copy(self, run: Run) -> Match | None:
        return self.ledger.match_copy(run)

    def free_name(self, run: Run) -> str:
        taken = self._names[self.job.sink.group_of(run)]
        name = unused(run.name, taken, "-")
        taken.add(name)
        return name

    def _skip(self, folder: RunFolder) -> bool:
        job = self.job
        runs, others = self.ledger.untouched(folder, job.options.reading)
        if not runs or (job.restore_deleted and any(stored.deleted for stored in runs)):
            return False
        reading = read_files(others, job.formats, job.options.hints)
        if reading.pieces:
            return False
        self.journal.add(*reading.reports, *map(_report_unread, runs))
        self.ledger.claimed.update(stored.id for stored in runs)
        self.shown.update((stored.group, stored) for stored in runs)
        self.journal.listener.advance(len(folder.files))
        return True

    def _settle(self, run: Run, match: Match | None) -> None:
        sink = self.job.sink
        planned = plan(run, match, self._rules, lambda: sink.read(match.stored) if match else {})
        report = RunReport.of(run, planned.outcome)
        report.reason = planned.reason
        change = planned.change
        if change is None:
            assert match is not None
            report.status = match.stored.record.status
            self._close(run, match.stored, report)
            return
        if planned.outcome is Outcome.NEW:
            change.run = replace(run, name=self.free_name(run))
        report.name, report.status = change.run.name, change.run.status
        report.points_written = sum(map(len, change.points.values()))
        if self.job.dry_run:
            report.renamed = change.record.renamed
            self.journal.add(report)
            return
        self._batch.append((change, report))
        self._batch_points += run.points
        if self._batch_points >= BATCH_POINTS or len(self._batch) >= BATCH_RUNS:
            self.flush()

    def _close(self, run: Run, stored: Stored, report: RunReport) -> None:
        report.id, report.name, report.renamed = stored.id, stored.name, stored.record.renamed
        self.shown[stored.group] = stored
        if self.job.verify and report.outcome is not Outcome.DELETED:
            fault = first_difference(run, stored, self.job.sink)
            report.verified, report.reason = fault is None, fault or report.reason
        self.journal.add(report)


def sync_once(
    job: Job,
    folders: Sequence[RunFolder],
    listed: set[str],
    journal: Journal,
    runs: Iterable[Run] = (),
    scheduler: str | None = None,
) -> None:
    """Bring the destination up to date with `folders` and `runs`. Its failure is reported."""
    sink = job.sink
    journal.listener.expect(sum(len(folder.files) for folder in folders))
    try:
        with nullcontext() if job.dry_run else sink.lock():
            stored = sink.runs()
            work = Pass(job, stored, listed, journal)
            work.ledger.leave_alone(listed - {file.uri for one in folders for file in one.files})
            folders = work.skip_untouched(folders)
            if scheduler:
                from tlsync.cluster import share_out

                share_out(work, folders, stored, scheduler)
            else:
                work.add_folders(folders)
            for _, together in groupby(runs, lambda run: run.home):
                work.add_runs(list(together))
            work.finish()
        if work.shown and not job.dry_run:
            journal.report.view = sink.view(list(work.shown.values()))
    except SinkError as error:
        journal.report.error = mask(str(error))


def _report_unread(stored: Stored) -> RunReport:
    record = stored.record
    return RunReport(
        stored.name,
        Outcome.DELETED if stored.deleted else Outcome.UNCHANGED,
        record.status,
        record.step_basis,
        sources=[source.uri for source in record.sources],
        readers=list(dict.fromkeys(source.reader for source in record.sources)),
        metrics=len(record.marks),
        points=sum(mark.count for mark in record.marks.values()),
        last_step=max((mark.last_step for mark in record.marks.values()), default=0),
        id=stored.id,
        renamed=record.renamed,
    )
