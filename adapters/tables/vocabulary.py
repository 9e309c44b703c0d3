"""What a column's name says about it. Names are compared as `key_of` spells them."""

import re
from functools import lru_cache

from tlsync.names import split_of


@lru_cache(maxsize=32_768)
def key_of(name: str) -> str:
    """`Global Step`, `globalStep` and `global-step` are all `global_step`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", "_", name)
    return "_".join(re.findall(r"[^\W_]+", spaced.lower()))


def _whole(keys: str) -> re.Pattern[str]:
    """Matches a key that is one of these, which are separated by white space."""
    return re.compile(rf"(?:{'|'.join(keys.split())})\Z")


def _containing(words: str) -> re.Pattern[str]:
    """Matches a key with one of these among its words, perhaps in the plural or numbered."""
    return re.compile(rf"(?:.*_)?(?:{'|'.join(words.split())})(?:e?s)?\d*(?:_|\Z)")


def _counter(keys: str) -> re.Pattern[str]:
    owner = "(?:train|training|trainer|time|misc|info|progress|val|valid|eval)_"
    adjective = "(?:current|cur|curr|completed|num|n)_"
    return _whole(
        f"(?:{owner})?(?:{adjective})?(?:{'|'.join(keys.split())})"
        "(?:_(?:num|number|no|nr|idx|index|id|count))?"
    )


BATCH = _counter("(?:mini_?)?batch(?:es)?")
# Counters, most trusted first.
STEPS = (
    _counter("global_?steps? global_iter(?:ation)? optim(?:izer)?_steps? global_step_max_steps"),
    _counter("step"),
    _counter("total_?(?:time|env_?)steps? time_?steps?(?:_total)? env(?:ironment)?_?steps?"),
    _counter("iter(?:ation)?s? itr it updates? update_steps? steps"),
    BATCH,
    _whole("total_(?:steps?|iters?|iterations|updates|frames) frames?"),
)
EPOCHS = (
    _counter("epoch epoche epoca época ep 轮次"),
    _whole("epochs"),
    _counter("episodes? (?:global_|comm_|boosting_)?rounds? generations? gen"),
)
ROW_INDEX = _whole("(?:unnamed_0|index|idx)?")
# Only training counts these. Simulations have steps, and series have episodes.
TRAINING_COUNTER = _containing("epoch global_?step")
TOTAL_STEPS = _whole("(?:total|max)_(?:steps|iters|iterations)")
EPOCH_LENGTH = _whole("(?:steps|iters|batches)_per_epoch (?:total|num|n)_batches")

CLOCK = _whole(
    "wall_?time (?:time_?stamps?|date_?time|time|date)(?:_(?:utc|iso|unix|s|ms))? ts created_at "
    "logged_at asctime unix_time"
)
ELAPSED = _whole(
    "(?:(?:total_)?elapsed(?:_time)?|time_elapsed|time_time_elapsed|run_?time|total_time|"
    "time_total|passed_time|relative_time(?:_process|_wall)?|wall_?(?:time|clock)(?:_time)?|time|timestamp|seconds|t)"
    "(?:_(?:s|sec|secs|seconds))?"
)

# Columns whose cells are names, even when they look like numbers.
RUN = _whole("(?:run|trial|experiment|exp)(?:_(?:name|id|uuid))?")
RUN_NAME = _whole("run(?:_name)?")
METRIC = _whole("metric metric_name key tag name variable")
VALUE = _whole("value values metric_value scalar")
# These tell trainings apart when the steps repeat, and make a table of results when they do not.
VARIANT = _whole(
    "(?:model|method|algo|algorithm|arch|architecture|optimi[sz]er|variant|config|dataset|task|env)"
    "(?:_(?:name|id|type))? name (?:k_?)?fold(?:_(?:id|idx))? seed repeat version"
)
ROW_KIND = _whole("split mode phase stage set subset type kind event prefix data(?:_?set)? loader")
CLOSING_WORDS = frozenset(("final", "summary", "best"))

LOSS = _containing("[a-z]*loss nll xent cross_?entropy ppl perplexity elbo 损失")
RATE = _containing("lr learning_?rate")
_SCORE = _containing(
    "[a-z]*acc [a-z]*accuracy err error m?ap m?ar m?iou dice f1 auc auroc auprc precision recall "
    "prec top bleu rouge[a-z]* wer cer r?mse mae mape r2 psnr ssim lpips fid kl kld bpc bpb ndcg "
    "cost entropy mrr rew reward return score grad(?:ient)?_?norm gnorm success_rate win_rate "
    "objective 准确率"
)
_OF_A_LOSS = _whole(".*_(?:weight|coef|coeff|scale|lambda|threshold|range|clip|fn|type)s?")
SETTING = _whole(
    "(?:.*_)?(?:batch_?size|bs|dropout(?:_rate)?|weight_decay|momentum|layers|units|max_depth) "
    "(?:hidden|embed|embedding)_(?:size|dim) n_estimators num_leaves (?:num|n|max)_epochs "
    "params?_(?!norm|count|rms|std|mean).*"
)
# A list with an item for each of these is no curve.
NOT_OVER_TIME = _containing(r"per_(?:class|sample|example|token|layer) cv fold(?!_?\d) seeds")
SAMPLE = _whole(
    "(?:.*_)?(?:pred|prediction|predicted|label|target|prompt|question|answer|completion|response|"
    "text|sentence|input|output|instruction|y_true|image|filename|id)s?"
)
CONFIG_GROUP = re.compile(r"(?i:config|cfg|args|h?params|hyper_?param(?:eter)?s|settings)[/.]")
# What a document or a record files its metrics under.
CONTAINER = _whole("metrics? history hist logs? log_history scalars stats data results? records")
BOOKKEEPING = _whole(
    r"(?:.*_)?eta(?:_(?:s|sec|secs|seconds|min|minutes|hours))? (?:.*_)?remaining(?:_.*)? "
    r"time_left percent(?:age)? pct progress (?:global_|local_)?rank world_size pid port "
    r"(?:.*_)?id unnamed(?:_\d+)+ level_\d (?:total|max|num|n)_epochs "
    r"(?:is_)?best done (?:.*_)?timestamp"
)


def is_metric(name: str) -> bool:
    """Whether training is known to measure this."""
    key = key_of(name)
    return bool(LOSS.match(key) or RATE.match(key) or _SCORE.match(key))


def is_result(name: str) -> bool:
    """Like `is_metric`, but not the learning rate, which is as often a setting."""
    return is_metric(name) and not RATE.match(key_of(name))


def is_counter(name: str) -> bool:
    key = key_of(name)
    return any(pattern.match(key) for pattern in (*STEPS, *EPOCHS))


def is_label(name: str) -> bool:
    key = key_of(name)
    return bool(RUN.match(key) or METRIC.match(key) or VARIANT.match(key))


def names_a_kind(cell: str) -> bool:
    """Whether a cell like `val` or `epoch_end` sets its row apart from the training records."""
    return bool(split_of(cell) or {"epoch", *CLOSING_WORDS}.intersection(key_of(cell).split("_")))


def speaks_of_training(name: str) -> bool:
    """Whether few columns outside a training log have such a name."""
    key = key_of(name)
    measured = LOSS.match(key) or (split_of(name) and is_metric(name)) or "reward" in key
    return bool(measured) and not _OF_A_LOSS.match(key)
