"""Weights & Biases run folders, through the transaction log `run-<id>.wandb`."""

from collections.abc import Iterator

from tlsync.files.file import File
from tlsync.fragment import Fragment
from tlsync.reader import Hints


def sniff(file: File) -> bool:
    return file.head.startswith(b":W&B\xe1\xbe")


def read(file: File, hints: Hints) -> Iterator[Fragment]:
    from tlsync.adapters.wandb.run import read_run

    return read_run(file)
