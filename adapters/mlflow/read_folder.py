"""One run of an `mlruns` folder: meta.yaml, and a file for each metric, param and tag."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import yaml
from numpy.typing import NDArray
from pyarrow import csv

from tlsync.adapters.mlflow import tags
from tlsync.adapters.mlflow.legal import POINT
from tlsync.adapters.mlflow.tracked import Tracked
from tlsync.errors import NotALog, ReadError
from tlsync.files.file import File
from tlsync.fragment import Fragment

_STATUSES = {"3": "FINISHED", "4": "FAILED", "5": "KILLED"}
_SHARED_OUT_BYTES = 1024**2
_FIELDS = {"timestamp": pa.int64(), "value": pa.float64(), "step": pa.int64()}


def read_folder(file: File) -> Iterator[Fragment]:
    meta = _meta(file.start)
    run_id = meta.get("run_id") or meta.get("run_uuid")
    if not run_id:
        raise NotALog("describes an MLflow experiment or model, not a run")
    home = posixpath.dirname(file.uri) + "/"
    members = {
        other.uri.removeprefix(home): other
        for other in file.folder
        if other is not file and other.uri.startswith(home)
    }
    metrics = _below("metrics/", members)
    deleted = meta.get("lifecycle_stage") == "deleted" or "/.trash/" in file.uri
    left_out = deleted or f"tags/{tags.SUPERSEDED_BY}" in members
    for path, member in members.items():
        # A log among the artifacts tells of the same training: it is only a last resort.
        if metrics or left_out or not path.startswith("artifacts/"):
            file.claim(member)
    if left_out:
        raise NotALog(f"an MLflow run that was {'deleted' if deleted else 'superseded'}")
    if not metrics:
        raise NotALog("an MLflow run without metrics")

    run = Tracked(
        run_id,
        meta.get("run_name") or meta.get("name"),
        meta.get("user_id"),
        _STATUSES.get(meta.get("status", ""), meta.get("status")),
        _number(meta.get("start_time", "")),
        _number(meta.get("end_time", "")),
        experiment=_experiment_name(file),
        params=_texts(_below("params/", members)),
        tags=_texts(_below("tags/", members)),
    )
    damaged = []
    for key, member in metrics.items():
        try:
            run.metrics[key] = _points(member)
        except ValueError:
            damaged.append(key)
    if any(map(len, run.metrics.values())):
        fragment = run.fragment()
        fragment.label = None  # the folder's name is the id already
        yield fragment
    if damaged:
        raise ReadError(f"metrics/{damaged[0]} has a line that is not `time value step`; mend it")


def _meta(text: bytes) -> dict[str, str]:
    try:
        meta = yaml.load(text, yaml.BaseLoader)  # builds nothing but text, lists and mappings
    except (yaml.YAMLError, RecursionError) as error:
        raise ReadError("it is not valid YAML; restore it from a backup") from error
    pairs = meta.items() if isinstance(meta, dict) else ()
    return {key: value for key, value in pairs if isinstance(value, str) and value != "null"}


def _number(text: str) -> float | None:
    return float(text) if text.isdecimal() and len(text) < 17 else None


def _experiment_name(file: File) -> str | None:
    with suppress(OSError, ReadError):
        if file.local_path:
            return _meta(Path(file.local_path).parent.with_name("meta.yaml").read_bytes()).get(
                "name"
            )
    return None


def _below(folder: str, members: dict[str, File]) -> dict[str, File]:
    return {
        path.removeprefix(folder): member
        for path, member in members.items()
        if path.startswith(folder) and not member.name.startswith(("._", ".DS_Store"))
    }


def _texts(members: dict[str, File]) -> dict[str, str]:
    return {key: member.text().decode(errors="replace") for key, member in members.items()}


def _points(file: File) -> NDArray[np.void]:
    parts = [np.empty(0, POINT)]
    for block in file.blocks():
        end = block.rfind(b"\n") + 1
        whole, rest = block[:end], block[end:]
        if whole and not whole.isspace():
            parts.append(_parse(whole))
        if rest.strip():
            # Without its newline the last line may be cut, and a cut step is a smaller one.
            with suppress(ValueError):
                last = _parse(rest + b"\n")
                if len(rest.split()) > 2 and (last["step"][-1] >= parts[-1]["step"][-1:]).all():
                    parts.append(last)
    return np.concatenate(parts)


def _parse(text: bytes) -> NDArray[np.void]:
    try:
        return _three_fields(text)
    except ValueError:
        # Before MLflow 1.0 a line had whole seconds and no step. Now it may also name a dataset.
        text = re.sub(rb"(?m)^(\d{1,10}) (\S+)$", rb"\g<1>000 \2 0", text)
        return _three_fields(re.sub(rb"(?m)^(\S+ \S+ \S+) .*", rb"\1", text))


def _three_fields(text: bytes) -> NDArray[np.void]:
    table = csv.read_csv(
        pa.py_buffer(text),
        csv.ReadOptions(column_names=list(_FIELDS), use_threads=len(text) > _SHARED_OUT_BYTES),
        csv.ParseOptions(delimiter=" ", quote_char=False),
        csv.ConvertOptions(column_types=_FIELDS, null_values=[]),
    )
    points = np.empty(len(table), POINT)
    for name in _FIELDS:
        points[name] = np.concatenate([np.from_dlpack(chunk) for chunk in table[name].chunks])
    return points
