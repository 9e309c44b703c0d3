"""JSON Lines, and histories saved as one JSON document."""

import re
from collections.abc import Iterable

from tlsync.errors import NotALog
from tlsync.files.file import File
from tlsync.fragment import Fragment
from tlsync.reader import Hints

# A document larger than this is read only if its beginning looks like a history.
SMALL_DOCUMENT_BYTES = 1 << 20
_LINES_SUFFIXES = (".jsonl", ".ndjson")
# A comment or a Markdown fence above a pasted document.
_ABOVE = re.compile(rb"(?:(?:```|//).*\n)*")
_DOCUMENT = re.compile(rb"""\s*(?:\[\s*){0,3}\{\s*"|\s*\[\s*\[\s*[\d"]|\s*\{'[^'\n]+': \[""")
# A line that opens with a list of losses is a whole history, not one of its records.
_HISTORY = re.compile(rb'\s*\{"\w*(?:loss|acc)\w*": ?\[[^,\]]*\d,')
_DOCUMENT_OPENING = re.compile(rb'\s*(?:[\[{]\s*$|\[\s*\{|\{".*[\[{]\s*$)')
# `json.dump(losses, file)` leaves only the file's name to say what the numbers are.
_LOSS_FILE = re.compile(r"(?i)loss[^/]*\.json$")
_RECORD = re.compile(rb'\s*\{\s*".*\},?\s*')


def sniff(file: File) -> bool:
    if _LOSS_FILE.search(file.name) and file.start.lstrip().startswith(b"["):
        return True
    return bool(_DOCUMENT.match(_bare(file.start))) or (b'{"' in file.start and _is_lines(file))


def read(file: File, hints: Hints) -> Iterable[Fragment]:
    by_line = _is_lines(file) and not _HISTORY.match(file.start)
    return _read_lines(file, hints) if by_line else _read_document(file, hints)


def _is_named_json(file: File) -> bool:
    return file.name.endswith((".json", *_LINES_SUFFIXES))


def _bare(text: bytes) -> bytes:
    return _ABOVE.sub(b"", text, count=1).removesuffix(b"```\n")


def _is_lines(file: File) -> bool:
    """Whether nearly every line is an object, and they are not the items of a document."""
    lines = [line for line in file.sample.splitlines() if line.strip()]
    if not lines or _DOCUMENT_OPENING.match(lines[0]):
        return False
    if len(lines) == 1:
        return file.name.endswith(_LINES_SUFFIXES) and lines[0].lstrip().startswith(b'{"')
    if not _RECORD.fullmatch(lines[-1]):
        lines.pop()  # still being written
    judged = lines[:: len(lines) // 200 + 1]
    records = sum(bool(_RECORD.fullmatch(line)) for line in judged)
    return records >= (0.5 if _is_named_json(file) else 0.85) * len(judged)


def _read_lines(file: File, hints: Hints) -> list[Fragment]:
    from tlsync.adapters.bulk.objects import KnownKeys
    from tlsync.adapters.tables.meaning.filenames import fragments_in
    from tlsync.adapters.tables.parsing.builder import Builder
    from tlsync.adapters.tables.parsing.json_records import add_records, by_key
    from tlsync.adapters.tables.parsing.json_text import records_in

    builder, known = Builder(), KnownKeys()
    broken = 0
    for index, block in enumerate(file.blocks()):
        if index == 1 and b"\n" in block:  # Before reading on, make sure that this is no data set.
            fragments_in(file, builder.table(), hints)
        columns = known.columns_in(block, as_lines=True)
        if columns is None:
            records, unreadable = records_in(block)
            known.note(columns := by_key(records))
            broken += unreadable
        add_records(builder, columns)
    table = builder.table()
    if broken:
        table.notes.append(f"{broken} lines are cut off or damaged, and were left out")
    return fragments_in(file, table, hints)


def _read_document(file: File, hints: Hints) -> list[Fragment]:
    from tlsync.adapters.tables.meaning.histories import runs_in
    from tlsync.adapters.tables.parsing.json_text import document_in

    whole = False
    try:
        if file.size > SMALL_DOCUMENT_BYTES and not _opens_with_a_column(file.start):
            runs_in(document_in(_bare(file.start))[0], file, hints)
        document, whole = document_in(_bare(file.text()))
        fragments = runs_in(document, file, hints)
    except NotALog as reason:
        # What follows the JSON may be a console log.
        if whole or reason.notable or _is_named_json(file):
            raise
        return []
    for fragment in fragments if not whole else ():
        fragment.notes.append("cut off mid-write; the whole records were read")
    return fragments


def _opens_with_a_column(start: bytes) -> bool:
    """A long list of steps may fill the beginning, and show no metric yet."""
    from tlsync.adapters.tables import vocabulary as words

    keys = re.findall(rb'"([^"\\]{1,80})":\s*(?:\[|\{\s*"0":)\s*[-\d]', start)
    names = (key.decode(errors="replace") for key in set(keys))
    return any(words.is_counter(name) or words.is_metric(name) for name in names)
