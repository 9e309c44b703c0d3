"""Standard input and named pipes, which can be read only once and so are held in memory."""

import sys
import time
from dataclasses import replace

from tlsync.files.file import File

STDIN = "stdin:"

_held: dict[str, File] = {}


def is_pipe(uri: str) -> bool:
    return uri.startswith(STDIN)


def read_stdin() -> File:
    return _hold(sys.stdin.buffer.read(), STDIN, "stdin")


def read_pipe(path: str) -> File:
    folder, _, name = path.rpartition("/")
    # The shell's `<(command)` has a number for a name.
    unnamed = folder == "/dev" or folder.endswith("/fd")
    with open(path, "rb") as pipe:
        return _hold(pipe.read(), STDIN + path.replace("/", ":"), "stdin" if unnamed else name)


def held(uri: str) -> File:
    if uri not in _held:
        raise FileNotFoundError(f"{uri} was a pipe, and cannot be read again")
    return _held[uri]


def hold(file: File) -> File:
    _held[file.uri] = file
    return file


def _hold(content: bytes, uri: str, path: str) -> File:
    return hold(replace(File.from_bytes(content, path, time.time()), uri=uri))
