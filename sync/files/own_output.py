"""The event files that tlsync wrote: copies of other logs, unless the user points at them."""

from __future__ import annotations

import json
import posixpath
from contextlib import suppress

from tlsync.errors import ReadError
from tlsync.files.file import File
from tlsync.files.sieve import Sieve

MANIFEST = "tlsync.json"


def without_own_output(files: list[File], sieve: Sieve, *, writing_here: bool) -> list[File]:
    manifests = {posixpath.dirname(f.uri): f for f in files if f.uri.endswith(f"/{MANIFEST}")}
    if not manifests:
        return files
    # One manifest speaks for all below the same folder of PATH.
    asked_for: dict[str, bool] = {}
    unwanted = set()
    for folder, manifest in manifests.items():
        top = manifest.path.partition("/")[0]
        if top not in asked_for:
            asked_for[top] = not writing_here and _path_is_its_destination(manifest)
        if not asked_for[top]:
            unwanted.add(folder)
            sieve.skip(folder, "written by tlsync; give it as a PATH to read it")
    return [
        file
        for file in files
        if file.name != MANIFEST
        and not (".tlsync." in file.name and posixpath.dirname(file.uri) in unwanted)
    ]


def _path_is_its_destination(manifest: File) -> bool:
    """Or lies within it. The run `bert/wide` is two folders below its destination."""
    depth = manifest.path.count("/")
    if depth <= 1:
        return True
    with suppress(OSError, ReadError, ValueError, LookupError, TypeError), manifest.open() as file:
        return depth <= str(json.load(file)["name"]).count("/") + 1
    return False
