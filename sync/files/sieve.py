"""Which files and folders are looked at, and the account of those that are not."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from tlsync.errors import UsageError
from tlsync.files import kinds
from tlsync.options import Options
from tlsync.report import FileReport

# More files than this, left out of one folder for one reason, share a report.
MAX_SINGLE_REPORTS = 20

_DESTINATION = "the destination of this sync"
_EXCLUDED = "left out by --exclude"


class Globs:
    """Patterns as in .gitignore. One that matches a folder matches all that is below it."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._spec = None
        if patterns:
            from pathspec import GitIgnoreSpec

            try:
                self._spec = GitIgnoreSpec.from_lines(map(_as_gitignore, patterns))
            except (ValueError, re.error) as error:
                raise UsageError(f"--include or --exclude has a bad glob: {error}") from error

    def __bool__(self) -> bool:
        return self._spec is not None

    def match(self, path: str) -> bool:
        """`path` is below PATH, and ends in a slash if it is a folder."""
        if self._spec is None:
            return False
        folders = [f"{folder}/" for folder in PurePosixPath(path).parents[:-1]]
        unpacked = f"{kinds.without_archive_suffix(path)}/" if kinds.is_archive(path) else path
        spellings = {path, unpacked, kinds.without_compression(path), *folders}
        return any(map(self._spec.match_file, spellings))


def _as_gitignore(pattern: str) -> str:
    # `*/old/*` is written, as for `find`, to mean any depth.
    return re.sub(r"^\*/(?=.)", "*/**/", re.sub(r"^\./", "/", pattern))


class Sieve:
    """Judges what one PATH holds. Each `path` is below PATH, with forward slashes."""

    def __init__(self, options: Options, avoid: Collection[str] = ()) -> None:
        self.include, self.exclude = Globs(options.include), Globs(options.exclude)
        self.avoid = avoid
        self._reports: list[FileReport] = []
        self._left_out: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._folders: dict[str, bool] = {}

    def admits_folder(self, uri: str, path: str) -> bool:
        if uri not in self._folders:
            reason = self._folder_reason(uri, path)
            self._folders[uri] = reason is None
            if reason:
                self.skip(uri, reason)
        return self._folders[uri]

    def admits_file(self, uri: str, path: str, *, included: bool = False) -> bool:
        """`included` says that the file needs no --include of its own."""
        reason = _DESTINATION if uri in self.avoid else kinds.file_kind(uri)
        if reason := reason or self.glob_reason(path, included=included):
            self._left_out[posixpath.dirname(uri), reason].append(uri)
        return reason is None

    def admits_nested(self, uri: str, path: str, depth: int, *, included: bool = False) -> bool:
        """For flat listings: judges the `depth` folders that hold the file, and then the file."""
        for up in range(depth, 0, -1):
            if not self.admits_folder(uri.rsplit("/", up)[0], path.rsplit("/", up)[0]):
                return False
        return self.admits_file(uri, path, included=included)

    def glob_reason(self, path: str, *, included: bool = False) -> str | None:
        if self.exclude.match(path):
            return _EXCLUDED
        if self.include and not (included or kinds.is_archive(path) or self.include.match(path)):
            return "not matched by --include"
        return None

    def skip(self, uri: str, reason: str, *, notable: bool = False) -> None:
        self._reports.append(FileReport(uri, reason, notable=notable))

    def fail(self, uri: str, error: Exception) -> None:
        cause = getattr(error, "strerror", None) or error
        self._reports.append(FileReport(uri, f"cannot be listed: {cause}", failed=True))

    def reports(self) -> list[FileReport]:
        reports = list(self._reports)
        for (folder, reason), uris in self._left_out.items():
            if len(uris) > MAX_SINGLE_REPORTS:
                reports.append(FileReport(folder, f"{len(uris):,} of its files: {reason}"))
            else:
                reports += [FileReport(uri, reason) for uri in uris]
        return sorted(reports, key=lambda report: report.path)

    def _folder_reason(self, uri: str, path: str) -> str | None:
        if uri in self.avoid:
            return _DESTINATION
        if self.exclude.match(f"{path}/"):
            return _EXCLUDED
        return kinds.folder_kind(posixpath.basename(path))
