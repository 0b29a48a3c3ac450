"""NASA's hourly OMNI2 text files (doi:10.48322/1shr-ht18)."""

import io
import re

import numpy as np

from chdask import times
from chdask.errors import InputError
from chdask.readers import wind_values
from chdask.wind.measured import HOUR, Series

_COLUMNS = 55
"""The extended files add more after these."""
_WANTED = 0, 1, 2, 12, 13, 24
"""From 0: year, day of year, hour, Bx and By in GSE, and speed."""
_LINE = re.compile(rb"\s*(19|20)\d\d +\d{1,3} +\d\d?( +-?\d*\.?\d+\.?){%d,}\s*" % (_COLUMNS - 3))
_AGAIN = "Download the file again."


def recognises(content: bytes) -> bool:
    return bool(_LINE.fullmatch(content[:1000].lstrip().split(b"\n")[0]))


def read(content: bytes) -> Series:
    """A last line that is cut short is dropped: the file may be growing."""
    whole, _, last = content.rpartition(b"\n")
    if not _LINE.fullmatch(last):
        content = whole
    try:
        table = np.loadtxt(io.BytesIO(content), usecols=(*_WANTED, _COLUMNS - 1), ndmin=2)
    except ValueError:
        lines = enumerate(content.splitlines(), 1)
        bad = next((n for n, line in lines if line.strip() and not _LINE.fullmatch(line)), "?")
        raise InputError(f"line {bad} is not OMNI2's {_COLUMNS} numbers. {_AGAIN}") from None
    year, day, hour, bx, by, speed, _ = table.T
    known = np.isin(year, times.YEARS) & (day >= 1) & (day <= 366) & (hour >= 0) & (hour < 24)
    if not known.all():
        raise InputError(f"record {known.argmin() + 1} has no year, day and hour. {_AGAIN}")
    new_year = (year.astype(int) - 1970).astype("M8[Y]").astype("M8[s]").astype(np.int64)
    time = new_year + ((day - 1) * 24 + hour) * HOUR
    return Series(time, wind_values.speeds(speed), wind_values.polarity_gse(bx, by))
