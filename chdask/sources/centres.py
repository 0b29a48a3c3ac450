"""Where the data centres keep their files, and how they name them.

The layouts of AIA, SUVI, GONG and ADAPT follow the clients in `sunpy.net.dataretriever.sources`.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from chdask.errors import UsageError

HOUR = timedelta(hours=1)
DAY = timedelta(days=1)


@dataclass(frozen=True)
class Archive:
    """A tree of folders by date, whose files have their time in their name."""

    folder: str
    """The URL of a time's folder, for `strftime`."""
    pattern: str
    """A whole file name, with the group `time` and perhaps `version`. It must admit no slash."""
    time_format: str
    since: datetime
    """Nothing is older than this, so earlier folders are not asked for."""
    period: timedelta = DAY
    """No folder covers less time than this."""
    wavelength: int | None = None
    """The WAVELNTH to look for in the header, where names do not give it."""

    def time_of(self, name: str) -> datetime | None:
        """The time in a file name, or None if the name is not one of this archive's."""
        found = re.fullmatch(self.pattern, name, re.ASCII)
        try:
            return datetime.strptime(found["time"], self.time_format) if found else None
        except ValueError:
            return None

    def version_of(self, name: str) -> list[tuple[bool, str]]:
        """A key that sorts newer versions last. ADAPT went from letters to digits in 2024."""
        found = re.fullmatch(self.pattern, name, re.ASCII)
        version = found.groupdict().get("version", "") if found else ""
        return [(character.isdigit(), character) for character in version]

    def folders(self, start: datetime, stop: datetime) -> Iterator[str]:
        """The URLs of the folders that overlap a span, in order of time."""
        time = max(start, self.since)
        time -= (time - datetime.min) % self.period
        previous = None
        while time < stop:
            url = time.strftime(self.folder)
            if url != previous:
                yield url
            previous = url
            time += self.period


@dataclass(frozen=True)
class Stepped:
    """A product with many files a day, of which each cadence step needs one from each view."""

    views: tuple[tuple[Archive, ...], ...]
    """For each point of view, the archives that can supply it, the preferred one first."""
    images: bool = False


@dataclass(frozen=True)
class Volume:
    """The one file of a year or of a rotation."""

    url: str
    start: datetime
    stop: datetime


@dataclass(frozen=True)
class Bound:
    """A product that is bound in volumes, whatever the cadence."""

    volumes: Callable[[datetime, datetime], list[Volume]]
    """The volumes that overlap a span."""
    revised: bool = False
    """Whether a file changes after it has been published."""


def _euvi(spacecraft: str) -> Archive:
    return Archive(
        f"https://stereo-ssc.nascom.nasa.gov/data/ins_data/secchi/L0/{spacecraft}/img/euvi/%Y%m%d/",
        rf"(?P<time>\d{{8}}_\d{{6}})_n4eu{spacecraft.upper()}\.fts",
        "%Y%m%d_%H%M%S",
        since=datetime(2006, 10, 1),
        wavelength=195,
    )


def _suvi(goes: int, launch_year: int) -> Archive:
    return Archive(
        "https://data.ngdc.noaa.gov/platforms/solar-space-observing-satellites/goes/"
        f"goes{goes}/l2/data/suvi-l2-ci195/%Y/%m/%d/",
        rf"dr_suvi-l2-ci195_g{goes}_s(?P<time>\d{{8}}T\d{{6}})Z_e\d{{8}}T\d{{6}}Z_"
        r"(?P<version>[\w-]{1,20})\.fits",
        "%Y%m%dT%H%M%S",
        since=datetime(launch_year, 1, 1),
    )


_AIA = Archive(
    "https://jsoc1.stanford.edu/data/aia/synoptic/%Y/%m/%d/H%H00/",
    r"AIA(?P<time>\d{8}_\d{4})(\d\d)?_0193\.fits",
    "%Y%m%d_%H%M",
    since=datetime(2010, 1, 1),
    period=HOUR,
)
_GONG = Archive(
    "https://gong2.nso.edu/oQR/zqs/%Y%m/mrzqs%y%m%d/",
    r"mrzqs(?P<time>\d{6}t\d{4})c\d{4}_\d{3}\.fits\.gz",
    "%y%m%dt%H%M",
    since=datetime(2006, 1, 1),
)
_ADAPT = Archive(  # the 0 in 40311 is the Carrington-fixed frame
    "https://gong.nso.edu/adapt/maps/gong/%Y/",
    r"adapt40311_(?P<version>\d\d[a-z\d])\d{3}_(?P<time>\d{12})_\w{1,20}\.fts\.gz",
    "%Y%m%d%H%M",
    since=datetime(2006, 1, 1),
)
_HMI = "http://jsoc.stanford.edu/data/hmi/synoptic/hmi.Synoptic_Mr_small.{}.fits"
_HMI_FIRST_ROTATION = 2096
_HMI_FIRST_START = datetime(2010, 4, 22, 6)
_OMNI = "https://spdf.gsfc.nasa.gov/pub/data/omni/low_res_omni/omni2_{}.dat"
_OMNI_FIRST_YEAR = 1963


def _hmi_volumes(start: datetime, stop: datetime) -> list[Volume]:
    """The rotations are exact. Their dates, which only file them, are from the mean period."""
    import numpy as np

    from chdask import times

    if stop < _HMI_FIRST_START - DAY:
        return []
    # A span that ends where a rotation ends, to the second, does not need its neighbour.
    margin = min(timedelta(seconds=2), (stop - start) / 2)
    ends = np.array([max(start, _HMI_FIRST_START - 2 * DAY) + margin, stop - margin], "M8[s]")
    first, last = times.earth_view(ends)[0].tolist()
    period = times.SYNODIC_DAYS * DAY
    volumes = []
    for rotation in range(max(first, _HMI_FIRST_ROTATION), last + 1):
        begins = _HMI_FIRST_START + (rotation - _HMI_FIRST_ROTATION) * period
        volumes.append(Volume(_HMI.format(rotation), begins, begins + period))
    return volumes


def _omni_volumes(start: datetime, stop: datetime) -> list[Volume]:
    last = (stop - timedelta.resolution).year
    return [
        Volume(_OMNI.format(year), datetime(year, 1, 1), datetime(year + 1, 1, 1))
        for year in range(max(start.year, _OMNI_FIRST_YEAR), last + 1)
    ]


_GOES_EAST_THEN_WEST = (_suvi(19, 2024), _suvi(16, 2016), _suvi(18, 2022), _suvi(17, 2018))

CENTRES: dict[str, Stepped | Bound] = {
    "aia": Stepped(((_AIA,),), images=True),
    "euvi": Stepped(((_euvi("a"),), (_euvi("b"),)), images=True),
    "suvi": Stepped((_GOES_EAST_THEN_WEST,), images=True),
    "gong": Stepped(((_GONG,),)),
    "adapt": Stepped(((_ADAPT,),)),
    "hmi": Bound(_hmi_volumes),
    "omni": Bound(_omni_volumes, revised=True),
}


def require_known(name: str) -> None:
    """Raise `UsageError` unless `name` is one of `CENTRES`."""
    if name not in CENTRES:
        raise UsageError(f"{name!r} is not a source to fetch. Choose from {', '.join(CENTRES)}.")


def require_mirror(mirror: str) -> None:
    """Raise `UsageError` unless `mirror` can stand in for a centre's scheme and host."""
    try:
        parts = urlsplit(mirror)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if sound and "@" in parts.netloc:
        raise UsageError(
            "The mirror's URL has a user name or password, which would be stored and printed. "
            "Put them in ~/.netrc."
        )
    if not sound or re.search(r"[\s?#]", mirror):
        raise UsageError(
            f"{mirror!r} is not the URL of a mirror. Give http or https and a host, as in "
            "https://mirror.example.org or http://localhost:8000."
        )


def mirrored(url: str, mirror: str | None) -> str:
    """`url` with the mirror, if there is one, in place of its scheme and host."""
    return url if mirror is None else mirror.rstrip("/") + urlsplit(url).path
