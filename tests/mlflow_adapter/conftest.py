import shutil
import uuid
from contextlib import ExitStack, closing

import pytest
from mlflow_adapter.making import make_unfamiliar
from mlflow_servers import mlflow_server, new_database, postgres

from tlsync.adapters.mlflow.sink import MlflowSink


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    """MLflow puts artifacts below the working directory."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def connect():
    from mlflow import MlflowClient

    return MlflowClient


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory, connect):
    path = tmp_path_factory.mktemp("empty") / "mlflow.db"
    connect(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory):
    with postgres(tmp_path_factory.mktemp("postgres")) as uri:
        yield uri


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with mlflow_server(tmp_path_factory.mktemp("server")) as uri:
        yield uri


@pytest.fixture
def new_store(request, tmp_path, connect):
    """Makes an empty SQL store of a kind, and returns its URI."""

    def make(kind):
        if kind == "postgresql":
            uri = new_database(request.getfixturevalue("postgres_server"))
            connect(uri).search_experiments()
            return uri
        path = tmp_path / f"{uuid.uuid4().hex}.db"
        return f"sqlite:///{shutil.copy(request.getfixturevalue('empty_store'), path)}"

    return make


@pytest.fixture(scope="session")
def shared_stores():
    return {}


@pytest.fixture(
    params=[
        "sqlite",
        "client",
        pytest.param("postgresql", marks=pytest.mark.slow),
        pytest.param("http", marks=pytest.mark.slow),
    ]
)
def uri(request, new_store, shared_stores):
    """A store of each kind. Tests share it, so each keeps to its own `experiment`."""
    kind = request.param
    if kind not in shared_stores:
        made = request.getfixturevalue("server") if kind == "http" else new_store(kind)
        shared_stores[kind] = make_unfamiliar(made) if kind == "client" else made
    return shared_stores[kind]


@pytest.fixture
def experiment():
    return f"study {uuid.uuid4().hex[:8]}"


@pytest.fixture
def open_sink():
    with ExitStack() as opened:
        yield lambda *uri, **options: opened.enter_context(closing(MlflowSink(*uri, **options)))


@pytest.fixture
def sink(open_sink, uri, experiment):
    return open_sink(uri, experiment=experiment)


@pytest.fixture
def mlflow(connect, uri):
    return connect(uri)
