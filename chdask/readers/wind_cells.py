"""Columns of typed times and numbers. Each is text indexed by line number, for the messages."""

from typing import TYPE_CHECKING

import numpy as np

from chdask import times
from chdask.errors import InputError, UsageError

if TYPE_CHECKING:
    import pandas as pd

BLANK = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "\N{EN DASH}", "\N{EM DASH}")
_DAY = 86400
_SPREADSHEET_1970 = 25569
_WRITE = "Write times in UTC, as 2017-03-21T06:00."
_DAY_AND_CLOCK = (
    r"(?i)^(?P<day>.*?)(?:(?:,? at |[t_, ]+)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,]\d+)?)? ?(?P<half>[ap]\.?m\.?)?)?"
    r" ?(?:z|utc?|gmt)?$"
)


def require(good: "np.ndarray | pd.Series", cells: "pd.Series", problem: str) -> None:
    """Refuse the first of `cells` that is not `good`."""
    if not np.all(good):
        at = int(np.argmin(good))
        raise InputError(f"line {cells.index[at]}: {cells.iloc[at]!r} {problem}")


def numbers(cells: "pd.Series") -> np.ndarray:
    """Floats, with NaN for blanks. A comma is a decimal mark unless a point follows it."""
    import pandas as pd

    text = cells.str.replace("\N{MINUS SIGN}", "-").str.replace(
        r"(\d)[ '](\d{3})", r"\1\2", regex=True
    )
    text = text.str.replace(r",(?=[\d,]*\.)", "", regex=True)
    text = text.str.replace(r"\.(?=[\d.]*,)", "", regex=True).str.replace(",", ".")
    values = pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan)
    blank = cells.str.lower().isin(BLANK)
    require(~np.isnan(values) | blank, cells, "is not a number. Correct it, or leave it empty.")
    return values


def _counted(cells: "pd.Series") -> np.ndarray:
    """Times given as a spreadsheet's days, or as seconds or milliseconds since 1970."""
    count = numbers(cells)
    kinds = [
        (count > 2e4) & (count < 5e4),
        (count > 1e8) & (count < 2e9),
        (count > 3e11) & (count < 2e12),
    ]
    seconds = np.select(kinds, [(count - _SPREADSHEET_1970) * _DAY, count, count / 1e3], np.nan)
    require(np.isfinite(seconds), cells, f"is not a time. {_WRITE}")
    return seconds.round()


def _day_readings(text: str) -> tuple[float, ...]:
    """A day's start in seconds, read day first and month first; NaN where it cannot be."""
    try:
        return tuple(times.to_seconds(span[0]) if span else np.nan for span in times.readings(text))
    except UsageError:
        return np.nan, np.nan


def _spelt(cells: "pd.Series") -> np.ndarray:
    """Times in any spelling. Day and month come in one order, which some line must make plain."""
    parts = cells.str.extract(_DAY_AND_CLOCK)
    index, days = parts["day"].factorize()
    day_first, month_first = np.array([_day_readings(day) for day in days]).T[:, index]
    require(np.isfinite(day_first) | np.isfinite(month_first), cells, f"is not a time. {_WRITE}")
    if np.isfinite(day_first + month_first).all():
        require(day_first == month_first, cells, f"could have the day or the month first. {_WRITE}")
    start = min(day_first, month_first, key=lambda reading: np.isnan(reading).sum())
    require(
        np.isfinite(start), cells, f"has day and month in another order than the rest. {_WRITE}"
    )
    hour, minute, second = parts[["hour", "minute", "second"]].astype(float).fillna(0).to_numpy().T
    require((hour <= 24) & (minute < 60) & (second <= 60), cells, f"is not a time. {_WRITE}")
    half = parts["half"].fillna("").str.lower().str[:1].to_numpy()
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
    return start + 3600 * hour + 60 * minute + second


def seconds(cells: "pd.Series") -> np.ndarray:
    """Seconds since 1970. A time without a zone is in UTC."""
    import pandas as pd

    if cells.str.fullmatch(r"\d{5}([.,]\d+)?|\d{9,10}([.,]\d+)?|\d{13}").all():
        return _counted(cells)
    if cells.str.match(r"\d{4}-?\d\d-?\d\d").all():
        moments = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
        if moments.dt.year.isin(times.YEARS).all():
            return moments.dt.tz_localize(None).to_numpy("M8[s]").astype(np.int64)
    return _spelt(cells)
