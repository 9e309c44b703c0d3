"""The words that training logs share."""

import re
from functools import lru_cache

from tlsync.names import split_of

# Patterns here must suit both `re` and RE2. These stems count anywhere in a name, as in `mlogloss`.
_LOSS_STEMS = "loss|perplex|reward|elbo|损失|損失|손실|отер[ия]|verlust"
_OTHER_STEMS = (
    "accura|precision|recall|entropy|score|likelihood|error|准确率|正确率|精度|정확도|очность"
)
# These count only as a word of their own.
_LOSS_WORDS = (
    "cost|ppl|nll|mse|rmse|mae|bp[bcd]|rew|returns?|objective|xent|fitness|perte|perda|pérdida"
)
_OTHER_WORDS = (
    "m?acc[s@]?|aacc|prec|top|err|auc|auroc|aucpr|f1|m?iou|m?dice|m?a[pr][sml]?|bleu|rouge[l]?"
    "|[wc]er|psnr|ssim|lpips|fid|kld?|ndcg|mrr|hr|r2|l[12]|mape|corr|mcc|eer|ce|bce"
    "|hits?|mr|rank [15]|dsc|jaccard|auprc|fb1|hmean|kappa|pearson|spearman|meteor|cider|nmi|ari"
)
_COUNTER_STEMS = "epoch|step|iter|batch|episode|update|round|poca|poque|поха|에폭|에포크|エポック"

_METRIC_CUE = (
    rf"{_LOSS_STEMS}|{_OTHER_STEMS}"
    rf"|(?:^|[^a-z\x00])(?:{_LOSS_WORDS}|{_OTHER_WORDS}|lr)(?:$|[^a-z])"
)
# The cues are for shapes, in which \x00 is a number.
RECORD_CUE = rf"(?i)(?:{_METRIC_CUE}|{_COUNTER_STEMS}|轮)[^\x00]{{0,50}}\x00"
# What else is worth reading unless it is prose: a heading, a labelled number, a row or a rule.
OTHER_CUE = (
    rf"(?i){_METRIC_CUE}|{_COUNTER_STEMS}|\b(?:train|e?val|test|optimiz|stop|copypaste|traceback)|轮"
    r"|(?:[:=|]|│)\s*\x00|\x00[\s,]+(?:\w+ )?\x00|/\s*\||^\s*[-+|]{2}|^\s*\x00\s*$"
)
PROSE_CUE = r"(?:[A-Za-z']+,? ){9}|(?:\x00[a-f]+){3}"

_LOSS = re.compile(rf"{_LOSS_STEMS}|\b(?:{_LOSS_WORDS})\d*\b")
_METRIC = re.compile(rf"{_LOSS.pattern}|{_OTHER_STEMS}|\b(?:{_OTHER_WORDS})\d*\b")
_SETTING_OF_A_METRIC = re.compile(
    r"\b(?:scale|weights?|coeff?|lambda|type|thresh\w*|code|k|errors)$|packet"
    r"|\bstop loss|\bloss limit|^len "
    # What something costs in time
    r"|\b(?:time|reader|batch) cost\b|\bcost time\b"
)
_ABOUT_THE_OPTIMIZER = re.compile(r"\b(?:lr|learning ?rate|g(?:rad)? ?norm|mem\w*)\b")
_HELD_OUT_BY_NATURE = re.compile(r"^(?:bbox |segm |coco )?m?a[pr][sml]?\d*\b")
_NO_METRIC = re.compile(
    r"\b(?:eta|etc|estimated|remain\w*|complete|progress|left|pid|port|rank|seed|v num"
    r"|fold|trial|date|timestamp|line|version|workers?|cuda|id|idx|index|instances|labels"
    r"|targets|support|patience|parameters|params(?! norm)|epochs|warmup|freq|interval|period"
    r"|(?:batch|img|image|world|vocab|input) ?size|bsz|bs|max (?:iter|step)s?)\b"
    r"|\b(?:size|wall|device|seq ?len|images|(?<!consumed )samples|examples)$"
    r"|^(?:gpu|node|client|run|n|num|count|iterations|steps|batches|total time)$"
)
_MONEY = frozenset({"profit", "pnl", "balance", "drawdown", "equity", "price"})
_TIMING = re.compile(r"time|\b(?:m?s|secs?|seconds?|speed|took|duration|latency|throughput|fps)\b")
_ELAPSED = re.compile(r"^(?:(?:total |time )*elapsed(?: time)?|wall|total time)(?: s| secs?)?$")

# A line with one of these reports on the training's files or its best result so far.
CHATTER = re.compile(
    r"\b(?:best(?! \d)|sav(?:e[ds]?|ing)|load(?:ed|ing)?(?! balanc)|checkpoints?"
    r"|(?:restor|resum)(?:e[ds]?|ing)|improv\w+|(?:de|in)creased|reducing|adjusting"
    r"|early ?stop\w*|skipping|overflow|snapshot\w*"
    r"|highest|lowest|largest|smallest|minimum|reached|higher|better|max(?:imum)? (?:\w+ )?acc\w*"
    r"|previous|namespace|setting|download\w*)\b|最[佳好优高低]|保存"
)
RECAP = r"\bbest (?:iteration|epoch|results?|scores?)(?: is| was)?$"
CLOSING = re.compile(r"\b(?:final|end of training)\b")
END = (
    r"\b(?:(?:training|optimization) (?:is |has )?(?:complete|finished|done|ended)"
    r"|(?:finished|done|end of|completed) training(?! epoch)|total training time|epochs completed"
    r"|early stopping(?: triggered| at| after|$)|fit stopped)"
)

_remembered = lru_cache(maxsize=16_384)


@_remembered
def words(text: str) -> str:
    """`valLoss_top-1` is `val loss top 1`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


@_remembered
def is_metric(name: str) -> bool:
    """Whether `name` says how well a model does. A log needs one such name, or plain counters."""
    plain = words(name)
    return bool(_METRIC.search(plain)) and not _SETTING_OF_A_METRIC.search(plain)


def is_loss(name: str) -> bool:
    """Whether `name` is something that only a training prints again and again."""
    return is_metric(name) and bool(_LOSS.search(words(name)))


def is_of_training(name: str) -> bool:
    """Whether `name` shows a training even without a counter, as a bare `accuracy` does not."""
    return is_loss(words(name).replace("cost", "")) or (
        is_metric(name) and split_of(name) == "train"
    )


def is_about_money(name: str) -> bool:
    """Beside such a name, a loss or a return is a trader's."""
    return not _MONEY.isdisjoint(words(name).split())


@_remembered
def is_junk(name: str) -> bool:
    return bool(_NO_METRIC.search(words(name))) and not is_metric(name)


def is_timing(name: str) -> bool:
    return bool(_TIMING.search(words(name)))


@_remembered
def is_elapsed(name: str) -> bool:
    return bool(_ELAPSED.search(words(name)))


@_remembered
def natural_split(name: str) -> str | None:
    """The split of a name that has the same one on any line."""
    plain = words(name)
    if _ABOUT_THE_OPTIMIZER.search(plain):
        return "train"
    return "eval" if _HELD_OUT_BY_NATURE.search(plain) else None
