"""The account of a sync: what happened to each run, and to each file that gave none."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from tlsync.secrets import mask

if TYPE_CHECKING:
    from tlsync.model import Run

DONE, FAILED, WRONG_USAGE, NOTHING_FOUND = range(4)


class Outcome(StrEnum):
    NEW = "new"
    EXTENDED = "extended"
    UNCHANGED = "unchanged"
    REPLACED = "replaced"
    FAILED = "failed"
    STALE = "stale"
    DELETED = "deleted"
    RESTORED = "restored"
    # For commands without a destination to compare with.
    READ = "read"


ALWAYS_COUNTED = (Outcome.NEW, Outcome.EXTENDED, Outcome.UNCHANGED, Outcome.REPLACED)


@dataclass
class FileReport:
    """A file or folder that gave no run, or not all of its runs."""

    path: str
    reason: str
    failed: bool = False
    # Skipped, but its owner probably expects a run from it.
    notable: bool = False

    def __post_init__(self) -> None:
        self.path, self.reason = mask(self.path), mask(self.reason)

    def to_dict(self) -> dict[str, Any]:
        outcome = "failed" if self.failed else "skipped"
        return {"path": self.path, "outcome": outcome, "reason": self.reason}


@dataclass(slots=True)
class RunReport:
    name: str
    outcome: Outcome
    status: str
    step_basis: str
    sources: list[str]
    readers: list[str]
    metrics: int
    points: int
    last_step: int
    # The next three are None for a run whose files were not even parsed.
    first_step: int | None = None
    time_basis: str | None = None
    evidence: str | None = None
    id: str | None = None
    points_written: int = 0
    # Metrics that the destination holds under another name.
    renamed: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # Why it failed, is stale or was replaced.
    reason: str | None = None
    verified: bool | None = None

    @classmethod
    def of(cls, run: Run, outcome: Outcome) -> RunReport:
        first_step, last_step = run.step_range
        return cls(
            run.name,
            outcome,
            run.status,
            run.step_basis,
            sources=[source.uri for source in run.sources],
            readers=list(dict.fromkeys(source.reader for source in run.sources)),
            metrics=len(run.series),
            points=run.points,
            first_step=first_step,
            last_step=last_step,
            time_basis=run.time_basis,
            evidence=run.evidence,
            notes=list(run.notes),
        )

    def fail(self, reason: object) -> None:
        self.outcome, self.reason, self.points_written = Outcome.FAILED, mask(str(reason)), 0

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(repr=False)
class Report:
    destination: str | None = None
    dry_run: bool = False
    runs: list[RunReport] = field(default_factory=list)
    files: list[FileReport] = field(default_factory=list)
    # Why the destination as a whole failed.
    error: str | None = None
    # The command or link that shows the runs.
    view: list[str] = field(default_factory=list)

    @property
    def counts(self) -> dict[str, int]:
        """Runs by outcome. `failed` counts unreadable logs too."""
        counts = Counter(dict.fromkeys((*ALWAYS_COUNTED, Outcome.FAILED), 0))
        counts.update(run.outcome for run in self.runs)
        counts[Outcome.FAILED] += sum(file.failed for file in self.files)
        return {str(outcome): count for outcome, count in counts.items()}

    @property
    def exit_status(self) -> int:
        if self.error or self.counts["failed"] or any(run.verified is False for run in self.runs):
            return FAILED
        return DONE if self.runs else NOTHING_FOUND

    def to_dict(self) -> dict[str, Any]:
        return {
            "destination": self.destination,
            "dry_run": self.dry_run,
            "counts": self.counts,
            "runs": [run.to_dict() for run in self.runs],
            "files": [file.to_dict() for file in self.files],
            "error": self.error,
            "view": self.view,
            "exit_status": self.exit_status,
        }

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {name}" for name, count in self.counts.items() if count)
        return f"<Report: {self.error or counts or 'no run found'}>"
