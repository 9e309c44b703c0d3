"""Reading made-up Trainer files without the rest of the pipeline."""

from tlsync.adapters.huggingface import console
from tlsync.files.file import File
from tlsync.reader import Hints


def folder_of(contents):
    files = [File.from_bytes(content, path) for path, content in contents.items()]
    for file in files:
        file.folder = files
    return files


def read_console(content, live=False, **hints):
    """`content` is a log, or the files of a folder with the log first."""
    content = content.encode() if isinstance(content, str) else content
    file = folder_of(content if isinstance(content, dict) else {"train.log": content})[0]
    file.live = live
    return list(console.read(file, Hints(**hints))) if console.sniff(file) else []


def points(fragment, name, closing=False):
    return [
        point
        for column in fragment.columns
        if column.name == name and column.closing == closing
        for point in zip(column.steps.tolist(), column.values.tolist(), strict=True)
    ]


def steps(fragment, name="train/loss", closing=False):
    return [step for step, _ in points(fragment, name, closing)]


def misplaced(fragment, truth):
    """The points that are not at the step at which the simulation logged them."""
    unsure_of_end = "likeliest" in fragment.evidence
    return [
        (name, step, true_steps[value])
        for name, true_steps in truth.items()
        for closing in (False, True)
        for step, value in points(fragment, name, closing)
        if step != true_steps[value] and not (closing and unsure_of_end)
    ]
