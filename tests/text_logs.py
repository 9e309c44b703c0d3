"""The sample text logs, and the reader's view of any text."""

from pathlib import Path

from tlsync.adapters.text import reader
from tlsync.files.file import File
from tlsync.reader import Hints

FOLDER = Path(__file__).parent / "text" / "logs"
SAMPLES = sorted(path for path in FOLDER.iterdir() if path.suffix in (".log", ".txt"))
# 2025-06-15, for logs whose dates have no year.
FILE_DATE = 1_750_000_000.0


def fragments(text, *, name="train.log", live=False, **hints):
    file = File.from_bytes(text if isinstance(text, bytes) else text.encode(), name, FILE_DATE)
    file.live = live
    if not (hints.get("pattern") or reader.sniff(file)):
        return []
    return list(reader.read(file, Hints(**hints)))


def only(text, **options):
    (fragment,) = fragments(text, **options)
    return fragment


def points(fragment):
    return {
        column.name: dict(zip(column.steps.tolist(), column.values.tolist(), strict=True))
        for column in fragment.columns
    }
