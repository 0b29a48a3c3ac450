"""The measured wind around a date, and the forecasts that need no model."""

from datetime import datetime

import numpy as np

from chdask import times
from chdask.wind import skill
from chdask.wind.earth import LEADS, lead_times
from chdask.wind.measured import HOUR, SIX_HOURS, Series, six_hour_means

_ROTATION_LEADS = 27 * 24 * HOUR // SIX_HOURS


def at_leads(date: datetime, series: Series) -> tuple[np.ndarray, np.ndarray]:
    """Speed and polarity in the six-hour mean that each of `LEADS` falls in; NaN without one."""
    means, bins = six_hour_means(series), lead_times(date) // SIX_HOURS
    place = means.time // SIX_HOURS - bins[0]
    inside = (place >= 0) & (place < len(bins))
    speed, polarity = np.full((2, len(bins)), np.nan, np.float32)
    speed[place[inside]], polarity[place[inside]] = means.speed[inside], means.polarity[inside]
    return speed, polarity


def errors(date: datetime, series: Series) -> tuple[skill.Errors, skill.Errors]:
    """The errors of the wind 27 days earlier, and of the mean speed of the 27 days before."""
    past = Series(*(column[series.time < times.to_seconds(date)] for column in series))
    earlier = np.array(at_leads(date, past))
    persistence = np.full_like(earlier, np.nan)
    persistence[:, _ROTATION_LEADS:] = earlier[:, :-_ROTATION_LEADS]
    known = earlier[0][np.isfinite(earlier[0])]
    mean = np.full(len(LEADS), known.mean() if len(known) >= skill.FEWEST_BEFORE else np.nan)
    return skill.errors(date, persistence[0], persistence[1], series), skill.errors(
        date, mean, np.nan * mean, series
    )
