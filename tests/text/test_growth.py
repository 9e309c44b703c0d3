"""Logs that are still being written, or were cut."""

import pytest
from text_logs import SAMPLES, fragments, only, points

# In the others, a later line changes what an earlier one means, or starts another attempt.
UNSTEADY = {
    "batches-rarer-than-epochs",
    "deepspeed-chat",
    "epoch-length-on-the-summary",
    "evaluation-under-a-far-total",
    "folds",
    "lightgbm",
    "megatron-experts-and-test-set",
    "ranks-out-of-turn",
    "one-rank-lags",
    "counter-closes-its-record",
    "samples-with-their-own-counter",
    "scores-of-single-samples",
    "second-fit-starts-later",
    "resume-near-the-start",
    "resume",
    "resume-shorter-than-an-epoch",
    "restart-after-one-epoch",
    "two-scripts",
}
STEADY = [path for path in SAMPLES if path.stem not in UNSTEADY and "none-" not in path.stem]


@pytest.mark.parametrize("path", STEADY, ids=lambda path: path.stem)
def test_a_point_seen_while_watching_never_changes(path):
    lines = path.read_bytes().splitlines(keepends=True)
    final = points(only(b"".join(lines)))
    for end in range(1, len(lines) + 1):
        for fragment in fragments(b"".join(lines[:end]), live=True):
            for metric, seen in points(fragment).items():
                assert repr(list(seen.items())) == repr(list(final[metric].items())[: len(seen)])


def test_a_watched_bar_waits_for_the_next_epoch():
    bar = "8/8 [======] - 1s 9ms/step - loss: {}\n"
    text = f"Epoch 1/9\n{bar.format(0.9)}Epoch 2/9\n{bar.format(0.7)}"
    assert points(only(text, live=True))["train/loss"] == {1: 0.9}
    assert points(only(text))["train/loss"] == {1: 0.9, 2: 0.7}


@pytest.mark.parametrize(
    ("last", "is_whole"),
    [
        ("step=3 loss=0.500 lr=2.5e-05", True),
        ("step=3 loss=0.500 lr=2.5e-0", False),
        ("step=3 loss=0.500 lr=2.5e-", False),
        ("step=3 loss=0.500 lr=2.5", False),
        ("step=3 loss=0.500 lr=2.", False),
        ("step=3 loss=0.500 l", False),
        ("step=3 loss=0.5", False),
    ],
)
def test_a_last_line_without_a_newline(last, is_whole):
    fragment = only("step=1 loss=0.900 lr=2.5e-05\nstep=2 loss=0.700 lr=2.5e-05\n" + last)
    assert (3 in points(fragment)["train/loss"]) == is_whole
    assert bool(fragment.notes) != is_whole
