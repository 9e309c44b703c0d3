"""What only shows in logs of many blocks, many shapes or many names."""

import random
import string

import pytest
from text_logs import SAMPLES, fragments, only, points

from tlsync.adapters.text import reader, scan
from tlsync.adapters.text.shapes import shaped
from tlsync.errors import ReadError
from tlsync.files.file import File


def word(rng):
    return "".join(rng.choices(string.ascii_lowercase, k=8))


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_the_edges_of_pieces_change_nothing(path, monkeypatch):
    whole = [points(fragment) for fragment in fragments(path.read_bytes())]
    monkeypatch.setattr(scan, "PIECE_BYTES", 150)
    assert repr([points(fragment) for fragment in fragments(path.read_bytes())]) == repr(whole)


@pytest.mark.parametrize(
    ("head", "field", "tail"),
    [
        ("step={}", " {}={}", " note {}"),
        ("step {:6}", "  {} {:>12}", ""),
        ("iter = {}", " | {} = {}", ""),
        ("2024-03-05 10:00:00 INFO Step {}/2000:", "\t{} {}", ""),
        ("Epoch [0][{}/2000]", "  {}: {}", ", sample {}"),
        ("{{'step': {}", ", '{}': {}", "}}"),
    ],
)
@pytest.mark.parametrize(
    ("kinds", "steps"),
    [
        (["part", "aux_loss", "enc/norm"] * 10, 2000),
        (["task"] * 20, 2000),
        (["part", "aux_loss", "enc/norm"] * 100, 60),
    ],
    ids=["narrow", "one shape", "wide"],
)
def test_metrics_that_come_and_go_at_random_are_read_in_few_shapes(
    head, field, tail, kinds, steps, monkeypatch
):
    rng = random.Random(0)
    names = [f"{kind}{n}" for n, kind in enumerate(kinds)]
    rows = [
        {"loss": 0.5, "tokens": 64 * step}
        | {name: step + n / 4 for n, name in enumerate(names) if rng.random() < 0.3}
        for step in range(steps)
    ]
    text = "".join(
        head.format(step)
        + "".join(field.format(*pair) for pair in row.items())
        + tail.format(word(rng))
        + "\nSaving the model\n" * (step % 100 == 0)
        + "\n"
        for step, row in enumerate(rows)
    )
    shapes_read = []
    read_line = scan.read_line
    monkeypatch.setattr(scan, "read_line", lambda *a: shapes_read.append(a) or read_line(*a))
    read = points(only(text))
    read.pop("train/epoch", None)
    assert read == {
        f"train/{name}": {step: row[name] for step, row in enumerate(rows) if name in row}
        for name in ["loss", "tokens", *names]
    }
    assert sum(len(numbers) for _, numbers, _ in shapes_read) < 15 * (len(names) + 30)


def test_free_text_does_not_take_a_split_from_the_names_after_it():
    rng = random.Random(0)
    text = "".join(
        f"step={step} train_loss=0.5 acc=0.75{' val_loss=0.6 acc=0.25' * (step % 9 == 0)} "
        f"sample {word(rng)}\n"
        for step in range(1000)
    )
    read = points(only(text))
    assert read["train/accuracy"] == dict.fromkeys(range(1000), 0.75)
    assert read["eval/accuracy"] == dict.fromkeys(range(0, 1000, 9), 0.25)


def test_of_a_name_twice_on_a_folded_line_the_last_value_counts():
    rng = random.Random(0)
    text = "".join(f"step={n} loss=0.5 acc=0.25 acc=0.75 sample {word(rng)}\n" for n in range(1000))
    assert points(only(text))["train/accuracy"] == dict.fromkeys(range(1000), 0.75)


def test_too_many_metrics_are_refused(monkeypatch):
    monkeypatch.setattr("tlsync.adapters.text.store.MAX_METRICS", 10)
    lines = (f"step {step} loss_{n} 0.5\n" for step in range(2) for n in range(40))
    with pytest.raises(ReadError, match="distinct metrics"):
        fragments("".join(lines))


def test_names_seen_once_do_not_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr("tlsync.adapters.text.store.MAX_METRICS", 10)
    monkeypatch.setattr(scan, "PIECE_BYTES", 500)
    rng = random.Random(0)
    text = "".join(f"step {step} loss 0.5\n{word(rng)}: 0.25\n" for step in range(200))
    assert points(only(text)) == {"train/loss": dict.fromkeys(range(200), 0.5)}


def test_a_large_text_data_set_is_turned_down_from_its_sample():
    rng = random.Random(0)
    lines = (
        f"Step {n % 9}: the train lost {word(rng)} time, a loss for all.\n" for n in range(40_000)
    )
    text = "It cost 3.50 a ticket.\n" + "".join(lines)
    assert not reader.sniff(File.from_bytes(text.encode(), "stories.txt"))


def test_a_file_is_read_the_same_after_another_of_its_shape():
    for name in ("top1", "top5"):
        text = "".join(f"step {step} loss 0.5 {name} 0.25\n" for step in (1, 2, 3))
        assert set(points(only(text))) == {"train/loss", f"train/{name}"}


def test_a_long_head_is_not_repeated_for_each_field():
    line = b"1 " * 5000 + b"step 1" + b" a=1" * 5000 + b"\n"
    assert len(shaped(line, fold=True).shape_of) == 1


def test_only_the_first_rank_of_many_is_stored():
    text = "".join(
        f"[rank{rank}]: step {step} loss {rank}.5\n" for step in range(50) for rank in (2, 0, 1)
    )
    assert [len(records) for records in scan.scan([text.encode()])] == [50]
    assert points(only(text)) == {"train/loss": dict.fromkeys(range(50), 0.5)}
