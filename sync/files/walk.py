"""From a PATH to the files below it, and from a file's URI back to the file."""

from __future__ import annotations

import os
import posixpath
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from tlsync.errors import TlsyncError, UsageError
from tlsync.files import archives, kinds, local, pipes
from tlsync.files.compression import decompressed
from tlsync.files.data_sets import without_data_sets
from tlsync.files.file import File
from tlsync.files.odd_names import escaped, readable, unescaped
from tlsync.files.own_output import without_own_output
from tlsync.files.remote import Remote, is_url, public_uri
from tlsync.files.sieve import Sieve
from tlsync.files.twins import without_twins
from tlsync.options import Options
from tlsync.report import FileReport

# The URLs given as PATH, by URI. No other host is asked whether a file is gone.
_remotes: dict[str, Remote] = {}


@dataclass
class Listing:
    """What lies below one PATH."""

    # The name of the folder given, or of a file's own folder.
    collection: str
    files: list[File] = field(default_factory=list)
    # What was left out or could not be listed, and why.
    reports: list[FileReport] = field(default_factory=list)


def walk(path: str, options: Options, avoid: Sequence[str] = ()) -> Listing:
    """List `path`, leaving out the paths in `avoid` unless `path` itself is one."""
    path = path.removeprefix("file://")
    root = _uri_of(path)
    avoided = {_uri_of(other) for other in avoid}
    sieve = Sieve(options, avoided - {root})
    listing = Listing(posixpath.basename(root) or "tlsync")
    try:
        if named := _named_file(path, root):
            listing.collection = _collection_of(named)
            found: Iterable[File] = _if_matched(named, sieve)
        else:
            found = _remotes[root].files(sieve) if is_url(root) else local.Tree(root, sieve).files()
        files = without_twins(without_data_sets(list(_unpacked(found, sieve)), sieve), sieve)
        writing_here = any(local.is_within(root, other) for other in avoided)
        listing.files = without_own_output(files, sieve, writing_here=writing_here)
    except (FileNotFoundError, NotADirectoryError) as error:
        raise UsageError(f"{root if is_url(root) else path}: no such file or folder") from error
    except TlsyncError:
        raise
    except Exception as error:  # each remote file system has exceptions of its own
        sieve.fail(root, error)
    listing.reports = sieve.reports()
    return _storable(listing)


def _storable(listing: Listing) -> Listing:
    for file in listing.files:
        file.uri, file.path = escaped(file.uri), readable(file.path)
    for report in listing.reports:
        report.path, report.reason = escaped(report.path), escaped(report.reason)
    return replace(listing, collection=readable(listing.collection))


def _uri_of(path: str) -> str:
    return public_uri(path) if is_url(path) else local.uri_of(path)


def _named_file(path: str, uri: str) -> File | None:
    """None if `path` is a folder."""
    if path == "-":
        return pipes.read_stdin()
    if is_url(path):
        _remotes[uri] = Remote(path)
        file = _remotes[uri].file(uri)
    else:
        path = os.path.expanduser(path)
        mode = os.stat(path).st_mode
        if stat.S_ISDIR(mode):
            return None
        if stat.S_ISFIFO(mode):
            return pipes.read_pipe(path)
        if not stat.S_ISREG(mode):
            raise UsageError(f"{path}: a device or socket; give a file, a folder or a pipe")
        file = local.linked_file(os.path.abspath(path))
    return file and replace(file, named=True)


def _collection_of(named: File) -> str:
    if kinds.is_archive(named.name):
        return kinds.without_archive_suffix(named.name)
    return posixpath.basename(posixpath.dirname(named.uri)) or "tlsync"


def _if_matched(named: File, sieve: Sieve) -> list[File]:
    """A shell's `*` names files too, so the globs apply to them."""
    if not pipes.is_pipe(named.uri) and (reason := sieve.glob_reason(named.path)):
        sieve.skip(named.uri, reason)
        return []
    return [named]


def _unpacked(files: Iterable[File], sieve: Sieve) -> Iterator[File]:
    for file in files:
        inside = archives.files_in(file, sieve) if kinds.is_archive(file.path) else [file]
        yield from map(decompressed, inside)


def reopen(uri: str) -> File:
    """The file that has this `File.uri`. Raises FileNotFoundError if there is none."""
    if pipes.is_pipe(uri):
        return decompressed(pipes.held(uri))
    uri = unescaped(uri)
    parts = uri.split("/")
    for end in range(1, len(parts)):
        if kinds.is_archive(parts[end - 1]) and (packed := _stored("/".join(parts[:end]))):
            return decompressed(archives.file_in(packed, "/".join(parts[end:])))
    if file := _stored(uri):
        return decompressed(file)
    raise FileNotFoundError(f"{uri} is a folder now")


def _stored(uri: str) -> File | None:
    """None for a folder."""
    if is_url(uri):
        return (_remote_of(uri) or Remote(uri)).file(uri)
    return None if os.path.isdir(uri) else local.local_file(uri, posixpath.basename(uri))


def _remote_of(uri: str) -> Remote | None:
    return next((remote for root, remote in _remotes.items() if local.is_within(uri, root)), None)


def is_gone(uri: str) -> bool:
    """Whether the file that had this URI is known to be there no longer."""
    if pipes.is_pipe(uri):
        return True
    if is_url(uri) and not _remote_of(uri):
        return False
    try:
        reopen(uri)
    except (FileNotFoundError, NotADirectoryError):
        return True
    except Exception:  # locked, damaged or out of reach, which is not gone
        return False
    return False
