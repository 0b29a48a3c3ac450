"""What every reader gives: a map on its own grid, with what its file says about it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, cast

import numpy as np
from astropy.io.fits import Header, VerifyError

from chdask import times
from chdask.errors import InputError
from chdask.imaging.disk import Disk
from chdask.sphere.regrid import Geometry
from chdask.variables import Member

KINDS = ("euv", "magnetogram", "model", "holes")
DECLARE_KIND = "Give it as --euv, --magnetogram, --model or --holes (in Python, `kind=`)."
_MJD_OF_1970 = 40_587


@dataclass(frozen=True)
class Source:
    """A map as its product defines it."""

    product: str
    kind: str | None
    """What the file says that it is; None where it does not say."""
    data: np.ndarray
    """(rows, columns), south first, or with realisations before them."""
    geometry: Geometry
    time: datetime | None = None
    span: times.Span | None = None
    member: Member | None = None
    model_field: np.ndarray | None = None
    """A model's own radial field, on the grid of `data`."""
    outer: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None
    """A model's maps of `variables.OUTER_MAPS`, on the same grid."""
    ready: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Those of a model's maps that are on the store's grid already, by variable."""
    signed: bool = False
    """Whether the product writes holes of negative polarity as -1."""
    guess: str | None = None
    """What the file looks like. Whatever its header or the user states wins over this."""
    unit: str = ""
    """The unit of `data`, as the file spells it."""
    fills: tuple[float, ...] = ()
    """Values that the file declares to be no measurement."""
    wavelength: float | None = None
    """An EUV map's channel in angstrom."""
    disk: Disk | None = None
    """A full-disk image, whose `data` are its pixels and whose `geometry` means nothing."""


@dataclass(frozen=True)
class Image:
    """The first image of a FITS file, or a sunpy map."""

    header: Mapping[str, Any]
    shape: tuple[int, ...]
    load: Callable[[], np.ndarray]
    path: Path
    others: Sequence[str] = ()
    """The paths of other input files."""
    cards: bytes = b""
    """The header as the file has it."""

    def comments(self) -> list[str]:
        """The COMMENT cards. astropy needs longer for a dozen of them than for a map's pixels."""
        cards = (self.cards[at : at + 80] for at in range(0, len(self.cards), 80))
        return [card[8:].decode("latin-1") for card in cards if card.startswith(b"COMMENT ")]

    def value(self, key: str) -> Any:
        """A keyword's value or None. One that breaks the standard, as unquoted text, is text."""
        try:
            return self.header.get(key)
        except VerifyError:
            card = cast(Header, self.header).cards[key]
            card.verify("silentfix+ignore")
            return card.value

    def values(self) -> dict[str, Any]:
        """Every keyword with its `value`."""
        return {
            key: self.value(key) for key in self.header if key not in ("", "COMMENT", "HISTORY")
        }

    def text(self, *keys: str) -> str:
        """The first of `keys` that is present and not blank, stripped, or ''."""
        for key in keys:
            value = self.value(key)
            if value is not None and str(value).strip():
                return str(value).strip()
        return ""

    def number(self, key: str, default: float | None = None) -> float:
        """A finite number; a missing keyword is an error unless there is a `default`."""
        value = self.value(key)
        try:
            number = np.nan if value is None or isinstance(value, bool) else float(value)
        except (TypeError, ValueError):
            number = np.nan
        if abs(number) < 1e12:
            return number
        if default is None or (value is not None and str(value).strip().lower() not in ("", "nan")):
            raise InputError(
                f"the header's {key} is {'missing' if value is None else repr(value)}, and the map "
                f"cannot be placed without it. Set {key} to a number."
            )
        return default

    def time(self, *keys: str) -> datetime | None:
        """The time in the first of `keys` that is present."""
        text = self.text(*keys)
        return times.parse_time(text) if text else None

    def observed(self) -> datetime | None:
        """When the Sun was seen, by the usual keywords. GONG splits the day from the clock."""
        day, clock = self.text("DATE-OBS"), self.text("TIME-OBS")
        if len(day) == len("2010-07-13") and clock:
            return times.parse_time(f"{day} {clock}")
        time = self.time("DATE-OBS", "DATE_OBS", "T_OBS", "DATE-AVG")
        if time is None and "MJD-OBS" in self.header:
            return times.from_seconds(round((self.number("MJD-OBS") - _MJD_OF_1970) * 86_400))
        return time

    def span(self) -> times.Span | None:
        """The time span of a whole-rotation map."""
        start, stop = self.time("T_START", "DATE-BEG"), self.time("T_STOP", "DATE-END")
        return (start, stop) if start and stop and start < stop else None


def plain_name(path: str | Path) -> str:
    """A file's name in lower case, without its folder and extensions."""
    name = re.split(r"[/\\]", str(path))[-1].lower()
    return re.sub(r"(\.(fits?|fts|h5|hdf5|nc|jp2|gz|fz))+$", "", name)


def slug(text: str) -> str:
    """Header text as part of a member's name."""
    return re.sub(r"[^a-z0-9.]+", "_", text.lower()).strip("_")
