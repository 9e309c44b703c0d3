"""Files on this machine."""

from __future__ import annotations

import os
import re
from collections import deque
from functools import partial
from operator import attrgetter
from typing import BinaryIO

from tlsync.files import kinds
from tlsync.files.file import File
from tlsync.files.sieve import Sieve

# git-annex, DVC and the Hugging Face cache link to files that are named by their content.
_HASH = re.compile(r"[0-9a-f]{30}")


def uri_of(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path)).replace(os.sep, "/")


def local_file(uri: str, path: str) -> File:
    stat = os.stat(uri)
    return File(uri, path, stat.st_size, stat.st_mtime, partial(_open, uri), local_path=uri)


def linked_file(path: str) -> File:
    """The file at `path`, which may be a link."""
    folder, name = os.path.split(path)
    uri = _better_name(f"{uri_of(folder).rstrip('/')}/{name}", uri_of(path))
    return local_file(uri, os.path.basename(uri))


def _better_name(link: str, target: str) -> str:
    return link if _HASH.search(os.path.basename(target)) else target


def _open(path: str) -> BinaryIO:
    return open(path, "rb")


class Tree:
    """The files below a folder. Links are followed last, so that real names come first."""

    def __init__(self, root: str, sieve: Sieve) -> None:
        self._root, self._sieve = root, sieve
        self._files: dict[str, File] = {}
        self._visited: set[str] = set()
        self._links: deque[tuple[str, str]] = deque()

    def files(self) -> list[File]:
        self._descend(self._root, "")
        while self._links:
            self._follow(*self._links.popleft())
        return list(self._files.values())

    def _descend(self, top: str, prefix: str) -> None:
        pending = [(top, prefix)]
        while pending:
            folder, prefix = pending.pop()
            below = []
            for entry in self._entries(folder):
                uri, path = f"{folder.rstrip('/')}/{entry.name}", prefix + entry.name
                if entry.is_symlink():
                    self._links.append((uri, path))
                elif entry.is_dir():
                    if self._sieve.admits_folder(uri, path):
                        below.append((uri, f"{path}/"))
                elif not entry.is_file():
                    self._sieve.skip(uri, "a pipe, socket or device")
                else:
                    self._add(uri, path, uri)
            pending += reversed(below)

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        if folder in self._visited:
            return []
        self._visited.add(folder)
        try:
            with os.scandir(folder) as found:
                entries = sorted(found, key=attrgetter("name"))
        except OSError as error:
            self._sieve.fail(folder, error)
            return []
        marks = [entry.name for entry in entries if entry.name in kinds.FOLDER_MARKS]
        if marks and folder != self._root:
            self._sieve.skip(folder, kinds.FOLDER_MARKS[marks[0]])
            return []
        return entries

    def _add(self, uri: str, path: str, real: str) -> None:
        if real not in self._files and self._sieve.admits_file(uri, path):
            try:
                self._files[real] = local_file(uri, path)
            except OSError as error:
                self._sieve.fail(uri, error)

    def _follow(self, link: str, path: str) -> None:
        target = uri_of(link)
        if reason := self._reason_not_to_follow(target):
            self._sieve.skip(link, reason)
        elif os.path.isfile(target):
            self._add(_better_name(link, target), path, target)
        elif self._sieve.admits_folder(link, path):
            self._descend(target, f"{path}/")

    def _reason_not_to_follow(self, target: str) -> str | None:
        is_folder = os.path.isdir(target)
        if not is_folder and not os.path.isfile(target):
            return "a link that leads to no file or folder"
        if target in self._files or target in self._visited:
            return f"a link to {target}, which is listed under that name"
        if is_within(self._root, target):
            return "a link to a folder above"
        if any(is_within(target, avoided) for avoided in self._sieve.avoid):
            return "a link to the destination of this sync"
        if is_within(target, self._root):
            path = target.removeprefix(self._root).lstrip("/") + "/" * is_folder
            if self._sieve.exclude.match(path):
                return "a link to what --exclude leaves out"
        return None


def is_within(uri: str, folder: str) -> bool:
    return f"{uri}/".startswith(f"{folder.rstrip('/')}/")
