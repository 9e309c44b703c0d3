"""Whether a SQL store is of the installed MLflow's version, found without importing MLflow."""

from __future__ import annotations

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from tlsync.adapters.mlflow.address import Address
from tlsync.errors import SinkError

_REVISION = re.compile(r"""^revision\b.*?["'](\w+)["']""", re.MULTILINE)
_PARENTS = re.compile(r"^down_revision\b[^=]*= *(\([^)]*\)|.*)", re.MULTILINE)


def require_current(revision: str | None, address: Address) -> None:
    """MLflow migrates an older store as it opens it, which locks out the MLflow that owns it."""
    known, heads = _installed_revisions()
    if revision in heads:
        return
    from importlib.metadata import version

    older = revision is None or revision in known
    remedy = f"back it up and run `mlflow db upgrade {address}`" if older else "upgrade MLflow"
    raise SinkError(
        f"the store is from {'an older' if older else 'a newer'} MLflow than the "
        f"{version('mlflow')} installed here, and was left untouched; either {remedy}, or run "
        "`mlflow server` on it with its own MLflow and give that URL as --tracking-uri"
    )


@cache
def _installed_revisions() -> tuple[set[str], set[str]]:
    """Every revision, and those that no other follows."""
    spec = find_spec("mlflow")
    if not spec or not spec.origin:
        raise SinkError("MLflow is not installed; run `pip install mlflow`")
    known, followed = set(), set()
    for script in Path(spec.origin).parent.glob("store/db_migrations/versions/*.py"):
        source = script.read_text(encoding="utf-8")
        known.update(_REVISION.findall(source))
        followed.update(re.findall(r"\w+", "".join(_PARENTS.findall(source))))
    return known, known - followed
