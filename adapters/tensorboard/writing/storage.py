"""Where run folders lie: a local disk or a bucket. Paths are relative, with forward slashes."""

import os
import posixpath
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO, cast

Chunks = Iterable[bytes | bytearray]
SCRATCH = "tlsync.tmp"


class Disk:
    def __init__(self, root: str) -> None:
        self.root = os.path.abspath(os.path.expanduser(root))

    def path(self, relative: str) -> str:
        return f"{self.root}/{relative}"

    def create(self) -> None:
        os.makedirs(self.root, exist_ok=True)

    def folders_with(self, name: str) -> Iterator[str]:
        pending = ["."]
        while pending:
            folder = pending.pop()
            # Someone else's folder may be closed to us, or vanish.
            with suppress(FileNotFoundError, PermissionError):
                for entry in list(os.scandir(self.path(folder))):
                    if entry.name == name:
                        yield folder
                    elif entry.is_dir(follow_symlinks=False):
                        pending.append(f"{folder}/{entry.name}".removeprefix("./"))

    def enter(self, folder: str) -> bool:
        """Make the folder if need be. False if a file or a link has its name."""
        try:
            os.mkdir(self.path(folder))
        except FileExistsError:
            return stat.S_ISDIR(os.lstat(self.path(folder)).st_mode)
        return True

    def files(self, folder: str) -> list[str]:
        return [entry.name for entry in os.scandir(self.path(folder)) if not entry.is_dir()]

    def size(self, path: str) -> int:
        return os.stat(self.path(path)).st_size

    def open(self, path: str) -> BinaryIO:
        return open(self.path(path), "rb")

    def put(self, path: str, chunks: Chunks) -> None:
        """Create or replace a file, whole or not at all."""
        scratch = self.path(posixpath.join(posixpath.dirname(path), SCRATCH))
        _write_new(scratch, chunks)
        os.replace(scratch, self.path(path))

    def claim(self, path: str, content: bytes) -> None:
        """Like `put`, but raises FileExistsError for all but one of those who try at once."""
        scratch = self.path(f"{path}.{os.urandom(8).hex()}")
        _write_new(scratch, [content])
        try:
            os.link(scratch, self.path(path))
        except OSError:
            # Either the name is taken, which this raises again, or there are no hard links here.
            open(self.path(path), "xb").close()
            self.put(path, [content])
        finally:
            os.unlink(scratch)

    def append(self, path: str, chunks: Chunks) -> None:
        with open(self.path(path), "ab") as file:
            file.writelines(chunks)

    def remove(self, path: str) -> None:
        os.unlink(self.path(path))


class Bucket:
    """Any fsspec URL. Nothing is appended to or renamed."""

    def __init__(self, url: str) -> None:
        import fsspec

        self._fs, root = fsspec.url_to_fs(url, use_listings_cache=False)
        self.root: str = root.rstrip("/")

    def path(self, relative: str) -> str:
        return f"{self.root}/{posixpath.normpath(relative)}".removesuffix("/.")

    def create(self) -> None:
        self._fs.makedirs(self.root, exist_ok=True)

    def folders_with(self, name: str) -> Iterator[str]:
        for path in self._fs.find(self.root):
            if posixpath.basename(path) == name:
                yield posixpath.dirname(path.removeprefix(f"{self.root}/")) or "."

    def enter(self, folder: str) -> bool:
        if self._fs.isfile(self.path(folder)):
            return False
        self._fs.makedirs(self.path(folder), exist_ok=True)
        return True

    def files(self, folder: str) -> list[str]:
        try:
            entries = self._fs.ls(self.path(folder), detail=True)
        except FileNotFoundError:  # an object store has no empty folders
            return []
        return [posixpath.basename(e["name"]) for e in entries if e["type"] != "directory"]

    def size(self, path: str) -> int:
        return int(self._fs.size(self.path(path)))

    def open(self, path: str) -> BinaryIO:
        return cast(BinaryIO, self._fs.open(self.path(path), "rb"))

    def put(self, path: str, chunks: Chunks) -> None:
        with self._fs.open(self.path(path), "wb") as file:
            for chunk in chunks:
                file.write(chunk)

    def claim(self, path: str, content: bytes) -> None:
        self._fs.pipe_file(self.path(path), content, mode="create")

    def remove(self, path: str) -> None:
        self._fs.rm_file(self.path(path))


Storage = Disk | Bucket


def _write_new(path: str, chunks: Chunks) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)  # left by a crash
    with open(path, "xb") as file:
        try:
            file.writelines(chunks)
            file.flush()
        except BaseException:
            os.unlink(path)
            raise
