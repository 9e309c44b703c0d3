import pytest
from destinations import Mlflow, TensorBoard
from logs import lines, losses, save

import tlsync


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Creating a store takes seconds, and copying one no time."""
    folder = tmp_path_factory.mktemp("store")
    store = Mlflow(f"sqlite:///{folder}/mlflow.db")
    tlsync.to_mlflow(save(folder / "seed.log", lines(losses([7, 14, 21], seed=99))), store.uri)
    store.client.delete_experiment(store.runs()[0].info.experiment_id)
    return folder / "mlflow.db"


@pytest.fixture
def mlflow(tmp_path, empty_store):
    return Mlflow.copy_of(empty_store, tmp_path / "mlflow.db")


@pytest.fixture(params=["tensorboard", "mlflow"])
def sink(request, tmp_path):
    if request.param == "mlflow":
        return request.getfixturevalue("mlflow")
    return TensorBoard(tmp_path / "board")


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"
