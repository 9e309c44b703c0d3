"""Sources are never written to, even when an option points at one."""

import os
from collections.abc import Sequence
from pathlib import Path

from tlsync.errors import UsageError

# What an export or a report has near its start or, in Parquet, its end.
_OWN_WORDS = ((b"metric", b"wall_time"), (b'{"type": "', b'"outcome"'))
_GLIMPSE_BYTES = 4096


def writable(target: str | os.PathLike[str], paths: Sequence[str], option: str) -> str:
    """The real path of `target`. Among the sources, only an earlier result may be overwritten."""
    real = Path(target).resolve()
    sources = [Path(path).resolve() for path in paths]
    among_sources = any(map(real.is_relative_to, sources)) and real.is_file()
    if among_sources and (real in sources or not _is_own(real)):
        raise UsageError(f"{option} {target} would overwrite a source; choose another name")
    return str(real)


def _is_own(path: Path) -> bool:
    with path.open("rb") as file:
        glimpse = file.read(_GLIMPSE_BYTES)
        file.seek(max(0, path.stat().st_size - _GLIMPSE_BYTES))
        glimpse += file.read()
    return not glimpse or any(all(word in glimpse for word in words) for words in _OWN_WORDS)
