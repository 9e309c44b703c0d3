"""What particular frameworks mean by their columns. Any other table is read by general rules.

To add one, give it an entry in `DIALECTS` and a case in tests/tables/test_frameworks.py.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tlsync.adapters.huggingface.names import trainer_name
from tlsync.adapters.tables.table import Table, Texts, carried_forward
from tlsync.adapters.tables.vocabulary import key_of
from tlsync.model import StepBasis
from tlsync.names import split_of


@dataclass(frozen=True)
class Dialect:
    # Columns that its first row has. These, `steps` and `ignored` are spelled as keys.
    marks: str = ""
    # Its step columns, best first.
    steps: str = ""
    # How its steps are known, if `prepare` works them out.
    derived: tuple[StepBasis, str] | None = None
    # Patterns for the start of a name: not metrics, and measured on held-out data.
    ignored: str | None = None
    held_out: str | None = None
    # Pattern and replacement.
    renames: Mapping[str, str] = field(default_factory=dict)
    # Takes the place of `canonical`.
    namer: Callable[[str], str] | None = None
    # The file is begun anew on a resume, so a step that falls back is another training.
    never_resumes: bool = False
    # Each column was logged on purpose, so a constant one is a curve too.
    tracked: bool = False
    prepare: Callable[[Table], Table] | None = None


def _sum_epoch_times(table: Table) -> Table:
    times = table.dense("time")
    is_summed = not (np.diff(times) <= 0).any()
    return table if is_summed else table.with_numbers("time", np.nancumsum(times))


def _sum_episode_lengths(table: Table) -> Table:
    return table.with_numbers("step", np.nancumsum(table.dense("l")))


def _mmcv(table: Table) -> Table:
    """On a validation row `iter` is the number of validation batches."""
    if "mode" not in table.texts:
        return table
    training = np.array(
        [split_of(mode) == "train" for mode in table.texts["mode"].spellings] + [False]
    )
    iters = np.where(training[table.codes("mode")], table.dense("iter"), np.nan)
    return table.with_numbers("iter", iters)


def _mmengine(table: Table) -> Table:
    """Validation rows are unmarked, and their `step` is the epoch if training goes by epochs."""
    training, steps = table.filled("loss"), table.dense("step")
    reached = carried_forward(np.where(training, steps, np.nan))
    table = table.without("iter").with_numbers("step", np.fmax(steps, reached)).without("mode")
    table.texts["mode"] = Texts(
        np.arange(table.length), training.astype(np.int32), ["val", "train"]
    )
    return table


GENERAL = Dialect()
TRACKER = Dialect(namer=str, tracked=True)
DIALECTS = {
    "Weights & Biases": Dialect(
        marks="_step",
        steps="trainer_global_step train_global_step global_step _step",
        ignored="wandb_|system_|gradients_|parameters_",
        namer=str,
        tracked=True,
    ),
    "LLaMA-Factory": Dialect(
        marks="current_steps total_steps", renames={"^lr$": "learning_rate"}, namer=trainer_name
    ),
    "ms-swift": Dialect(
        marks="train_speed_iter_s",
        ignored="train_time|best_|(model|dataset|train_dataset|val_dataset)_info|memory_cuda|memory$",
        namer=trainer_name,
    ),
    "Ultralytics": Dialect(marks="epoch lr_pg0", held_out="metrics/", renames={"^lr/": "lr_"}),
    "YOLOv5": Dialect(marks="epoch x_lr0", held_out="metrics/", renames={"^x/lr": "lr_pg"}),
    "fastai": Dialect(
        marks="epoch train_loss valid_loss time",
        held_out="(?!lr|learning_rate|grad|time)",
        prepare=_sum_epoch_times,
    ),
    "Ray Tune": Dialect(
        marks="training_iteration time_this_iter_s",
        steps="timesteps_total training_iteration",
        ignored=".*_since_restore|done|should_checkpoint|node_ip|hostname|warmup_time|date$",
    ),
    "Stable-Baselines3": Dialect(marks="time_total_timesteps", never_resumes=True),
    "Stable-Baselines3 monitor": Dialect(
        marks="r l t",
        derived=(StepBasis.RECOVERED, "the running sum of the episode lengths"),
        renames={"^r$": "episode_reward", "^l$": "episode_length"},
        prepare=_sum_episode_lengths,
    ),
    "Detectron2": Dialect(
        marks="iteration total_loss data_time",
        held_out=r"(.+/)?(bbox|segm|keypoints|sem_seg|panoptic_seg|box_proposals)/",
    ),
    "MMCV": Dialect(marks="mode epoch iter lr", prepare=_mmcv),
    "MMEngine": Dialect(marks="step lr loss data_time time", prepare=_mmengine),
}


def dialect_of(names: Collection[str]) -> Dialect:
    present = {*names, *map(key_of, names)}
    matches = (each for each in DIALECTS.values() if present.issuperset(each.marks.split()))
    return next(matches, GENERAL)


def with_catboost_names(document: Any) -> Any:
    """CatBoost lists each iteration's values without names, and names them once under `meta`."""
    try:
        meta = document["meta"]
        names = {
            part: [f"{part.replace('learn', 'train')}/{each['name']}" for each in meta[metrics]]
            for parts, metrics in (("learn_sets", "learn_metrics"), ("test_sets", "test_metrics"))
            for part in meta[parts]
        }
        for record in document["iterations"]:
            for part, columns in names.items():
                record.update(zip(columns, record.pop(part, ()), strict=False))
    except (KeyError, TypeError, AttributeError):
        pass
    return document
