"""What a tracking URI points to."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from tlsync.errors import UsageError
from tlsync.secrets import MASK, mask

DEFAULT_URI = "sqlite:///mlflow.db"

_SCHEME = re.compile(r"([a-z][a-z0-9.-]+)(?:\+\w+)?:|(databricks)$")
_PASSWORD = re.compile(r"://[^/:@]*:(.+)@|[?&]password=([^&]+)")


@dataclass(frozen=True, repr=False)
class Address:
    uri: str
    # The scheme, without a driver: "sqlite", "postgresql", "https", "file".
    kind: str
    # Absolute, for a store on this machine.
    path: Path | None = None

    @classmethod
    def of(cls, tracking_uri: str | None) -> Address:
        uri = tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_URI
        if re.fullmatch(r"[\w.-]+:\d+/?", uri):
            raise UsageError(f"{uri} is not a tracking URI; write http://{uri}")
        scheme = _SCHEME.match(uri)
        kind = (scheme[1] or scheme[2]) if scheme else "file"
        if kind == "sqlite":
            name = _sqlite_name(uri)
            if name in ("", ":memory:"):
                raise UsageError(f"{uri} names no file; write it like {DEFAULT_URI}")
            path = Path(name).absolute()
            return cls(sqlite_uri(path), kind, path)
        if kind == "file":
            if uri.endswith((".db", ".sqlite", ".sqlite3")) and not scheme:
                raise UsageError(f"{uri} is not a tracking URI; write sqlite:///{uri}")
            name = unquote(re.sub("^file:(//)?", "", uri)) if scheme else uri
            path = Path(name).absolute()
            return cls(path.as_uri(), kind, path)
        if kind in ("postgresql", "postgres"):
            # SQLAlchemy's default driver is not always the one that tlsync installs.
            return cls(re.sub(r"^\w+:", "postgresql+psycopg2:", uri), "postgresql")
        return cls(uri, kind)

    @property
    def is_server(self) -> bool:
        return self.kind in ("http", "https")

    @property
    def is_database(self) -> bool:
        return self.kind in ("sqlite", "postgresql", "mysql", "mssql")

    @property
    def without_login(self) -> str:
        return re.sub("://.*@", "://", str(self))

    def hide(self, text: str) -> str:
        """`text` without this address's password, even one with a slash or a space in it."""
        for found in _PASSWORD.finditer(self.uri):
            text = text.replace(found[0], found[0].replace(found[1] or found[2], MASK))
        return mask(text)

    def __str__(self) -> str:
        return self.hide(self.uri)


# Whether `%20` is a space depends on SQLAlchemy's version. It is slow to import, so these two ask
# it only about such a path.
def _sqlite_name(uri: str) -> str:
    if "%" not in uri:
        return uri.partition(":///")[2].partition("?")[0]
    from sqlalchemy import make_url

    return make_url(uri).database or ""


def sqlite_uri(path: Path) -> str:
    if not re.search("[%?]", str(path)):
        return f"sqlite:///{path}"
    from sqlalchemy import URL

    return str(URL.create("sqlite", database=str(path)))
