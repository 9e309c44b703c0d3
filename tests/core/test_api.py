import ast
import math
import re
from pathlib import Path

import numpy as np
import pytest
from logs import lines, losses, points, save, state

import tlsync
from tlsync.record import FORMAT_VERSION, Record

ROOT = Path(__file__).parents[2]
TEN = losses(range(10, 101, 10))


@pytest.fixture
def run(tmp_path):
    return next(tlsync.read(save(tmp_path / "trainer_state.json", state(TEN, [(55, math.nan)]))))


def test_steps_gives_the_run_row_by_row(run):
    rows = list(run.steps())
    assert [row.step for row in rows] == sorted([55, *dict(TEN)])
    assert rows[0].epoch == 0.1
    assert rows[0].metrics == {"train/loss": TEN[0][1], "train/epoch": 0.1}
    assert math.isnan(rows[5].metrics["eval/loss"])


def test_a_frame_makes_the_same_run_again(run):
    frame = run.to_frame()
    assert frame.index.name == "step"
    assert list(frame["train/loss"].dropna().items()) == TEN
    again = tlsync.from_frame(frame, "again", params={"layers": 2})
    assert (again.name, again.params, points(again)) == ("again", {"layers": 2}, TEN)


def test_a_run_shows_itself_in_a_notebook_as_text(run):
    run.name = "<script>"
    assert "train/loss" in run._repr_html_()
    assert "<script>" not in run._repr_html_()


def test_a_run_made_by_hand_is_checked(tmp_path):
    series = tlsync.Series(np.array([2, 1]), np.ones(2), np.ones(2))
    with pytest.raises(tlsync.UsageError, match="strictly increase"):
        tlsync.to_tensorboard(tlsync.Run("own", {"loss": series}), tmp_path)


def test_a_broken_log_raises_after_the_good_ones(tmp_path):
    save(tmp_path / "a" / "trainer_state.json", state(TEN)[:60])
    save(tmp_path / "b" / "train.log", lines(TEN))
    runs = tlsync.read(tmp_path)
    assert next(runs).name == "b"
    with pytest.raises(tlsync.ReadError, match=r"trainer_state\.json"):
        next(runs)


def test_the_result_is_the_same_at_any_number_of_jobs(tmp_path):
    for index in range(50):
        save(tmp_path / "pile" / f"job-{index}.log", lines(losses(range(1, 9), index)))
        save(tmp_path / f"run{index}" / "trainer_state.json", state(losses(range(1, 9), index)))
    save(tmp_path / "pile" / "job-7-resumed.log", lines(losses(range(9, 12), 7)))
    one, three = ([(r.name, points(r)) for r in tlsync.read(tmp_path, jobs=n)] for n in (1, 3))
    assert one == three
    assert (len(one), dict(one)["pile/job-7"]) == (100, losses(range(1, 12), 7))


def test_every_public_name_loads():
    assert all(getattr(tlsync, name) for name in tlsync.__all__)


def test_a_record_of_the_first_format_opens():
    record = Record.decode((Path(__file__).parent / "record-1.json").read_bytes())
    assert record.marks["train/loss"].last_step == 100
    assert (record.sources[0].reader, record.sources[0].length) == ("text", 10)


def test_a_record_from_a_later_release_is_refused():
    with pytest.raises(tlsync.TlsyncError, match="upgrade tlsync"):
        Record.decode(Record(version=FORMAT_VERSION + 1).encode())


def test_only_the_front_door_names_an_adapter():
    def imports(path):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                yield from (f"{getattr(node, 'module', '')}.{alias.name}" for alias in node.names)

    core = (path for path in (ROOT / "sync").rglob("*.py"))
    naming = [path for path in core if any("tlsync.adapters" in name for name in imports(path))]
    assert naming == [ROOT / "sync" / "api.py"]
    upward = ("tlsync.api", "tlsync.cli", "tlsync.pipeline", "tlsync.reconcile", "tlsync.scan")
    for path in (ROOT / "adapters").rglob("*.py"):
        assert not [name for name in imports(path) if name.startswith(upward)], path


def test_no_pattern_repeats_a_group_possessively():
    """Python before 3.11.5 (Debian 12 has 3.11.2) matches those wrongly. Atomic groups work."""
    sources = (path for folder in ("sync", "adapters") for path in (ROOT / folder).rglob("*.py"))
    possessive = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")
    assert [path.name for path in sources if possessive.search(path.read_text())] == []
