"""Files behind an fsspec URL."""

from __future__ import annotations

import io
import re
import time
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Any, BinaryIO, cast

from tlsync.errors import UsageError
from tlsync.files import kinds
from tlsync.files.file import File
from tlsync.files.sieve import Sieve
from tlsync.secrets import mask

# How much is fetched at once. An archive is read from end to end, and a sniff only here and there.
BLOCK_BYTES = 1024**2
ARCHIVE_BLOCK_BYTES = 8 * 1024**2

_URL = re.compile(r"[A-Za-z][\w+.-]+(?:::[\w+.-]+)*://")
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "ssh": "ssh", "sftp": "ssh"}
_EXTRAS |= {"hf": "hf", "http": "http", "https": "http"}
_DATE_KEYS = ("mtime", "LastModified", "last_modified", "updated", "created")

Info = dict[str, Any]


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def public_uri(url: str) -> str:
    """`url` without a user, a password or a signed query."""
    scheme, _, rest = url.partition("://")
    # A password may hold a slash. The `@` of `hf://org/model@main` is part of the path.
    rest = re.sub(r"^(?:[^/:]*:(?!\d+/)[^@]*@)?(?:[^/]*@)?", "", rest)
    if scheme.startswith("http"):
        rest = re.split(r"[?#]", rest)[0]
    return f"{scheme}://{rest.rstrip('/')}"


class Remote:
    """A URL given as PATH. Only this object and its files' openers know the credentials."""

    def __init__(self, url: str) -> None:
        from fsspec import url_to_fs

        self.uri = public_uri(url)
        scheme = url.partition("://")[0]
        if "::" in url:
            raise UsageError(f"{self.uri}: chained URLs are not read; give the file's own URL")
        try:
            self._fs, self._root = url_to_fs(url)
        except ImportError as error:
            advice = f'run `pip install ".[{_EXTRAS[scheme]}]"`' if scheme in _EXTRAS else error
            raise UsageError(f"{scheme}:// needs another package: {advice}") from error
        except ValueError as error:
            raise UsageError(f"{self.uri}: {mask(str(error))}") from error
        self._root = self._root.rstrip("/")

    def file(self, uri: str) -> File | None:
        """None if `uri`, which is this URL or lies below it, is a folder."""
        name = self._root + uri.removeprefix(self.uri)
        self._fs.invalidate_cache()
        info = self._fs.info(name or "/")
        if info["type"] == "directory":
            return None
        return self._file(name, info, uri, uri.rpartition("/")[2])

    def files(self, sieve: Sieve) -> Iterator[File]:
        # An object store lists a thousand keys in a request, whatever their folders.
        flat = self._fs.async_impl
        infos = self._fs.find(self._root, detail=True).values() if flat else self._walk(sieve)
        for info in sorted(infos, key=lambda info: info["name"].split("/")):
            uri, path = self._place(info["name"])
            if info["type"] != "file" or info["name"].endswith("/"):
                sieve.skip(uri, "a link, a special file or a folder's marker")
            elif sieve.admits_nested(uri, path, path.count("/")):
                yield self._file(info["name"], info, uri, path)

    def _walk(self, sieve: Sieve) -> Iterator[Info]:
        pending = [self._root or "/"]
        while pending:
            folder = pending.pop()
            try:
                infos = self._fs.ls(folder, detail=True)
            except OSError as error:
                sieve.fail(self._place(folder)[0], error)
                continue
            for info in infos:
                name = info["name"].rstrip("/")
                if info["type"] != "directory":
                    yield info
                elif name != folder.rstrip("/") and sieve.admits_folder(*self._place(name)):
                    pending.append(name)

    def _place(self, name: str) -> tuple[str, str]:
        path = name.removeprefix(self._root).strip("/")
        return f"{self.uri}/{path}".rstrip("/"), path

    def _file(self, name: str, info: Info, uri: str, path: str) -> File:
        size = info.get("size") or 0
        return File(uri, path, size, _date(info), partial(_open, self._fs, name, size))


def _open(fs: Any, name: str, size: int) -> BinaryIO:
    if size <= BLOCK_BYTES:
        return io.BytesIO(fs.cat_file(name))
    block_size = ARCHIVE_BLOCK_BYTES if kinds.is_archive(name) else BLOCK_BYTES
    return cast(BinaryIO, fs.open(name, "rb", block_size=block_size))


def _date(info: Info) -> float:
    """A file without a date counts as just written, so that a change to it is never missed."""
    for key in _DATE_KEYS:
        if isinstance(date := info.get(key), datetime):
            return date.timestamp()
        if isinstance(date, int | float):
            return date
    return time.time()
