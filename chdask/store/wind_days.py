"""Measured wind as the inputs that a store accepts: one for each day.

A file that grows or is revised then changes only the days that differ.
"""

import hashlib

import numpy as np

from chdask.store.manifest import Input
from chdask.wind.measured import Series, hourly_means

_DAY = 86_400


def by_day(series: Series) -> list[tuple[Input, dict[str, np.ndarray]]]:
    """Each day that has a measurement, in hourly means, known by its content and not its file's.

    A day that starts at the same hour as one in the store supersedes it. Where they only overlap,
    the hours that both have are averaged.
    """
    hourly, days = hourly_means(series), []
    starts = np.flatnonzero(np.diff(hourly.time // _DAY)) + 1
    for time, speed, polarity in zip(*(np.split(column, starts) for column in hourly), strict=True):
        if np.isfinite([speed, polarity]).any():
            arrays = {"time": time, "speed": speed.astype("f4"), "polarity": polarity.astype("f4")}
            content = hashlib.sha256(b"".join(each.tobytes() for each in arrays.values()))
            found = Input("wind", int(time[0]), {}, after=int(time[-1] - time[0]) + 3599)
            days.append((found._replace(sha256=content.hexdigest()), arrays))
    return days
