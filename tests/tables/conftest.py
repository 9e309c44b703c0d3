import json

import pytest

import tlsync


@pytest.fixture
def runs_of(tmp_path):
    """Saves text, bytes or a JSON value as a file, and reads its runs."""

    def read(content, name="log.csv", **options):
        if not isinstance(content, str | bytes):
            content, name = json.dumps(content), "history.json" if name == "log.csv" else name
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(tlsync.read(path, **options))

    return read


@pytest.fixture
def curves_of(runs_of):
    """The only run of a file, as {metric: {step: value}} without the epoch."""

    def read(*args, **options):
        (run,) = runs_of(*args, **options)
        return {
            name: dict(zip(series.steps.tolist(), series.values.tolist(), strict=True))
            for name, series in run.series.items()
            if name != "train/epoch"
        }

    return read
