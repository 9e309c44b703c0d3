"""Times tlsync and its peers as whole processes, checks each output, and prints Markdown.

With no selection, in a few minutes: every input through to-tensorboard and tlsync.read, beside
their peers. The exit status is 1 if a command failed or its output was wrong.
"""

from __future__ import annotations

import argparse
import os
import platform
import sys
import time
from collections.abc import Iterable
from itertools import groupby, product
from pathlib import Path
from random import Random, randrange
from tempfile import TemporaryDirectory

from benchmark import tables
from benchmark.inputs import INPUTS, LARGEST, Made
from benchmark.interfaces import INTERFACES, OURS, PEERS, Job
from benchmark.process import Wrong
from benchmark.stores import Stores
from benchmark.targets import MILLION, SMALL_LOG, TARGETS, Cell, Result

USUAL_INPUTS = [name for name in INPUTS if name != "text-1gb"]
USUAL_INTERFACES = [*tables.RIVALS, *tables.RIVALS.values()]
# A cell is run again, up to --repeats times, while it and its checks have taken less than this.
REPEAT_SECONDS, LARGE_REPEAT_SECONDS = 3, 8


def size(text: str) -> int:
    return int(text.upper().replace("K", "000").replace("M", "000000"))


def parse_arguments() -> argparse.Namespace:
    names = f"inputs: {' '.join(INPUTS)}. interfaces: {' '.join(INTERFACES)}."
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__, epilog=names)
    add = parser.add_argument
    only = "cross these inputs and interfaces; `ours` is all of tlsync's interfaces"
    add("--only", nargs="+", metavar="NAME", choices=[*INPUTS, *INTERFACES, "ours"], help=only)
    add("--targets", action="store_true", help="run the cells behind every must and aim")
    add("--all", action="store_true", help="every input through every interface, which takes hours")
    add("--sizes", nargs="+", type=size, metavar="POINTS", help="default: 100 1M (--all adds 10M)")
    add("--seed", type=int, default=randrange(10**6), help="default: a fresh one")
    add("--repeats", type=int, default=5, metavar="N", help="keep the best of N, for quick cells")
    add("--cpu", action="store_true", help="use CPU time, which suits a busy machine")
    return parser.parse_args()


def chosen_cells(arguments: argparse.Namespace) -> set[Cell]:
    sizes = arguments.sizes or [100, MILLION, *[10 * MILLION] * arguments.all]
    of_targets = {cell for target in TARGETS for cell in target.cells}

    def crossed(inputs: Iterable[str], interfaces: Iterable[str]) -> set[Cell]:
        cells = map(Cell._make, product(inputs, interfaces, sizes))
        return {cell for cell in cells if cell.size <= LARGEST.get(cell.input, cell.size)}

    if arguments.all:
        return crossed(INPUTS, [*OURS, *USUAL_INTERFACES]) | of_targets
    cells = of_targets if arguments.targets else set()
    if names := arguments.only:
        interfaces = [name for name in names if name in INTERFACES] + [*OURS] * ("ours" in names)
        inputs = [name for name in names if name in INPUTS]
        return cells | crossed(inputs or USUAL_INPUTS, interfaces or USUAL_INTERFACES)
    quick = {cell for cell in of_targets if cell.size == SMALL_LOG}
    return cells or crossed(USUAL_INPUTS, USUAL_INTERFACES) | quick


def measure(cell: Cell, made: Made, stores: Stores, repeats: int, cpu: bool) -> Result | None:
    if cell.interface in PEERS and not made.peer:
        return None
    results: list[Result] = []
    until = time.monotonic() + (LARGE_REPEAT_SECONDS if cell.size > MILLION else REPEAT_SECONDS)
    for _ in range(1 if cell.interface == "watch" else repeats):
        with TemporaryDirectory(prefix="tlsync-bench-") as folder:
            timing = INTERFACES[cell.interface](Job(made, Path(folder), stores))
        if timing is None:
            return None
        seconds = timing.cpu_seconds if cpu and cell.interface != "watch" else timing.seconds
        results.append(Result(seconds, timing.peak_bytes, made.tally.points, made.size))
        if time.monotonic() > until:
            break
    return min(results)


def main() -> int:
    arguments = parse_arguments()
    cells = sorted(chosen_cells(arguments), key=lambda cell: (cell.size, cell))
    results: dict[Cell, Result] = {}
    wrong: dict[Cell, str] = {}
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    print(f"Seed {arguments.seed}; {machine}.\n", flush=True)
    try:
        with TemporaryDirectory(prefix="tlsync-bench-") as home, Stores(Path(home)) as stores:
            for (name, points), group in groupby(cells, lambda cell: (cell.input, cell.size)):
                with TemporaryDirectory(dir=home) as folder:
                    # The same shapes at every size, so that sizes can be compared.
                    made = INPUTS[name](Path(folder), Random(f"{arguments.seed} {name}"), points)
                    for cell in group:
                        print(name, cell.interface, f"{points:,}", end=": ", file=sys.stderr)
                        try:
                            if result := measure(
                                cell, made, stores, arguments.repeats, arguments.cpu
                            ):
                                results[cell] = result
                            print(f"{result.seconds:.2f} s" if result else "-", file=sys.stderr)
                        except Wrong as error:
                            wrong[cell] = str(error)
                            print(error, file=sys.stderr)
    finally:
        print(tables.report(results, wrong, cpu=arguments.cpu), end="")
    return bool(wrong)


sys.exit(main())
