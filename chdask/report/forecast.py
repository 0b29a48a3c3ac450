"""The wind that a date's best member gives, beside what was measured."""

from typing import Any

import numpy as np

from chdask.report import answer, charts, palette, words
from chdask.report.day import Day
from chdask.variables import LEAD_HOURS

VARIABLES = ("wind_speed", "wind_polarity", "measured_speed", "measured_polarity")
_DAYS = LEAD_HOURS / 24
_HALF_STEP = (_DAYS[1] - _DAYS[0]) / 2
_TICKS = range(-21, 8, 7)
_STRIP = 0.04
"""The height of a strip of polarities, as a share of the chart's."""


def _mean(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if known.size else np.nan


def _direction(polarity: np.ndarray) -> str:
    mean = _mean(polarity)
    return "" if np.isnan(mean) else "mixed" if mean == 0 else words.polarity_text(mean)


def _coming_days(day: Day, member: int) -> list[dict[str, Any]]:
    """Means over the UTC days that the leads after the date cover in full."""
    dates = (day["time"] + LEAD_HOURS.astype("m8[h]")).astype("M8[D]")
    rows = []
    for date in np.unique(dates[LEAD_HOURS > 0]):
        within = (dates == date) & (LEAD_HOURS > 0)
        if within.sum() * 2 * _HALF_STEP == 1:
            rows.append(
                {
                    "date": str(date),
                    "speed": _mean(day["wind_speed"][member, within]),
                    "polarity": _direction(day["wind_polarity"][member, within]),
                    "measured_speed": _mean(day["measured_speed"][within]),
                    "measured_polarity": _direction(day["measured_polarity"][within]),
                }
            )
    return rows


def _chart(day: Day, member: int, tied: np.ndarray) -> charts.Chart:
    speed, measured = day["wind_speed"][member], day["measured_speed"]
    slowest, fastest = palette.SPEED_RANGE
    top = np.nanmax([fastest, *speed, *measured, *tied.max(axis=0, initial=0)])
    y = charts.rounded_axis(slowest, top, "Speed (km/s)")
    height = _STRIP * (y.high - y.low)
    y = y._replace(low=y.low - 2.5 * height)
    ticks = {n: str((day["time"] + np.timedelta64(n, "D")).astype("M8[D]"))[5:] for n in _TICKS}
    x = charts.Axis(_DAYS[0], _DAYS[-1], "Month and day (UTC)", ticks)
    chart = charts.Chart(f"The wind of {day.short(member)} at the Earth", x, y)
    chart.box(0, x.high, y.low, y.high, "future")
    if len(tied) > 1:
        chart.band(_DAYS, tied.min(axis=0), tied.max(axis=0), "spread")
    chart.line(_DAYS, measured, "measured")
    chart.line(_DAYS, speed, "member")
    for level, polarity in enumerate((day["measured_polarity"], day["wind_polarity"][member])):
        low = y.low + 1.25 * level * height
        for sign in (1, -1):
            for run in charts.runs(polarity == sign):
                start, stop = _DAYS[run][0] - _HALF_STEP, _DAYS[run][-1] + _HALF_STEP
                chart.box(start, stop, low, low + height, words.polarity_text(sign))
    chart.marks.append(charts.Mark(x.high / 2, y.high, "forecast", "note"))
    return chart


def _outcome(day: Day, member: int) -> str:
    skill = answer.wind_skill(day["speed_error_after"][member], day["polarity_hits_after"][member])
    if not skill:
        return "Too little wind has been measured after the date to check this forecast."
    text = f"In the week after the date, {skill}."
    if np.isfinite(error := day["persistence_speed_error"]):
        text += f" Repeating the wind of 27 days earlier was off by {error:.0f} km/s."
    return text


def forecast(day: Day) -> dict[str, Any] | None:
    """The chart, the days and the outcome of the first member that gives a wind, if any does."""
    windy = [n for n in day.order if np.isfinite(day["wind_speed"][n]).any()]
    if not windy:
        return None
    member, tied = windy[0], day["wind_speed"][[n for n in windy if n in day.tied]]
    return {
        "member": day.short(member),
        "is_best": member == day.order[0],
        "has_spread": len(tied) > 1,
        "has_measured": np.isfinite(day["measured_speed"]).any(),
        "chart": _chart(day, member, tied),
        "days": _coming_days(day, member),
        "outcome": _outcome(day, member),
    }
