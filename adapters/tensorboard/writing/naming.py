"""From a run's name to folder names that are safe on every system."""

import re

MAX_PART_BYTES = 200
MAX_PATH_BYTES = 700

_ILLEGAL = re.compile(r'[\x00-\x1f\x7f-\x9f<>:"|?*\ud800-\udfff]|[. ]$')
# Windows' devices, and the files of a run whose folder holds this one.
_RESERVED = re.compile(
    r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)|tlsync\.(json|tmp)|events\.out\.", re.IGNORECASE
)


def folder_parts(name: str) -> list[str]:
    parts = [_legal(part) for part in re.split(r"[/\\]", name) if part not in ("", ".", "..")]
    # The end of a path says most about a run.
    kept, size = [], 0
    for part in reversed(parts):
        size += len(part.encode()) + 1
        if size > MAX_PATH_BYTES:
            break
        kept.append(part)
    return kept[::-1] or ["run"]


def _legal(part: str) -> str:
    # TensorBoard would try to load a folder with "tfevents" in its name as a file.
    part = part.replace("tfevents", "tf_events")
    part = _ILLEGAL.sub("_", part).encode()[:MAX_PART_BYTES].decode(errors="ignore")
    return ("_" if _RESERVED.match(part) else "") + _ILLEGAL.sub("_", part)
