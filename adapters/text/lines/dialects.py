"""What particular frameworks print, rewritten into what any log might print."""

from collections.abc import Mapping
from typing import NamedTuple

from tlsync.adapters.text.lines.line import pattern


class Dialect(NamedTuple):
    """In a line that matches `marker`, the marker is replaced and some names get an alias."""

    # Every such line holds this, in lower case. Most markers are then never compiled.
    word: str
    marker: str
    instead: str = r"\g<0>"
    aliases: Mapping[str, str] = {}
    # The line is printed before the one that has its step.
    ahead: bool = False


_OF_A_METRIC = "(?=集?上?的? ?(?:平均)?(?:损失|[准正]确率|精度|loss|acc))"

DIALECTS = (
    # llm.c
    Dialect(
        "s:",
        r"^s:(?=# (?:trl|tel|eval):)",
        "step:",
        {"trl": "loss", "tel": "val loss", "eval": "val hellaswag", "norm": "grad_norm"},
    ),
    Dialect("mfu", r"\| (#) ms \| (#)% \w+# MFU \| (#) tok/s", r"| time: \1 | mfu: \2 | tok/s: \3"),
    Dialect(" tok/s)", r"(?:\(acc #\) )?\((#) ms, (#) tok/s\)", r"| time: \1 | tok/s: \2"),
    Dialect("hellaswag", r"^HellaSwag(?: accuracy)?: #/# ?= ?(#)", r"val HellaSwag accuracy: \1"),
    Dialect(" ", r"^(#) (train|val) (#)$", r"\1 \2 loss \3"),
    Dialect("hella", r"^(#) hella (#)$", r"\1 val hellaswag \2"),
    # nanochat
    Dialect("-shot", r"^Evaluating: ([\w#]+) \(#-shot.* (accuracy: #).*", r"val \1 \2"),
    # litgpt repeats the last validation loss on every line, and its own loggers count `iter`.
    Dialect("loss train", r"(iter #) step # (\| loss train: #), val: \S+", r"\1 \2"),
    Dialect("iter time", r"^(iter #) step #:", r"\1:"),
    # Megatron and DeepSpeed
    Dialect(
        " at ",
        r"\w+ (?:loss|results) at (?:iteration # on|the end of training for) (val|test)[^|]*",
        r"end of training, \1 ",
    ),
    Dialect("value:", r"(loss|ppl) value:", r"\1:"),
    Dialect("skipped=", r"^.{0,40}\b(step=#), skipped=#, lr=\[(#).*", r"\1 deepspeed_lr=\2"),
    Dialect("micro_step=", r"^.{0,40}\bepoch=#/micro_step=.*", ""),
    # fairseq's `update` is a fraction of the epoch.
    Dialect("update:", r"(epoch: #), update: #", r"\1"),
    Dialect(
        "num_updates",
        r"^(?:train )?(?:\| )?epoch # \| loss ",
        aliases={name: f"train_{name}" for name in ("loss", "nll_loss", "ppl", "accuracy")},
    ),
    # Marian
    Dialect(": up. ", r"Ep\. (#) : Up\. (#) :(?: Sen\. [#,]+ :)?", r"epoch \1, update \2,"),
    # PaddleOCR
    Dialect("cur metric", r"^cur metric,", "eval,"),
    # ESPnet
    Dialect("epoch", r"^(#)epoch results:", r"epoch \1,"),
    Dialect("epoch:train", r"^(#)epoch:train:#-(#)batch:", r"epoch \1 batch \2,"),
    # Composer's `time/` values count from 0, beside its own counter.
    Dialect("train time/", r"^Train time/.*", ""),
    # torchtune's bar is described as `epoch|step|Loss`.
    Dialect("|loss:", r"^(#)\|(#)\|Loss: (#)[^\]]*\]?", r"epoch \1 step \2 Loss: \3 |"),
    # OpenRLHF
    Dialect("stage of", r"^Eval stage of \w+ #", "Eval"),
    # skorch marks its checkpoints in a column that is otherwise blank.
    Dialect(" cp ", r"^(epoch .*) cp ", r"\1"),
    Dialect(" + ", r"^(#(?: +#)+) +\+ ", r"\1 "),
    # OpenMMLab
    Dialect("(", r"\b(\w+)\((train|val|test)\)", r"\2 \1"),
    Dialect("_copypaste", r"\w+_copypaste: [#\s]+", ""),
    # Detectron2 prints each result twice, and the `copypaste` lines have more digits.
    Dialect("copypaste", r"^copypaste: Task: (\w+)$", r"| \1/ | |"),
    Dialect("copypaste", r"^copypaste: ", "", ahead=True),
    Dialect("ap", r"^\| +AP +\| +AP# +\| +AP# +\|.*", ""),
    # Of MLPerf's audit lines, only one kind is no setting.
    Dialect("mlpv", r"^MLPv#.* (eval_accuracy): (.*)\bvalue:", r"\2\1:"),
    Dialect(
        "mllog",
        r"^MLLOG.{0,200} key: (eval_(?!st)\w+|train_loss), value: (#),.*\b(epoch|step)_\w+: (#).*",
        r"\3 \4, \1: \2",
    ),
    Dialect("ml", r"^ML(?:Pv#|LOG).*", ""),
    # W&B ends with a summary of the last values.
    Dialect("wandb:", r"^wandb: .*", ""),
    # pycocotools
    Dialect("done (t=", r"^DONE \(t=#s\).*", ""),
    Dialect(
        "iou=",
        r"^Average \w+ +\((A[PR])\) @\[ ?IoU=(#)(?::(#))? *\| area= *(\w+) \| maxDets= *(#) ?\]",
        r"\1@\2-\3_\4_\5",
    ),
    # Ultralytics and YOLOv5
    Dialect(
        "map",
        r"\b(B|M|P)(?:ox|ask|ose)\(P +R +(mAP#) +(mAP#-#)\)",
        r"val/precision(\1)  val/recall(\1)  \2(\1)  \3(\1)",
    ),
    Dialect("images", r"^(Class +Images .*) P +R ", r"\1  val/precision  val/recall "),
    Dialect(
        "gpu_mem", r"(?<=gpu_mem) +box +obj +cls +(total)?", r"  box_loss  obj_loss  cls_loss  \1"
    ),
    # YOLOv5's `results.txt` has no header. Some forks add a loss before the total.
    Dialect(
        "g  ",
        rf"^(#/#) +#G{' +(#)' * 3}(?: +#)? +(#) +# +#{' +(#)' * 7}$",
        r"epoch \1, box_loss: \2, obj_loss: \3, cls_loss: \4, total: \5, val/precision: \6, "
        r"val/recall: \7, mAP50: \8, mAP50-95: \9, "
        r"val/box_loss: \10, val/obj_loss: \11, val/cls_loss: \12",
    ),
    # GluonCV's bare values are accuracies.
    Dialect(" val=", r"\b(train=# val=#) loss=", r"\1 train loss="),
    # Two widely copied scripts of reinforcement learning
    Dialect("num timesteps", r"^Updates #, num timesteps (#), FPS ", r"timestep \1, fps: "),
    Dialect("total t:", r"^Total T:", "timestep"),
    # Gym's examples
    Dialect("finished after", r"(episode #) finished after (#) \w*steps", r"\1, length: \2"),
    # Caffe
    Dialect("net output", r"^(Train|Test) net output №#: (\S+ = #).*", r"\1 net output: \2"),
    # XGBoost and LightGBM number their evaluation sets.
    Dialect("valid", r"\b(validation|valid)_(#)(?:-|s )(?=[a-z])", r"\1/set\2/"),
    Dialect("s ", r"\b(train|valid|test|val|eval)(ing|ation)?s (?=\S+: #)", r"\1\2 "),
    # CatBoost does not name its metric.
    Dialect(
        "learn:",
        r"^(#):(\s+learn: #.*?)(?:\s+best: .*|\s+total: .*)",
        r"iteration \1 \2",
        {"learn": "loss", "test": "test loss"},
    ),
    # PyTorch's examples count samples.
    Dialect("train epoch", r"(Train Epoch: #) \[ *(#/#) \( *#%\)\]", r"\1 samples_seen \2"),
    # The bar of many CIFAR scripts has its counter last.
    Dialect("| tot:", r"^\[[=>. ]+\] +Step: [^|]*\| Tot: [^|]*\|(.*) (#/#)$", r"\2 [=] - \1"),
    Dialect(" saved,", r"^(?:snapshot|checkpoint) (#) saved,", r"step \1,"),
    # TFLearn ends each record with the samples seen in the epoch.
    Dialect("-- iter:", r"-- iter: #/#$", ""),
    # Tacotron puts the step between a name and its value.
    Dialect(" loss ", r"^(\w+ loss) (#)(?:: +| (?=# Grad Norm))(?=#)", r"step \2 \1: "),
    # Darknet
    Dialect(
        " rate,",
        r"^(#): (#), (#) avg(?: loss)?, (#) rate,.*",
        r"iteration \1, loss \2, avg loss \3, lr \4",
    ),
    # Keras' first epoch, if its length is unknown
    Dialect("unknown", r"^#/Unknown.*", ""),
    # Home-made abbreviations
    Dialect("tr", r"\b(?:tr[_ ]?|train)(?=loss|acc)", "train_"),
    # Not `v_loss`, which in reinforcement learning is the value function's.
    Dialect("v", r"\b(?:(?:va|vl|vld)[_.]?|v\.?|val|valid)(?=loss|acc)", "val_"),
    Dialect("t", r"\b(?:(?:te|ts|tst)[_ ]?|test)(?=loss|acc)", "test_"),
    # Chinese
    Dialect("当前", "当前", " "),
    Dialect("迭代", r"迭代(?:次数)?:? ?(#)", r" iteration \1 "),
    Dialect("数", r"(?:训练次数|步数):? ?(#)", r" step \1 "),
    Dialect("轮", r"第 ?(#) ?轮|轮次:? ?(#)", r" epoch \1\2 "),
    Dialect("第", r"第 ?(#) ?[个次]? ?(epoch|batch|step)的?", r" \2 \1 "),
    Dialect("训练", rf"\w{{0,4}}训练{_OF_A_METRIC}", r" train \g<0>"),
    Dialect("验证", rf"\w{{0,4}}验证{_OF_A_METRIC}", r" val \g<0>"),
    Dialect("测试", rf"\w{{0,4}}测试{_OF_A_METRIC}", r" test \g<0>"),
)


def translate(text: str) -> tuple[str, dict[str, str], bool]:
    """The rewritten line, its aliases, and whether it is ahead of its step."""
    aliases: dict[str, str] = {}
    ahead = False
    lowered = text.lower()
    for dialect in DIALECTS:
        if dialect.word in lowered and (marker := pattern(dialect.marker)).search(text):
            text = marker.sub(dialect.instead, text)
            aliases |= dialect.aliases
            ahead |= dialect.ahead
    return text, aliases, ahead
