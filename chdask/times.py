"""Times as headers and people spell them, and Carrington rotations. Results are naive UTC."""

import contextlib
import functools
import re
import warnings
from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np

from chdask.errors import UsageError

Span = tuple[datetime, datetime]
EPOCH = datetime(1970, 1, 1)
YEARS = range(1900, 2200)
SYNODIC_DAYS = 27.2753
_J2000, _ROTATION_AT_J2000 = 2451545.0, 1957.98
_AU_METRES, _AU_A_DAY, _SOLAR_RADIUS_AU = 149_597_870_700, 173.1446, 0.00465

_DATE = r"(\d{4})(?:[-/.:_ ] ?(\d\d?)[-/.:_ ] ?(\d\d?)|(\d\d)(\d\d))"
_CLOCK = r"(?:[t_ ]+(?:(\d\d)(\d\d)(\d\d)?|(\d\d?)h?(?::(\d\d?)m?(?::(\d\d?(?:\.\d*)?)s?)?)?))?"
_TIME = re.compile(_DATE + _CLOCK + r"[_ ]?(z|utc?|tai|[-+]\d\d:\d\d)?", re.IGNORECASE)
_ROTATION = re.compile(r"(?:cr[-_ ]?)?([12]\d{3})", re.IGNORECASE)
_NAMED_ROTATION = re.compile(r"(?<![a-z])(?:cr[-_]?|c)([12]\d{3})(?!\d)", re.IGNORECASE)
_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_MONTH_NAME = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_NAMED_CLOCK = (
    r"(?:t\d\d[-_:.h]\d\dm?(?:[-_:.]?\d\d)?|[-_ ]\d\d[-_:.]\d\d[-_:.]\d\d|[t_]?\d{4,6}|t\d\d)"
)
_NAMED_DATE = re.compile(
    rf"""
    \d\d{_MONTH}{_DAY}(?<!\d{{7}})t\d{{4}}(?:c[12]\d{{3}}_\d{{3}})?  # GONG's 100713t2004c2099_166
    | (?: \d{{4}}-?\d\d-?\d\d
        | {_YEAR}[_.]{_MONTH}[_.]{_DAY}
        | {_DAY}[-_.]{_DAY}[-_.]{_YEAR}(?![-_.]?{_MONTH}[-_.]?{_DAY})
        | {_DAY}[-_.]?{_MONTH_NAME}[-_.]?{_YEAR}
        | {_YEAR}[-_.]?{_MONTH_NAME}[-_.]?{_DAY}
      ) {_NAMED_CLOCK}?
    """,
    re.VERBOSE,
)
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


@contextlib.contextmanager
def offline() -> Iterator[None]:
    """astropy's own leap-second table is enough here, so never download or warn."""
    from astropy.utils import iers

    with iers.conf.set_temp("auto_download", False), warnings.catch_warnings(action="ignore"):
        yield


def _parse(text: str) -> tuple[datetime, timedelta]:
    """A time, and the length of the last unit that it gives."""
    found = _TIME.fullmatch(text.strip())
    try:
        if found is None or int(found[1]) not in YEARS:
            raise ValueError("put the year first")
        year, month, day, *clock = (float(part) for part in found.groups()[:-1] if part)
        hour, minute, second = (*clock, 0, 0, 0)[:3]
        time = datetime(int(year), int(month), int(day), int(hour), int(minute))
    except ValueError as error:
        raise UsageError(
            f"{text!r} is not a time ({error}). Write 2010-07-13, 20100713 or 2010-07-13T20:00."
        ) from None
    time += timedelta(seconds=int(second))
    zone = (found.groups()[-1] or "").lower()
    if zone == "tai":
        from astropy.time import Time

        with offline():
            time = Time(time, scale="tai").utc.to_datetime(leap_second_strict="silent")
    elif ":" in zone:
        time -= timedelta(hours=int(zone[:3]), minutes=int(zone[0] + zone[4:]))
    return time.replace(microsecond=0), timedelta(seconds=(86400, 3600, 60, 1)[len(clock)])


def parse_time(text: str) -> datetime:
    """A year-first time with any usual separators, to the second. TAI is converted."""
    return _parse(text)[0]


def _year_last(text: str, day_first: bool) -> Span | None:
    """A date such as 13.07.2010 or July 13, 2010, read in one order of day and month."""
    from dateutil import parser

    try:  # with two defaults, a date that leaves something out gives two answers
        day, check = (
            parser.parse(text, dayfirst=day_first, ignoretz=True, default=datetime(n, n, n))
            for n in (1, 2)
        )
    except (ValueError, OverflowError):
        return None
    numbers = re.match(r"(\d+)\D(\d\d?)\D\d", text)
    if (
        day != check
        or day.year not in YEARS
        or (numbers and int(numbers[2 - day_first]) != day.day)
    ):
        return None
    day = day.replace(second=0, microsecond=0)
    return day, day + (timedelta(minutes=1) if day.hour or day.minute else timedelta(days=1))


def readings(text: str) -> tuple[Span | None, Span | None]:
    """The half-open span of a typed day, time or rotation: read day first, and month first."""
    text = text.strip()
    if (found := _ROTATION.fullmatch(text)) and not text.isdigit():
        return rotation_span(int(found[1])), rotation_span(int(found[1]))
    if not _TIME.fullmatch(text):
        return _year_last(text, day_first=True), _year_last(text, day_first=False)
    time, unit = _parse(text)
    if unit < timedelta(minutes=1):  # a date's key is its time to the minute
        time, unit = time.replace(second=0), timedelta(minutes=1)
    return (time, time + unit), (time, time + unit)


def parse_span(text: str) -> Span:
    """The span that `text` names, if it can be read in just one way."""
    spans = {span for span in readings(text) if span}
    if len(spans) != 1 or not re.search(r"\d{4}", text):
        cause = "could be read in more than one way" if spans else "is not a date"
        raise UsageError(f"{text!r} {cause}. Write 2010-07-13, 2010-07-13T20:00 or CR2099.")
    return spans.pop()


def selection(
    start: str | None, end: str | None, *within: str | None
) -> tuple[datetime | None, datetime | None]:
    """The half-open span from `start` through `end`, narrowed to the spans `within`."""
    firsts = [parse_span(text)[0] for text in (start, *within) if text]
    lasts = [parse_span(text)[1] for text in (end, *within) if text]
    first, last = max(firsts, default=None), min(lasts, default=None)
    if first and last and first >= last:
        raise UsageError(f"The selection starts on {first} and ends on {last}. Check its order.")
    return first, last


def as_rotation(text: object) -> str:
    """Where only a rotation can be meant, a bare number is one."""
    return f"CR{text}" if str(text).strip().isdigit() else str(text)


def parse_moment(text: str) -> tuple[datetime, Span | None]:
    """The time that `text` gives to a map: a rotation's middle, with its span, or a plain time."""
    if _ROTATION.fullmatch(text.strip()):
        span = parse_span(text)
        return middle(span), span
    return parse_time(text) if _TIME.fullmatch(text.strip()) else parse_span(text)[0], None


def middle(span: Span) -> datetime:
    """The middle of a span, to the second."""
    return (span[0] + (span[1] - span[0]) / 2).replace(microsecond=0)


def parse_duration(text: str) -> timedelta:
    """A duration such as 90m, 12h or 15d."""
    pattern = r"(\d{1,6}(?:\.\d+)?) ?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?)"
    found = re.fullmatch(pattern, text.strip().lower())
    if found is None:
        raise UsageError(f"{text!r} is not a duration. Give a unit, as in 90m, 12h or 15d.")
    return timedelta(seconds=float(found[1]) * _UNITS[found[2][0]])


def describe_duration(seconds: float) -> str:
    """A duration in the unit that reads best."""
    unit = "d" if seconds >= 2 * 86400 else "h" if seconds >= 3600 else "m"
    return f"{seconds / _UNITS[unit]:.1f}".removesuffix(".0") + unit


def rotation_in(name: str) -> int | None:
    """The rotation that a file name gives as cr2218 or c2218."""
    found = _NAMED_ROTATION.search(name)
    return int(found[1]) if found else None


def without_dates(name: str) -> str:
    """A file name in lower case, less any date, time or rotation in it."""
    return _NAMED_ROTATION.sub("", _NAMED_DATE.sub("", name))


@functools.cache
def rotation_span(rotation: int) -> Span:
    """When a Carrington rotation starts and ends."""
    from sunpy.coordinates import sun

    with offline():
        start, stop = sun.carrington_rotation_time(np.array([rotation, rotation + 1])).datetime
    return start.replace(microsecond=0), stop.replace(microsecond=0)


def _earth(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Days from J2000 in terrestrial time, and the Earth's place from the Sun in au (ICRS)."""
    import erfa

    days = (times.astype("M8[s]") - np.datetime64("2000-01-01T12:00")) / np.timedelta64(1, "D")
    with warnings.catch_warnings(action="ignore"):  # of years beyond its table of leap seconds
        first, second = erfa.taitt(*erfa.utctai(_J2000, days))
        return first - _J2000 + second, erfa.epv00(first, second)[0]["p"]


def earth_view(times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The Carrington rotation, and the latitude and longitude below the Earth in degrees.

    These are sunpy's B0 and L0, from the IAU's pole and meridian of the Sun. sunpy takes a second
    to import, and a hundred times as long for one date.
    """
    days, earth = _earth(times)
    right_ascension, declination = np.radians([286.13, 63.87])
    node = np.array([-np.sin(right_ascension), np.cos(right_ascension), 0])
    pole = np.array(
        [np.cos(declination) * node[1], -np.cos(declination) * node[0], np.sin(declination)]
    )
    distance = np.linalg.norm(earth, axis=-1)
    light_days = (distance - _SOLAR_RADIUS_AU) / _AU_A_DAY
    meridian = 84.176 + 14.1844 * (days - light_days)
    lon = (np.degrees(np.arctan2(earth @ np.cross(pole, node), earth @ node)) - meridian) % 360
    roughly = _ROTATION_AT_J2000 + days / SYNODIC_DAYS
    rotation = np.rint(roughly - (1 - lon / 360)).astype(np.int32)
    return rotation, np.degrees(np.arcsin(earth @ pole / distance)), lon


def earth_distance(times: np.ndarray) -> np.ndarray:
    """Metres from the Sun to the Earth."""
    return np.linalg.norm(_earth(times)[1], axis=-1) * _AU_METRES


def to_seconds(time: datetime) -> int:
    """Seconds since 1970."""
    return int((time - EPOCH).total_seconds())


def from_seconds(seconds: float) -> datetime:
    """The inverse of `to_seconds`."""
    return EPOCH + timedelta(seconds=float(seconds))


def stamp(seconds: float) -> str:
    """A time as messages and JSON give it."""
    return from_seconds(seconds).isoformat(timespec="minutes")
