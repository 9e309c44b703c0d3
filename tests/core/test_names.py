import pytest

from tlsync import canonical


@pytest.mark.parametrize(
    ("key", "split", "name"),
    [
        ("loss", None, "train/loss"),
        ("LOSS", "test", "test/loss"),
        ("Val Acc", "train", "eval/accuracy"),
        ("Val Acc (%)", None, "eval/accuracy"),
        ("dev_f1", None, "eval/f1"),
        ("Loss/validation", None, "eval/loss"),
        ("ValLoss", None, "eval/loss"),
        ("value_loss", None, "train/value_loss"),
        ("lr", None, "train/learning_rate"),
        ("Learning Rate", None, "train/learning_rate"),
        ("mAP50(B)", "eval", "eval/mAP50(B)"),
        ("val AR@100", None, "eval/AR@100"),
    ],
)
def test_canonical(key, split, name):
    assert canonical(key, split) == name
    assert canonical(name) == name
