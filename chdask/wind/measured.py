"""The wind as spacecraft measured it, and its hourly and six-hour means."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

HOUR = 3600
SIX_HOURS = 6 * HOUR


class Series(NamedTuple):
    """Measurements near the Earth, in order of time."""

    time: np.ndarray
    """Seconds since 1970 in UTC, int64. An hourly mean bears the time at which its hour starts."""
    speed: np.ndarray
    """km/s, or NaN."""
    polarity: np.ndarray
    """+1 where the field points away from the Sun, -1 towards it, or NaN."""


def polarity_of(outward: np.ndarray) -> np.ndarray:
    """The sign of `outward`; NaN where that is zero or NaN."""
    return np.where(outward == 0, np.nan, np.sign(outward))


def join(parts: Iterable[Series]) -> Series:
    """One or more series as one, in order of time. Measurements of the same time are all kept."""
    time, speed, polarity = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(time, kind="stable")
    return Series(time[order], speed[order], polarity[order])


def _means(series: Series, seconds: int) -> Series:
    """The mean speed and the commoner polarity in each bin that has a record, at its start."""
    bins, index = np.unique(series.time // seconds, return_inverse=True)

    def mean(values: np.ndarray) -> np.ndarray:
        seen = np.isfinite(values)
        count = np.bincount(index[seen], minlength=len(bins))
        return np.bincount(index[seen], values[seen], len(bins)) / np.where(count, count, np.nan)

    return Series(bins * seconds, mean(series.speed), polarity_of(mean(series.polarity)))


def hourly_means(series: Series) -> Series:
    """The mean speed and the commoner polarity of each UTC hour that has a record."""
    return _means(series, HOUR)


def six_hour_means(series: Series) -> Series:
    """Means over 0 to 6, 6 to 12, 12 to 18 and 18 to 24 UTC, timed at the middle of each.

    Hours count equally, so a series and its `hourly_means` give the same. Polarity is that of most
    hours, or NaN on a tie. A bin without a record is left out.
    """
    means = _means(hourly_means(series), SIX_HOURS)
    return means._replace(time=means.time + SIX_HOURS // 2)


def without(series: Series, intervals: np.ndarray) -> Series:
    """`series` less the records in `intervals`: (n, 2) seconds, each from its start to its end."""
    starts, ends = np.sort(np.reshape(intervals, (-1, 2)), axis=0).T
    outside = np.searchsorted(starts, series.time, "right") == np.searchsorted(ends, series.time)
    return Series(*(column[outside] for column in series))
