"""MLflow's own client: quiet, without telemetry, and quick to give up."""

from __future__ import annotations

import json
import logging
import math
import os
import re
import threading
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any, cast

from tlsync.adapters.mlflow.address import Address
from tlsync.adapters.mlflow.legal import Limits
from tlsync.errors import SinkError

ANSWER_SECONDS = 6
# Key, value, timestamp and step.
Point = tuple[str, float, int, int]

_LOG_BATCH = "/api/2.0/mlflow/runs/log-batch"
# Each applies unless the user has set it.
_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
    # Seven retries, each after up to 1.2 s or what the server asks for. MLflow's own take 4 min.
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
    "MLFLOW_HTTP_REQUEST_BACKOFF_JITTER": "1.2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "60",
}


class _Settings:
    """Around every use of MLflow, and undone after the last, since the caller may use it too."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._threads = 0
        self._undo = ExitStack()

    def __enter__(self) -> None:
        with self._turn:
            self._threads += 1
            if self._threads > 1:
                return
            for name in _SETTINGS.keys() - os.environ.keys():
                os.environ[name] = _SETTINGS[name]
                self._undo.callback(os.environ.pop, name, None)
            logger = logging.getLogger("mlflow")
            self._undo.callback(logger.setLevel, logger.level)
            logger.setLevel(os.environ["MLFLOW_LOGGING_LEVEL"].upper())

    def __exit__(self, *_: object) -> None:
        with self._turn:
            self._threads -= 1
            if not self._threads:
                self._undo.close()


settings = _Settings()


def connect(uri: str) -> Any:
    """On a SQL store this creates or migrates the tables, so its version is checked first."""
    from mlflow import MlflowClient

    return MlflowClient(uri)


def create_store(uri: str) -> None:
    connect(uri).search_experiments(max_results=1)


def require_answer(address: Address) -> None:
    """Any answer will do, even a refusal: credentials, TLS and retries are the client's job."""
    import requests
    from urllib3.exceptions import NewConnectionError

    try:
        requests.get(
            f"{address.uri.rstrip('/')}/version", timeout=ANSWER_SECONDS, allow_redirects=False
        )
    except requests.RequestException as error:
        cause = getattr(error.args[0], "reason", None)
        if isinstance(error, requests.Timeout) or isinstance(cause, NewConnectionError):
            raise SinkError(
                "nobody answers there; start `mlflow server`, or check --tracking-uri"
            ) from None


def limits_of_server(address: Address) -> Limits:
    found = re.match(r"(\d+)\.(\d+)", _request(address, "/version", "GET").text)
    return Limits.of_release((int(found[1]), int(found[2]))) if found else Limits()


def post_points(address: Address, run_id: str, points: Iterable[Point]) -> None:
    """`log_batch`'s request, without the objects and protobufs that take most of its time."""
    from mlflow.utils import rest_utils

    metrics = [
        {"key": key, "value": _in_json(value), "timestamp": timestamp, "step": step}
        for key, value, timestamp, step in points
    ]
    response = _request(address, _LOG_BATCH, "POST", json={"run_id": run_id, "metrics": metrics})
    cast(Any, rest_utils).verify_rest_response(response, _LOG_BATCH)


def _in_json(value: float) -> float | str:
    """The server takes NaN, Infinity and -Infinity only in quotes."""
    return value if math.isfinite(value) else json.dumps(value)


def _request(address: Address, endpoint: str, method: str, **body: object) -> Any:
    """With MLflow's own login, TLS settings and retries."""
    from mlflow.utils import credentials, rest_utils

    login = cast(Any, credentials).get_default_host_creds(address.uri)
    return cast(Any, rest_utils).http_request(login, endpoint, method, **body)
