"""Reading in several processes, in order."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from itertools import islice

from loky import get_reusable_executor

from tlsync.reading import Bundle, Reading
from tlsync.report import FileReport

# Only a few tasks run ahead of the sink, so memory does not grow with the archive.
AHEAD_A_WORKER = 3
AHEAD_HERE = 12

Task = list[Bundle]
Result = Future[list[Reading]]


def in_workers(
    read: Callable[[Task], list[Reading]], tasks: Iterator[Task], jobs: int, *, joining_in: bool
) -> Iterator[Reading]:
    """With `joining_in`, this process is one of the jobs: it reads whenever it would wait."""
    workers = jobs - joining_in
    # We do no linear algebra, and starting BLAS's threads takes longer than a task.
    environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ}

    def submit(task: Task) -> Result:
        # Workers outlive a call, and are replaced if credentials in the environment have changed.
        executor: Executor = get_reusable_executor(workers, env=environment)
        return executor.submit(read, task)

    def read_here(task: Task) -> Result:
        result: Result = Future()
        result.set_result(read(task))
        return result

    waiting: deque[tuple[Task, Result]] = deque()
    while True:
        room = AHEAD_A_WORKER * workers + AHEAD_HERE * joining_in - len(waiting)
        idle = AHEAD_A_WORKER * workers - sum(not result.done() for _, result in waiting)
        waiting.extend((task, submit(task)) for task in islice(tasks, min(room, idle)))
        if not waiting:
            return
        if room > idle and not waiting[0][1].done() and (task := next(tasks, None)):
            waiting.append((task, read_here(task)))
        else:
            yield from _readings(*waiting.popleft(), submit)


def _readings(task: Task, result: Result, submit: Callable[[Task], Result]) -> Iterator[Reading]:
    try:
        yield from result.result()
    except BrokenExecutor:
        # A worker died and took every waiting task with it. Find the culprit one by one.
        for bundle in task:
            try:
                yield from submit([bundle]).result()
            except BrokenExecutor:
                reason = "the process reading it died, perhaps out of memory; try --jobs 1"
                yield Reading(reports=[FileReport(f.uri, reason, failed=True) for f in bundle])
