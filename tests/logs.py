"""Small logs with known points, for tests of the core."""

import json
import os
import subprocess
import sys
import time
from itertools import count

LONG_AGO = 1_700_000_000
_ticks = count()


def loss_at(step, seed=0):
    return round(3 / (1 + step / 200) + (step * 37 + seed * 101) % 89 / 1000, 4)


def losses(steps, seed=0):
    return [(step, loss_at(step, seed)) for step in steps]


def lines(points):
    return "".join(f"step {step} | loss {loss:.4f} | lr 0.0010\n" for step, loss in points)


def state(points, evals=()):
    history = [{"loss": loss, "epoch": step / 100, "step": step} for step, loss in points]
    history += [{"eval_loss": loss, "epoch": step / 100, "step": step} for step, loss in evals]
    history.sort(key=lambda entry: entry["step"])
    return json.dumps({"global_step": history[-1]["step"], "log_history": history}, indent=2)


def save(path, text, mode="w"):
    """Dated long ago, so that it counts as ended, and each time a little later."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode, encoding="utf-8") as file:
        file.write(text)
    moment = LONG_AGO + next(_ticks)
    os.utime(path, (moment, moment))
    return path


def append(path, text):
    return save(path, text, "a")


def points(run, metric="train/loss"):
    series = run.series[metric]
    return list(zip(series.steps.tolist(), series.values.tolist(), strict=True))


def counts(report):
    assert report.error is None
    return {outcome: number for outcome, number in report.counts.items() if number}


def command(*arguments):
    return [sys.executable, "-m", "tlsync", *map(str, arguments)]


def cli(*arguments, **how):
    done = subprocess.run(command(*arguments), capture_output=True, text=True, timeout=120, **how)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def wait_until(probe, expected, seconds=30):
    deadline = time.monotonic() + seconds
    while (found := probe()) != expected and time.monotonic() < deadline:
        time.sleep(0.05)
    assert found == expected
