"""TensorBoard event files, whichever library wrote them."""

from collections.abc import Iterator

from tlsync.errors import NotALog
from tlsync.files.file import File
from tlsync.fragment import Fragment
from tlsync.reader import Hints


def sniff(file: File) -> bool:
    head = file.head
    if "tfevents" in file.name and b"\0" in head[:256]:
        return True
    # TFRecord data sets have the same framing, but not this first record.
    return head[2:8] == bytes(6) and b"brain.Event:" in head[12:40]


def read(file: File, hints: Hints) -> Iterator[Fragment]:
    if file.name.startswith("events.out.superseded."):
        raise NotALog("the points of a run that tlsync replaced")
    from tlsync.adapters.tensorboard.reading.directory import read_directory

    return read_directory(file, hints)
