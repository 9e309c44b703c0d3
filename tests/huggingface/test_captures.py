"""Console output of real Trainer runs, against the steps that the Trainer itself recorded."""

import json
import shutil
from pathlib import Path

import pytest

import tlsync
from tlsync.model import Status, StepBasis

CAPTURES = sorted((Path(__file__).parent / "captures").iterdir())


def recorded(capture):
    """For each key of the state's history, its last value at each step."""
    series = {}
    for entry in json.loads((capture / "trainer_state.json").read_text())["log_history"]:
        for key, value in entry.items():
            series.setdefault(key, {})[entry["step"]] = value
    del series["step"], series["total_flos"]
    return series


@pytest.mark.parametrize("capture", CAPTURES, ids=lambda capture: capture.name)
def test_the_console_alone_gives_the_recorded_names_and_steps(capture, tmp_path):
    shutil.copytree(capture, tmp_path / "run", ignore=shutil.ignore_patterns("*.json"))
    (run,) = tlsync.read(tmp_path / "run", metric_names="original")

    assert (run.step_basis, run.status) == (StepBasis.RECOVERED, Status.FINISHED)
    expected = recorded(capture)
    assert run.series.keys() - {"total_flos"} == expected.keys()
    for key, values in expected.items():
        assert run.series[key].steps.tolist() == list(values), key
    losses = list(expected["loss"].values())
    assert run.series["loss"].values.tolist() == pytest.approx(losses, rel=1e-3)


@pytest.mark.parametrize("capture", CAPTURES, ids=lambda capture: capture.name)
def test_console_and_state_are_one_run_at_the_states_precision(capture):
    (run,) = tlsync.read(capture)

    assert run.step_basis is StepBasis.LOGGED
    assert run.series["train/loss"].values.tolist() == list(recorded(capture)["loss"].values())
