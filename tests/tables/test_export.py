"""`export`, Parquet and DataFrames, and the way back from each."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tlsync
from tlsync.adapters.tables.dataframe import fragments_of_frame
from tlsync.adapters.tables.export import write_table
from tlsync.errors import SinkError, UsageError
from tlsync.model import Run, Series

SUFFIXES = [".csv", ".jsonl", ".parquet"]


def series(values, first_step=0):
    steps = first_step + 10 * np.arange(len(values))
    return Series(steps, np.array(values, float), 1.7e9 + steps / 3)


def points(run):
    return {
        name: (
            each.steps.tolist(),
            list(map(repr, (each.values + 0).tolist())),
            each.times.tolist(),
        )
        for name, each in run.series.items()
    }


@pytest.fixture
def run():
    curves = {"loss": series([0.5, np.nan, -np.inf]), "train/epoch": series([0.25])}
    return Run("sweep/a", curves, epoch_metric="train/epoch")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_other_programs_read_the_export(tmp_path, run, suffix):
    out = tmp_path / f"points{suffix}"
    write_table([run], str(out))
    if suffix == ".jsonl":
        frame = pd.DataFrame(map(json.loads, out.read_text().splitlines()))
    else:
        frame = pd.read_csv(out) if suffix == ".csv" else pd.read_parquet(out)
    assert list(frame) == ["run", "metric", "step", "value", "epoch", "wall_time"]
    np.testing.assert_equal(frame["value"].to_numpy(), [0.5, np.nan, -np.inf, 0.25])
    np.testing.assert_equal(frame["epoch"].to_numpy(), [0.25, np.nan, np.nan, 0.25])


names = st.sampled_from(["step", "nan", "007", "NA", "'=x", " a ", 'q"', "a,b;c", "x\ny", "é|\t"])


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=25)
@given(st.dictionaries(names, st.lists(st.floats(), min_size=1, max_size=3), min_size=1))
def test_an_export_reads_back_unchanged(tmp_path, suffix, metrics):
    curves = {name: series(values, 50) for name, values in metrics.items()}
    runs = [Run(name, curves) for name in ("sweep/a", "1.10", "=cmd")]
    write_table(runs, str(out := tmp_path / f"points{suffix}"))
    assert {r.name: points(r) for r in tlsync.read(out)} == {r.name: points(r) for r in runs}


def test_an_export_sorted_by_step_still_reads(tmp_path):
    run = Run("a", {"loss": series([3, 2, 1, 0]), "gain": series([5, 6])})
    write_table([run], str(out := tmp_path / "points.csv"))
    header, *rows = out.read_text().splitlines(keepends=True)
    out.write_text(header + "".join(sorted(rows, key=lambda row: row.split(",")[2])))
    assert list(map(points, tlsync.read(out))) == [points(run)]


def test_formulas_stay_text(tmp_path):
    write_table([Run("=1+1", {"@x;=2": series([1])})], str(tmp_path / "out.csv"))
    assert (tmp_path / "out.csv").read_text().splitlines()[1].startswith("'=1+1,\"'@x;=2\",")


def test_the_file_appears_whole_or_not_at_all(tmp_path, run):
    def interrupted():
        yield run
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_table(interrupted(), str(tmp_path / "out.csv"))
    write_table([], str(tmp_path / "out.csv"))
    assert list(tmp_path.iterdir()) == []


def test_bad_destinations(tmp_path, run):
    runs = iter([run])
    with pytest.raises(UsageError, match="parquet"):
        write_table(runs, "out.xlsx")
    assert list(runs) == [run]
    (tmp_path / "file").touch()
    with pytest.raises(SinkError, match="cannot write"):
        write_table([run], str(tmp_path / "file" / "out.csv"))


def test_a_wide_parquet_file(tmp_path):
    moments = pd.to_datetime([1_700_000_000, 1_700_000_060], unit="s", utc=True)
    columns = {"timestamp": moments, "val": [{"loss": 0.5}, None], "ids": [[1, 2], [3]]}
    frame = pd.DataFrame({"step": [5, 10], "loss": np.float32([0.75, 0.5]), **columns})
    frame.set_index("step").to_parquet(tmp_path / "log.parquet")
    (run,) = tlsync.read(tmp_path)
    assert points(run) == {
        "train/loss": ([5, 10], ["0.75", "0.5"], [1_700_000_000, 1_700_000_060]),
        "eval/loss": ([5], ["0.5"], [1_700_000_000]),
    }


def test_a_runs_frame_comes_back_unchanged():
    run = Run("a", {"Val Loss": series([1, np.inf]), "rank": series([3, 3, 3])})
    (fragment,) = fragments_of_frame(run.to_frame())
    back = {c.name: Series(c.steps, c.values, c.times) for c in fragment.columns}
    assert points(Run("a", back)) == points(run)


@pytest.mark.parametrize(
    ("frame", "steps"),
    [
        (pd.DataFrame({"step": [5, 10], "gap": [2, 1]}), [5, 10]),
        (pd.DataFrame({"gap": [2, 1]}, pd.Index([5, 10], name="iteration")), [5, 10]),
        (pd.DataFrame({"gap": [2, 1]}, [5, 10]), [5, 10]),
        (pd.DataFrame({"gap": [2, "1"]}), [1, 2]),
        (
            pd.DataFrame({"step": [5, 10], "metric": pd.Categorical(["gap"] * 2), "value": [2, 1]}),
            [5, 10],
        ),
    ],
)
def test_a_users_frame(frame, steps):
    ((column,),) = (fragment.columns for fragment in fragments_of_frame(frame))
    assert (column.name, column.steps.tolist(), column.values.tolist()) == (
        "train/gap",
        steps,
        [2, 1],
    )


def test_a_frame_without_numbers_is_a_usage_error():
    with pytest.raises(UsageError, match="no metric"):
        fragments_of_frame(pd.DataFrame({"word": ["a", "b"]}))
