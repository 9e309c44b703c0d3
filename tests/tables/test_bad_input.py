"""Cut and mutated files end in a result or a clear error."""

import json
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tlsync.adapters.tables import csv_reader, json_reader, parquet_reader
from tlsync.errors import NotALog, ReadError
from tlsync.files.file import File
from tlsync.reader import Hints

FRAME = pd.DataFrame(
    {
        "run": ["a", "a", "a", "b", "b", "b"],
        "epoch": [1, 1, 2, 1, 1, 2],
        "batch": [5, 10, 5, 5, None, 5],
        "mode": ["train", "train", "train", "train", "val", "train"],
        "loss": [0.9, 0.8, 0.7, 0.6, 0.5, 0.4],
        "time": [f"2024-05-01 10:0{minute}:00" for minute in range(6)],
    }
)
SAMPLES = {
    "csv": (csv_reader, FRAME.to_csv().encode()),
    "lines": (json_reader, FRAME.to_json(orient="records", lines=True).encode()),
    "document": (json_reader, json.dumps({"history": FRAME.to_dict("list")}).encode()),
    "parquet": (parquet_reader, FRAME.to_parquet()),
}
PIECES = [b"", b'"', b",", b"\n", b"[", b"}", b"-", b"NaN", b"1e999", b"null", b"\xff", b"\0"]
edits = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 8), st.sampled_from(PIECES)), max_size=4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sample", SAMPLES)
@settings(max_examples=150)
@given(edits, st.just(1) | st.floats(0, 1))
def test_mutations(sample, changes, kept):
    reader, content = SAMPLES[sample]
    for where, removed, inserted in changes:
        at = int(where * len(content))
        content = content[:at] + inserted + content[at + removed :]
    file = File.from_bytes(content[: int(kept * len(content))])
    with suppress(NotALog, ReadError):
        for fragment in reader.read(file, Hints()):
            assert all(len(each.steps) == len(each.values) > 0 for each in fragment.columns)
