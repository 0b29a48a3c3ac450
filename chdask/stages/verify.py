"""Each member's wind against the measured one.

The rotation before the date and the days after it are separate stages with separate inputs, so
nothing later than the date can reach the ranking, or cause it to be redone.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from chdask import times
from chdask.engine.stage import Given, Results, Scope, Stage, Uses
from chdask.variables import WIND_BEFORE, named

if TYPE_CHECKING:
    from chdask.wind import Errors, Series

BEFORE = Uses("wind", "28d", many=True, side="past", called="wind before")
AFTER = Uses("wind", "8d", many=True, side="future", called="wind after")


def _series(given: Given) -> "Series":
    from chdask import wind

    days = {
        each.sha256: arrays for use in given.stage.inputs for each, arrays in given.inputs(use.role)
    }
    return wind.join(wind.Series(**arrays) for arrays in days.values())


def _errors(given: Given) -> "list[Errors]":
    from chdask import wind

    date, series = times.from_seconds(int(given["time"])), _series(given)
    members = zip(given["wind_speed"], given["wind_polarity"], strict=True)
    return [wind.errors(date, speed, polarity, series) for speed, polarity in members]


def before(given: Given) -> Results:
    errors = _errors(given)
    return {
        "speed_error_before": [each.speed_before for each in errors],
        "polarity_hits_before": [each.polarity_before for each in errors],
        "speed_error_recurring": [each.speed_recurring for each in errors],
        "polarity_hits_recurring": [each.polarity_recurring for each in errors],
    }


def after(given: Given) -> Results:
    errors = _errors(given)
    return {
        "speed_error_after": [each.speed_after for each in errors],
        "polarity_hits_after": [each.polarity_after for each in errors],
    }


def measured(given: Given) -> Results:
    from chdask.wind import baselines

    date, series = times.from_seconds(int(given["time"])), _series(given)
    speed, polarity = baselines.at_leads(date, series)
    persistence, mean = baselines.errors(date, series)
    return {
        "measured_speed": speed,
        "measured_polarity": polarity,
        "persistence_speed_error": persistence.speed_after,
        "persistence_polarity_hits": persistence.polarity_after,
        "mean_speed_error": np.float32(mean.speed_after),
    }


MEMBERS_BEFORE = Stage(
    "verify.before",
    2,
    Scope.MEMBER,
    before,
    inputs=(BEFORE,),
    needs=("time", "wind_speed", "wind_polarity"),
    makes=named(*WIND_BEFORE),
    milliseconds=0.3,
)
MEMBERS_AFTER = replace(
    MEMBERS_BEFORE,
    name="verify.after",
    function=after,
    inputs=(AFTER,),
    makes=named("speed_error_after", "polarity_hits_after"),
)
MEASURED = Stage(
    "verify.measured",
    1,
    Scope.DATE,
    measured,
    inputs=(BEFORE, replace(AFTER, optional=True)),
    needs=("time",),
    makes=named(
        *("measured_speed", "measured_polarity"),
        *("persistence_speed_error", "persistence_polarity_hits", "mean_speed_error"),
    ),
    milliseconds=2,
)
