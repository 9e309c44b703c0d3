"""The Trainer's own metric names."""


def trainer_name(key: str) -> str:
    """The tag that the Trainer's TensorBoard callback writes for a key of its log.

    `eval_loss` is `eval/loss`, `loss` is `train/loss`, and the closing average `train_loss` is
    `train/train_loss`.
    """
    split, underscore, rest = key.partition("_")
    return f"{split}/{rest}" if underscore and split in ("eval", "test") else f"train/{key}"
