"""Folders and archives made from `{path: content}`, and what discovery finds in them."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from importlib import import_module

from tlsync.files.compression import ZSTD
from tlsync.files.walk import walk
from tlsync.options import Options

COMPRESS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": import_module(ZSTD).compress,
}
ARCHIVES = ["zip", "tar", *(f"tar.{suffix}" for suffix in COMPRESS)]


def log(steps=20, start=9.0):
    return "".join(f"step {n} loss {start / n:.4f}\n" for n in range(1, steps + 1)).encode()


def write_tree(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content)
    return root


def packed(files, suffix):
    buffer = io.BytesIO()
    if suffix == "zip":
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for path, content in files.items():
                archive.writestr(path, content)
        return buffer.getvalue()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, content in files.items():
            info = tarfile.TarInfo(path)
            info.size, info.mtime = len(content), 1_700_000_000
            archive.addfile(info, io.BytesIO(content))
    return COMPRESS.get(suffix.removeprefix("tar."), bytes)(buffer.getvalue())


def write_archive(root, files, suffix, stem="pack"):
    return write_tree(root, {f"{stem}.{suffix}": packed(files, suffix)}) / f"{stem}.{suffix}"


def listed(path, avoid=(), **options):
    return walk(str(path), Options(**options), [str(other) for other in avoid])


def paths(path, **options):
    return sorted(file.path for file in listed(path, **options).files)


def content_of(file):
    with file.open() as stream:
        return stream.read()


def contents(listing):
    return {file.path: content_of(file) for file in listing.files}


def reasons(listing, root):
    return {r.path.removeprefix(str(root)).lstrip("/"): r.reason for r in listing.reports}
