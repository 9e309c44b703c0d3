"""Each log in `logs/` gives the runs in the `.expected` file beside it."""

import pytest
from text_logs import SAMPLES

import tlsync
from tlsync.errors import TlsyncError


def described(path):
    try:
        runs = list(tlsync.read(path))
    except TlsyncError:
        runs = []
    lines = []
    for run in runs:
        lines.append(f"run: {run.step_basis} steps, {run.time_basis} times")
        for name, series in sorted(run.series.items()):
            pairs = zip(series.steps.tolist(), series.values.tolist(), strict=True)
            lines.append(f"  {name}  " + " ".join(f"{step}:{value:.10g}" for step, value in pairs))
    return "\n".join(lines or ["no run"]) + "\n"


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_sample(path):
    assert described(path) == path.with_suffix(".expected").read_text(encoding="utf-8")
