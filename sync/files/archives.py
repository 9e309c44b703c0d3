"""An archive as a folder, which is named without the suffix."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator

from tlsync.errors import NotALog, ReadError
from tlsync.files import kinds
from tlsync.files.file import File
from tlsync.files.members import Archive, Contents, Member
from tlsync.files.sieve import Sieve

# By URI. A watch lists its PATH every second, and a tar archive is listed by reading all of it.
_listed: dict[str, tuple[Archive, Contents]] = {}


def files_in(packed: File, sieve: Sieve) -> Iterator[File]:
    try:
        contents = _contents_of(packed, probing=not packed.named)
    except (ReadError, OSError) as error:
        contents = Contents(error=error)
    if contents.skipped:
        sieve.skip(packed.uri, str(contents.skipped), notable=contents.skipped.notable)
    if contents.error:
        sieve.fail(packed.uri, contents.error)

    stem = kinds.without_archive_suffix(packed.name)
    prefix = "" if packed.named else f"{kinds.without_archive_suffix(packed.path)}/"
    included = sieve.include.match(packed.path)
    for member in contents.by_name.values():
        # `runs.zip` usually holds a folder `runs`.
        below = member.name.removeprefix(f"{stem}/")
        uri, path = f"{packed.uri}/{member.name}", prefix + below
        if member.name.partition("/")[0] in (".", ".."):
            sieve.skip(packed.uri, f"its member {member.name} lies outside it", notable=True)
        elif not sieve.admits_nested(uri, path, below.count("/"), included=included):
            continue
        elif kinds.is_archive(path):
            sieve.skip(uri, "an archive inside an archive; unpack the outer one", notable=True)
        elif file := _member_file(member, uri, path):
            yield file
        else:
            sieve.skip(uri, "a link or special file inside an archive")


def file_in(packed: File, name: str) -> File:
    contents = _contents_of(packed, probing=False)
    member = contents.by_name.get(name)
    if member and (file := _member_file(member, f"{packed.uri}/{name}", posixpath.basename(name))):
        return file
    raise contents.error or FileNotFoundError(f"{packed.uri} does not hold {name}")


def _member_file(member: Member, uri: str, path: str) -> File | None:
    if member.opener is None:
        return None
    return File(uri, path, member.size, member.mtime, member.opener, packed=True)


def _contents_of(packed: File, *, probing: bool) -> Contents:
    archive = Archive(packed.uri, packed.size, packed.mtime, packed.opener)
    known, contents = _listed.get(packed.uri, (None, Contents()))
    if known != archive or (contents.skipped and not probing):
        try:
            contents = _list(archive, probing=probing)
        except NotALog as error:
            contents = Contents(skipped=error)
        _listed[packed.uri] = archive, contents
    return contents


def _list(archive: Archive, *, probing: bool) -> Contents:
    if posixpath.splitext(archive.uri)[1].lower() == ".zip":
        from tlsync.files import zips

        return zips.contents(archive)
    from tlsync.files import tarballs

    return tarballs.contents(archive, probing=probing)
