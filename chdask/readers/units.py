"""Units as files spell them. astropy converts every one, for every reader and for xarray."""

import functools
import re

import astropy.units as u

from chdask.errors import InputError

_WORDS = {
    "gauss": "G",
    "tesla": "T",
    "maxwell": "Mx",
    "weber": "Wb",
    "degree": "deg",
    "radian": "rad",
    "angstrom": "Angstrom",
    "nanomet(?:er|re)": "nm",
}
_PREFIXES = {"kilo": "k", "milli": "m", "micro": "u", "nano": "n"}
_CAPITALS = {"mx": "Mx", "wb": "Wb", "g": "G", "t": "T", "kg": "kG", "mt": "mT", "nt": "nT"}


@functools.lru_cache(maxsize=256)
def _factor(text: str, target: str) -> float | None:
    """How many of `target` make one `text`; None if that is no unit of its kind."""
    spelt = re.sub(r"(?i)_?(north|east)$|_[ne]$", "", text.strip())
    for word, symbol in (_WORDS | _PREFIXES).items():
        spelt = re.sub(f"(?i){word}s?", symbol, spelt)
    # Headers are often all in one case. "MT" is then a millitesla; "MG" could be either.
    recased = re.sub("[a-z]+", lambda word: _CAPITALS.get(word[0], word[0]), spelt.lower())
    for candidate in (recased, spelt):
        unit = u.Unit(candidate.replace("Mxcm", "Mx cm"), parse_strict="silent")
        if candidate and unit.is_equivalent(target):
            return float(unit.to(target))
    return None


def is_magnetic(unit: str) -> bool:
    """Whether `unit` is one of magnetic flux density."""
    return _factor(unit, "G") is not None


def _required(unit: str, target: str, quantity: str, examples: str) -> float:
    factor = _factor(unit, target) if unit.strip() else 1.0
    if factor is None:
        raise InputError(f"{unit!r} is no unit of {quantity}. Write one such as {examples}.")
    return factor


def gauss_per(unit: str) -> float:
    """Gauss in one `unit`. A field that states no unit is in gauss."""
    return _required(unit, "G", "magnetic field", "G, mT or Mx/cm2")


def degrees_per(unit: str) -> float:
    """Degrees in one `unit`. An angle that states no unit is in degrees."""
    return _required(unit, "deg", "angle", "deg or rad")


def angstroms(value: float, unit: str) -> float:
    """A wavelength. SOLARNET headers give the unit as a power of ten of metres."""
    if re.fullmatch(r"-?\d+", unit):
        unit = f"1e{unit} m"
    elif not unit and 9 < value < 34:  # no imager has such a channel in angstrom
        unit = "nm"
    elif unit.upper() == "A":
        unit = ""
    return round(value * _required(unit, "Angstrom", "wavelength", "angstrom or nm"), 2)
