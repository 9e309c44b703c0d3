"""A run as TensorBoard's own Python loader sees it."""

import os
import shutil
import tempfile

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import SCALARS, EventAccumulator

from tlsync.adapters.tensorboard.writing.storage import Disk, Storage
from tlsync.model import Series


def load_scalars(storage: Storage, folder: str) -> dict[str, Series]:
    if isinstance(storage, Disk):
        return _load(storage.path(folder))
    # TensorBoard would reach the bucket with a client and settings of its own.
    with tempfile.TemporaryDirectory() as copy:
        for name in storage.files(folder):
            if "tfevents" in name:
                with (
                    storage.open(f"{folder}/{name}") as source,
                    open(os.path.join(copy, name), "wb") as target,
                ):
                    shutil.copyfileobj(source, target)
        return _load(copy)


def _load(directory: str) -> dict[str, Series]:
    accumulator = EventAccumulator(directory, size_guidance={SCALARS: 0}).Reload()
    loaded = {}
    for tag in accumulator.Tags()[SCALARS]:
        points = accumulator.Scalars(tag)
        loaded[tag] = Series(
            np.array([point.step for point in points], np.int64),
            np.array([point.value for point in points], np.float64),
            np.array([point.wall_time for point in points], np.float64),
        )
    return loaded
