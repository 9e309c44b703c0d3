"""Text logs, in line shapes chosen from the seed."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from random import Random

from benchmark.curves import Curves

START = 1_700_000_000
_EXTRAS = ["accuracy", "grad_norm", "entropy", "kl", "recall", "reward", "aux_loss", "dice"]
_PARTS = ["attn", "mlp", "embed", "head", "gate", "router", "proj", "conv", "pool", "critic"]
_NOISE = [
    "Saving a snapshot to /data/work/snapshot-{}.pt\n",
    "WARNING the loader was starved on shard {}\n",
    "UserWarning: this operator has no deterministic implementation on the current device\n",
    "Flushing the cache of worker {}, which may take a moment\n",
]

# What is written for one step, given its line.
Around = Callable[[Random, int, int, str], str]


def metric_names(rng: Random, count: int) -> list[str]:
    if count <= len(_EXTRAS):
        return ["loss", *rng.sample(_EXTRAS, count - 1)]
    many = ["_".join(words) for words in product(["enc", "dec", "ema"], _PARTS, _EXTRAS)]
    return ["loss", *rng.sample(many, count - 1)]


@dataclass
class Shape:
    counter: str
    assign: str
    separator: str

    @classmethod
    def random(cls, rng: Random) -> Shape:
        return cls(
            rng.choice(["step", "Step", "iter", "iteration", "global_step"]),
            rng.choice(["=", ": ", " ", " = "]),
            rng.choice([" ", ", ", " | ", "\t", " - ", "; "]),
        )

    def line(self, step: int, metrics: dict[str, float]) -> str:
        pairs = [f"{name}{self.assign}{value}" for name, value in metrics.items()]
        return self.separator.join([f"{self.counter}{self.assign}{step}", *pairs]) + "\n"

    def pattern(self, curves: Curves) -> str:
        """What a user would write: a group a metric if there are few, or else one for any pair."""
        assign, number = re.escape(self.assign), r"[-+.\de]+"
        if len(curves.names) > len(_EXTRAS):
            return rf"(\w+){assign}({number})"
        groups = [f"{name}{assign}(?P<{name}>{number})" for name in curves.names]
        return re.escape(self.separator).join([rf"{self.counter}{assign}(?P<step>\d+)", *groups])


def bare(rng: Random, step: int, total: int, line: str) -> str:
    return line


def noisy(rng: Random, step: int, total: int, line: str) -> str:
    prefix = time.strftime("%Y-%m-%d %H:%M:%S INFO ", time.gmtime(START + step))
    noise = prefix + rng.choice(_NOISE).format(rng.randrange(500)) if rng.random() < 0.5 else ""
    return noise + prefix + line


def drowned(rng: Random, step: int, total: int, line: str) -> str:
    """4 kB a line, which makes a million points a gigabyte."""
    return _NOISE[2] * 47 + line


def barred(rng: Random, step: int, total: int, line: str) -> str:
    return f"{bar(step, total)}\r{' ' * 70}\r{line}"


def ranked(rng: Random, step: int, total: int, line: str) -> str:
    return "".join(f"[rank{rank}]: {line}" for rank in rng.sample(range(4), 4))


def bar(step: int, total: int) -> str:
    filled = "█" * (10 * step // total)
    clock = f"{_clock(step // 4)}<{_clock((total - step) // 4)}"
    return f"\r{100 * step // total:3}%|{filled:10}| {step}/{total} [{clock},  4.00it/s]"


def _clock(seconds: int) -> str:
    hours, minutes = divmod(seconds // 60, 60)
    return f"{f'{hours}:' if hours else ''}{minutes:02}:{seconds % 60:02}"


def records(rng: Random, curves: Curves, shape: Shape, around: Around = bare) -> Iterator[str]:
    total = int(curves.steps[-1])
    for step, metrics in curves.rows():
        yield around(rng, step, total, shape.line(step, metrics))


def trainer_records(curves: Curves) -> Iterator[str]:
    """A frame a step, and the Trainer's dict where it logs."""
    total, done = int(curves.steps[-1]), 0
    yield bar(0, total)
    for step, metrics in curves.rows():
        frames = "".join(bar(each, total) for each in range(done + 1, step + 1))
        yield f"{frames}\r{' ' * 70}\r{metrics}\n{bar(step, total)}"
        done = step
    yield "\n"
