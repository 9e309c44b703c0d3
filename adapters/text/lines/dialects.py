"""What particular frameworks print, rewritten into what any log might print."""

from collections.abc import Mapping
from typing import NamedTuple

from tlsync.adapters.text.lines.line import pattern


class Dialect(NamedTuple):
    """In a line that matches `marker`, the marker is replaced and some names get an alias."""

    marker: str
    instead: str = r"\g<0>"
    aliases: Mapping[str, str] = {}
    # The line is printed before the one that has its step.
    ahead: bool = False


DIALECTS = (
    # llm.c
    Dialect(
        r"^s:(?=# (?:trl|tel|eval):)",
        "step:",
        {"trl": "loss", "tel": "val loss", "eval": "val hellaswag", "norm": "grad_norm"},
    ),
    Dialect(r"\| (#) ms \| (#)% \w+# MFU \| (#) tok/s", r"| time: \1 | mfu: \2 | tok/s: \3"),
    Dialect(r"^HellaSwag(?: accuracy)?: #/# ?= ?(#)", r"val HellaSwag accuracy: \1"),
    Dialect(r"^(#) (train|val) (#)$", r"step \1 \2 loss \3"),
    # litgpt repeats the last validation loss on every line, and its own loggers count `iter`.
    Dialect(r"(iter #) step # (\| loss train: #), val: \S+", r"\1 \2"),
    # Megatron, and DeepSpeed's own lines, whose `step` is not the trainer's
    Dialect(r"(validation|test) loss at (iteration #|the end of training)[^|]*", r"\1 \2 "),
    Dialect(r"\b(loss) value:", r"\1:"),
    Dialect(r"^.{0,40}\bstep=#, skipped=#, lr=.*|^.{0,40}\bepoch=#/micro_step=.*", ""),
    # fairseq's `update` is a fraction of the epoch.
    Dialect(r"(epoch: #), update: #", r"\1"),
    Dialect(r"^(?:\w+ \| )?(epoch #): +# / # (?=.*num_updates)", r"\1 "),
    Dialect(
        r"^train \| epoch # \|",
        aliases={name: f"train_{name}" for name in ("loss", "nll_loss", "ppl", "accuracy")},
    ),
    # OpenMMLab
    Dialect(r"\b(Epoch|Iter)\((train|val|test)\)", r"\2 \1"),
    # Detectron2 prints each result twice, and the `copypaste` lines have more digits.
    Dialect(r"^copypaste: Task: (\w+)$", r"| \1/ | |"),
    Dialect(r"^copypaste: ", "", ahead=True),
    Dialect(r"^\| +AP +\| +AP# +\| +AP# +\|.*", ""),
    # pycocotools
    Dialect(
        r"^Average \w+ +\((A[PR])\) @\[ ?IoU=(#)(?::(#))? *\| area= *(\w+) \| maxDets= *(#) ?\]",
        r"\1@\2-\3_\4_\5",
    ),
    # Ultralytics and YOLOv5
    Dialect(
        r"\b(B|M|P)(?:ox|ask|ose)\(P +R +(mAP#) +(mAP#-#)\)",
        r"val/precision(\1)  val/recall(\1)  \2(\1)  \3(\1)",
    ),
    Dialect(r"^(Class +Images .*) P +R ", r"\1  val/precision  val/recall "),
    Dialect(r"(?<=gpu_mem) +box +obj +cls +(total)?", r"  box_loss  obj_loss  cls_loss  \1"),
    Dialect(r"^classes +(top#_acc) +(top#_acc)", r"classes  val/\1  val/\2"),
    # Caffe
    Dialect(r"^(Train|Test) net output №#: (\S+ = #).*", r"\1 net output: \2"),
    Dialect(r"^(Iteration #), Testing net.*", r"test \1"),
    # XGBoost and LightGBM number their evaluation sets.
    Dialect(r"\b(validation|valid)_(#)(?:-|s )(?=[a-z])", r"\1/set\2/"),
    Dialect(r"\b(train|valid|test|val|eval)(ing|ation)?s (?=\S+: #)", r"\1\2 "),
    # CatBoost does not name its metric.
    Dialect(
        r"^(#):(\s+learn: #.*?)(?:\s+best: .*|\s+total: .*)",
        r"iteration \1 \2",
        {"learn": "loss", "test": "test loss"},
    ),
    # PyTorch's examples count samples.
    Dialect(r"(Train Epoch: #) \[ *(#/#) \( *#%\)\]", r"\1 sample \2"),
    # Darknet
    Dialect(
        r"^(#): (#), (#) avg(?: loss)?, (#) rate,.*", r"iteration \1, loss \2, avg loss \3, lr \4"
    ),
    # Keras 1 and 2 with `verbose=2`, and a first epoch of unknown length
    Dialect(r"^#s(?: #[mu]?s/\w+)? - (?=\w+:)", ""),
    Dialect(r"^#/Unknown.*", ""),
    # Chinese
    Dialect(r"第 ?(#) ?(?:轮|个?epoch)|轮次:? ?(#)", r" epoch \1\2 "),
    Dialect(r"训练集?(?=损失|准确率|精度)", " train "),
    Dialect(r"验证集?(?=损失|准确率|精度)", " val "),
    Dialect(r"测试集?(?=损失|准确率|精度)", " test "),
)

_COMPILED = [(pattern(dialect.marker), dialect) for dialect in DIALECTS]


def translate(text: str) -> tuple[str, dict[str, str], bool]:
    """The rewritten line, its aliases, and whether it is ahead of its step."""
    aliases: dict[str, str] = {}
    ahead = False
    for marker, dialect in _COMPILED:
        if marker.search(text):
            text = marker.sub(dialect.instead, text)
            aliases |= dialect.aliases
            ahead |= dialect.ahead
    return text, aliases, ahead
