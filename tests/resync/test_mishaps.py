import subprocess

import kills
import pytest
from logs import command, counts, lines, losses, save


@pytest.mark.slow
@pytest.mark.parametrize("kind", kills.KINDS)
def test_a_killed_sync_is_finished_by_the_next(kind, tmp_path):
    kills.survive(kind, 5, tmp_path)


@pytest.mark.parametrize(
    "kind", [pytest.param(k, marks=[pytest.mark.slow] * (k != "events")) for k in kills.KINDS]
)
def test_syncs_at_the_same_time_make_no_duplicates(kind, logs, tmp_path):
    expected = {f"job{index}": losses(range(1, 200), index) for index in range(8)}
    for name, curve in expected.items():
        save(logs / f"{name}.log", lines(curve))
    with kills.destinations(kind, tmp_path) as new_destination:
        sink = new_destination(tmp_path)
        syncs = [subprocess.Popen(command(*sink.arguments, logs), cwd=tmp_path) for _ in range(3)]
        assert [sync.wait(timeout=180) for sync in syncs] == [0, 0, 0]
        assert sink.curves() == expected


def test_a_full_disk_fails_the_sync_and_the_next_one_finishes_it(sink, logs):
    import resource

    def little_room():
        limit = sum(path.stat().st_size for path in sink.snapshot() if path.is_file()) + 50_000
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    save(logs / "job.log", lines(losses(range(1, 11))))
    sink.sync(logs)
    curve = losses(range(1, 5001))
    save(logs / "job.log", lines(curve))
    full = subprocess.run(
        command(*sink.arguments, logs), preexec_fn=little_room, capture_output=True, text=True
    )
    assert (full.returncode, "Traceback" in full.stderr) == (1, False)
    assert counts(sink.sync(logs)) == {"extended": 1}
    assert sink.curves() == {"job": curve}
