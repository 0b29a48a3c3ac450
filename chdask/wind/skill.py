"""How far a member's wind is from the measured one."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from chdask import times
from chdask.wind.earth import lead_times
from chdask.wind.measured import SIX_HOURS, Series, six_hour_means

FEWEST_BEFORE, FEWEST_AFTER = 28, 8
"""Six-hour means needed for a figure: a week's before the date, and two days' after it."""
_WEEK = 7 * 86_400


class Errors(NamedTuple):
    """Speed RMSE in km/s, and the share of polarities that are right. NaN with too few points."""

    speed_before: float
    polarity_before: float
    speed_after: float
    polarity_after: float
    speed_recurring: float
    polarity_recurring: float
    """In the first week of the rotation before: the side of the Sun that is about to come round."""


def rmse(predicted: np.ndarray, measured: np.ndarray, fewest: int = 1) -> float:
    """The root mean square difference where both are known, or NaN if fewer than `fewest` are."""
    difference = (predicted - measured)[np.isfinite(predicted + measured)]
    return float(np.sqrt(np.mean(difference**2))) if len(difference) >= fewest else np.nan


def hit_rate(predicted: np.ndarray, measured: np.ndarray, fewest: int = 1) -> float:
    """The share of equal polarities where both are known, or NaN if fewer than `fewest` are."""
    hits = (predicted == measured)[np.isfinite(predicted + measured)]
    return float(hits.mean()) if len(hits) >= fewest else np.nan


def errors(date: datetime, speed: np.ndarray, polarity: np.ndarray, measured: Series) -> Errors:
    """Compare a member's wind with six-hour means, at the middle of each.

    The figures before the date use only bins that had ended by then, and those after it only bins
    that began no earlier. A bin that straddles the date counts in neither.

    Parameters
    ----------
    date : datetime
        UTC.
    speed, polarity : (137,) arrays
        From `at_earth`. NaN is no prediction.
    measured : Series
        Hourly or finer records, in order of time. Those outside the leads are ignored.
    """
    leads, now, half = lead_times(date), times.to_seconds(date), SIX_HOURS // 2
    near = slice(*np.searchsorted(measured.time, [leads[0] - half, leads[-1] + half]))
    means = six_hour_means(Series(*(column[near] for column in measured)))
    speed = np.interp(means.time, leads, speed)
    polarity = polarity[np.searchsorted(leads[:-1] + half, means.time)]  # the nearest lead's
    before = (means.time >= leads[0]) & (means.time + half <= now)
    after = (means.time <= leads[-1]) & (means.time - half >= now)
    is_enough = np.isfinite(means.speed[before]).sum() >= FEWEST_BEFORE
    recurring = before & (means.time <= leads[0] + _WEEK) & is_enough
    return Errors(
        rmse(speed[before], means.speed[before], FEWEST_BEFORE),
        hit_rate(polarity[before], means.polarity[before], FEWEST_BEFORE),
        rmse(speed[after], means.speed[after], FEWEST_AFTER),
        hit_rate(polarity[after], means.polarity[after], FEWEST_AFTER),
        rmse(speed[recurring], means.speed[recurring], FEWEST_AFTER),
        hit_rate(polarity[recurring], means.polarity[recurring], FEWEST_AFTER),
    )
