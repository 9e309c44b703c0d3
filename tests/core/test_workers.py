import os

import pytest

from tlsync.files.file import File
from tlsync.reading import Reading
from tlsync.report import FileReport
from tlsync.workers import in_workers


def outcomes(names, *, joining_in):
    def read(task):
        if any(file.name == "fatal" for bundle in task for file in bundle):
            os._exit(1)
        return [Reading(reports=[FileReport(bundle[0].uri, str(os.getpid()))]) for bundle in task]

    bundles = [[File.from_bytes(b"", name)] for name in names]
    tasks = (bundles[start : start + 2] for start in range(0, len(bundles), 2))
    return [r.reports[0] for r in in_workers(read, tasks, 2, joining_in=joining_in)]


@pytest.mark.parametrize("joining_in", [False, True])
def test_readings_come_in_order_wherever_they_were_read(joining_in):
    names = [f"log{n}" for n in range(200)]
    reports = outcomes(names, joining_in=joining_in)
    assert [report.path for report in reports] == names
    assert (str(os.getpid()) in {report.reason for report in reports}) == joining_in


def test_a_file_that_kills_its_worker_costs_only_itself():
    names = ["a", "b", "c", "fatal", "d", "e", "f"]
    reports = outcomes(names, joining_in=False)
    assert [(report.path, report.failed) for report in reports] == [
        (name, name == "fatal") for name in names
    ]
