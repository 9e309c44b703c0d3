"""The `tlsync.*` tags. This is a stored format."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Mapping
from itertools import count, takewhile

from tlsync.errors import SinkError
from tlsync.record import Record

PREFIX = "tlsync."
RECORD = "tlsync.record"
SUPERSEDED_BY = "tlsync.superseded_by"
# The same for two syncs that create the same run.
CLAIM = "tlsync.claim"
CHANGED_PARAM = "tlsync.param."
STEP_BASIS = "tlsync.step_basis"
TIME_BASIS = "tlsync.time_basis"
SOURCE = "tlsync.source"

RUN_NAME = "mlflow.runName"
USER = "mlflow.user"

# The most that a tag holds in every release of MLflow.
_PIECE = 5000
# Pieces of an earlier, longer record may follow it.
_END = "."


def of_record(record: Record) -> dict[str, str]:
    """Compressed, so that the record of 10,000 metrics still changes in one atomic request."""
    packed = base64.b64encode(zlib.compress(record.encode())).decode() + _END
    starts = range(0, len(packed), _PIECE)
    return {_piece(number): packed[start : start + _PIECE] for number, start in enumerate(starts)}


def record_in(tags: Mapping[str, str], run_id: str) -> Record:
    pieces = takewhile(tags.__contains__, map(_piece, count()))
    packed = "".join(tags[piece] for piece in pieces).partition(_END)[0]
    try:
        return Record.decode(zlib.decompress(base64.b64decode(packed)))
    except (ValueError, zlib.error) as error:
        raise SinkError(
            f"run {run_id}: its tag {RECORD} is damaged; "
            "delete that tag, and the log is imported as a new run"
        ) from error
    except SinkError as error:
        raise SinkError(f"run {run_id}: {error}") from error


def _piece(number: int) -> str:
    return f"{RECORD}.{number}" if number else RECORD
