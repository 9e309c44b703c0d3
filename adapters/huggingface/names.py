"""The Trainer's own metric names."""

_OF_TRAINING = ("epoch", "total_flos", "num_input_tokens_seen", "effective_tokens_per_sec")


def trainer_name(key: str) -> str:
    """The tag that the Trainer's TensorBoard callback writes for a key of its log.

    `eval_loss` is `eval/loss`, `loss` is `train/loss`, and the closing average `train_loss` is
    `train/train_loss`.
    """
    split, underscore, rest = key.partition("_")
    return f"{split}/{rest}" if underscore and split in ("eval", "test") else f"train/{key}"


def result_key(key: str, split: str) -> str:
    """The log's key for an entry of a script's closing results, which were saved as `split`.

    Scripts add results of their own (`perplexity`), and save a test set's under `eval_` keys.
    """
    prefix, _, rest = key.partition("_")
    split = "test" if split == "predict" else split
    if prefix == "predict" or (prefix == "eval" and split == "test"):
        return f"test_{rest}"
    if prefix in ("train", "eval", "test", split) or split == "train" or key in _OF_TRAINING:
        return key
    return f"{split}_{key}"
