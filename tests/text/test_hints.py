import pytest
from text_logs import only, points

from tlsync.errors import UsageError
from tlsync.model import StepBasis


def test_a_pattern_reads_what_has_no_labels():
    text = "7;0.9;12\nnoise\n14;0.6;n/a\n21;nan;31\n"
    read = points(only(text, pattern=r"^(?P<step>\d+);(?P<loss>[^;]+);(?P<val_acc>\S+)"))
    assert repr(read["train/loss"]) == "{7: 0.9, 14: 0.6, 21: nan}"
    assert read["eval/accuracy"] == {7: 12, 21: 31}


def test_a_pattern_may_find_the_counter_on_another_line():
    fragment = only("E1\nq 0.5\nE2\nq 0.4\n", pattern=r"E(?P<epoch>\d+)|q (?P<q>\S+)")
    assert points(fragment)["train/q"] == {1: 0.5, 2: 0.4}


def test_a_pattern_without_a_counter_numbers_its_matches():
    fragment = only("q 0.5\nq 0.5\nq 0.5\nq 0.4\n", pattern=r"q (?P<q>\S+)")
    assert fragment.step_basis is StepBasis.ORDINAL
    assert points(fragment)["train/q"] == {1: 0.5, 2: 0.5, 3: 0.5, 4: 0.4}


@pytest.mark.parametrize("pattern", ["(?P<loss>", r"(?P<step>\d+) (\S+)"])
def test_an_unusable_pattern_is_named(pattern):
    with pytest.raises(UsageError, match="--pattern"):
        only("step 1 loss 0.5\n", pattern=pattern)


def test_log_every_settles_numbered_records():
    fragment = only("loss: 0.9\nloss: 0.7\nval_loss: 0.8\n", log_every=50)
    assert fragment.step_basis is StepBasis.RECOVERED
    assert points(fragment) == {"train/loss": {50: 0.9, 100: 0.7}, "eval/loss": {100: 0.8}}


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("Epoch 0 loss 0.9\nEpoch 1 loss 0.7\n", [250, 500]),
        ("[1, 200] loss: 0.9\n[2, 200] loss: 0.7\n", [200, 450]),
        ("epoch 0.5 loss 0.9\nepoch 1.0 loss 0.7\n", [125, 250]),
    ],
)
def test_steps_per_epoch_turns_epochs_into_steps(text, steps):
    fragment = only(text, steps_per_epoch=250)
    assert fragment.step_basis is StepBasis.RECOVERED
    assert list(points(fragment)["train/loss"]) == steps


def test_a_pattern_reads_decimal_commas_and_thousands():
    fragment = only("1,000;0,25\n2,000;0,125\n", pattern=r"(?P<step>\S+);(?P<loss>\S+)")
    assert points(fragment)["train/loss"] == {1000: 0.25, 2000: 0.125}
