"""Damaged input ends in a result or a clear error."""

from contextlib import suppress
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from trainer_logs import folder_of
from trainer_simulation import Job, Settings

from tlsync.adapters.huggingface import console, results, state
from tlsync.errors import NotALog, ReadError
from tlsync.reader import Hints

CAPTURES = Path(__file__).parent / "captures"
SAMPLES = [
    *(path.read_bytes() for path in sorted(CAPTURES.glob("*/*"))),
    Job(Settings(capture="pasted", evaluation=50, killed=0.7, resumed=0.5))
    .run()
    .files()["job.out"],
    b'{"epoch": 2.0, "eval_loss": NaN, "eval_samples": 9, "train_loss": 0.5}',
]
INSERTS = [
    *(b"", b"0", b"-", b"nan", b"inf", b"1e308", b"9" * 30, b"\xff", b"\n", b"\r"),
    *(b"{", b"}", b"[", b"]", b"'", b'"', b"\\", b",", b"'step': 5, "),
]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 4, 300]), st.sampled_from(INSERTS))
)


def read_damaged(content, edits, kept):
    for place, length, insert in edits:
        at = int(place * len(content))
        content = content[:at] + insert + content[at + length :]
    (file,) = folder_of({"all_results.json": content[: int(kept * len(content))]})
    for reader in (state, results, console):
        with suppress(NotALog, ReadError):
            for fragment in reader.read(file, Hints()) if reader.sniff(file) else ():
                for column in fragment.columns:
                    assert len(column.steps) == len(column.values) > 0
                    assert column.steps.min() >= 0


@settings(max_examples=300)
@given(st.sampled_from(SAMPLES), EDITS, st.just(1) | st.floats(0, 1))
def test_mutated_or_cut_files(content, edits, kept):
    read_damaged(content, edits, kept)
