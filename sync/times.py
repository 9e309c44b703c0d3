"""Wall times."""

import time

import numpy as np

from tlsync.model import Floats


def from_local(naive: Floats) -> Floats:
    """Unix seconds for timestamps without a zone, given as seconds as if they were UTC.

    A log that names no zone is taken to be in this machine's.
    """
    if not (time.timezone or time.daylight):
        return naive
    known = np.isfinite(naive)
    hours, hour_of = np.unique(naive[known] // 3600 * 3600, return_inverse=True)
    offsets = np.array([time.mktime((*time.gmtime(hour)[:8], -1)) - hour for hour in hours])
    unix = naive.copy()
    unix[known] += offsets[hour_of]
    return unix
