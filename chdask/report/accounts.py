"""What a member makes of each hole. Its map, its caption and its rows all come from one account."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chdask.report import words
from chdask.sphere import grid, regions

MOST_NUMBERED = 30
"""Holes after these, by size, are counted and not named."""
WORTH_NAMING = 0.03
"""An invented hole gets a letter if it has this share of the observed hole area."""
_LETTERS = "abcdef"
_HIDDEN_BY_A_LABEL = 250
"""Square degrees of the map."""
_CLEARANCE_DEGREES, _LABEL_DEGREES = 8, 12


class Label(NamedTuple):
    """A hole's number or letter, and where it goes on a map."""

    text: str
    lat: float
    lon: float
    kind: str = "found"


def placed(labels: Sequence[Label], reach: float) -> list[Label]:
    """Labels clear of each other if they can be, on a map that ends at latitude `reach`."""
    found: list[Label] = []
    half, step = _LABEL_DEGREES / 2, _LABEL_DEGREES
    for label in labels:
        for north, west in ((0, 0), (0, -step), (0, step), (step, 0), (-step, 0), (0, 0)):
            lat = min(max(label.lat + north, half - reach), reach - half)
            lon = min(max(label.lon + west, half), 360 - half)
            if all(max(abs(lat - each.lat), abs(lon - each.lon)) >= step for each in found):
                break
        found.append(label._replace(lat=lat, lon=lon))
    return found


def _label(text: object, cells: np.ndarray, rows: int, kind: str = "found") -> Label:
    """On the most central of some flat `cells`, or towards the equator if it would hide them."""
    step = 180 / rows
    lat, lon = (cells // (2 * rows) + 0.5) * step - 90, (cells % (2 * rows) + 0.5) * step
    middle = np.angle(np.exp(1j * np.radians(lon[::7])).sum(), deg=True)
    central = np.argmin((lat - lat.mean()) ** 2 + ((lon - middle + 180) % 360 - 180) ** 2)
    height = lat[central]
    if len(cells) * step**2 < _HIDDEN_BY_A_LABEL:
        column = lat[lon == lon[central]]
        below, above = column.min() - _CLEARANCE_DEGREES, column.max() + _CLEARANCE_DEGREES
        height = below if height > 0 else above
    return Label(str(text), float(height), float(lon[central]), kind)


def hole_labels(numbers: np.ndarray) -> list[Label]:
    """A label for each named hole of a `hole_label` map."""
    cells = np.flatnonzero((numbers > 0) & (numbers <= MOST_NUMBERED))
    owners = numbers.ravel()[cells].astype(int)
    return [_label(hole, cells[owners == hole], len(numbers)) for hole in np.unique(owners)]


def _holes_text(names: list[str], unnamed: int) -> str:
    if not names:
        return words.counted(unnamed, "small hole")
    noun = "hole" if len(names) == 1 else "holes"
    text = f"{noun} {words.listed(names)}"
    return f"{text}, plus {unnamed} smaller" if unnamed else text


def _numbers_text(holes: list[int]) -> str:
    names = [str(hole) for hole in holes if hole <= MOST_NUMBERED]
    return _holes_text(names, len(holes) - len(names))


@dataclass(frozen=True)
class Account:
    """One member against the holes of one date, by their numbers in the catalogue."""

    classes: np.ndarray
    """An index into `palette.MATCH_CLASSES` for each cell."""
    found: list[int]
    partly_missed: list[int]
    """The edge of what is compared cuts these into pieces, and only some have a partner."""
    missed: list[int]
    invented: int
    labels: list[Label]

    def caption(self) -> str:
        """Such as "finds holes 1 and 2; misses holes 3, 4 and 9; invents hole a"."""
        letters = [label.text for label in self.labels if label.kind == "invented"]
        parts = [f"finds {_numbers_text(self.found)}"] if self.found else []
        if self.missed:
            parts.append(f"misses {_numbers_text(self.missed)}")
        if self.partly_missed:
            parts.append(f"misses part of {_numbers_text(self.partly_missed)}")
        if not (self.missed or self.partly_missed):
            parts.append("misses none" if self.found else "has no observed hole to find")
        invented = _holes_text(letters, self.invented - len(letters)) if self.invented else "none"
        return "; ".join([*parts, f"invents {invented}"])


class Observed:
    """The holes of one date, as far as they are compared with members.

    Parameters
    ----------
    numbers, polarity
        The maps `hole_label` and `hole_polarity`.
    """

    def __init__(self, numbers: np.ndarray, polarity: np.ndarray) -> None:
        self._rows, self._not_compared = len(numbers), np.isnan(polarity)
        is_hole = np.abs(polarity) == 1
        self.area = float(grid.area(is_hole))
        self._numbered = is_hole & (numbers > 0)
        self._cells = np.flatnonzero(self._numbered)
        self._owners = numbers.ravel()[self._cells].astype(int)
        self._sizes = np.bincount(self._owners)
        self._labels = {int(each.text): each for each in hole_labels(numbers * self._numbered)}

    def is_compared(self, hole: int) -> bool:
        """Whether any of a hole lies where members are judged."""
        return hole < len(self._sizes) and bool(self._sizes[hole])

    def account(self, observed_pair: np.ndarray, model_pair: np.ndarray) -> Account:
        """A member's account, from its two maps of pair numbers."""
        # Matching also fills small gaps, which are in no hole of the catalogue, and so not missed.
        is_missed, is_invented = (observed_pair < 0) & self._numbered, model_pair < 0
        lost = is_missed.ravel()[self._cells]
        lost_sizes = np.bincount(self._owners[lost], minlength=len(self._sizes))
        found = np.flatnonzero((self._sizes > 0) & (lost_sizes == 0)).tolist()
        missed = np.flatnonzero((self._sizes > 0) & (lost_sizes == self._sizes)).tolist()
        partly = np.flatnonzero((lost_sizes > 0) & (lost_sizes < self._sizes)).tolist()
        labels = []
        for hole, label in self._labels.items():
            if hole in partly:
                piece = self._cells[lost & (self._owners == hole)]
                labels.append(_label(hole, piece, self._rows, "missed"))
            else:
                labels.append(label._replace(kind="missed") if hole in missed else label)
        invented = regions.find(is_invented)
        labels += self._letters(invented)

        classes = self._not_compared.astype(np.uint8)
        classes[observed_pair > 0] = 3
        classes[model_pair > 0] = 4
        classes[(observed_pair > 0) & (observed_pair == model_pair)] = 2
        classes[is_missed] = 5
        classes[is_invented] = 6
        classes[is_missed & is_invented] = 7
        return Account(classes, found, partly, missed, len(invented), labels)

    def _letters(self, invented: regions.Regions) -> list[Label]:
        large = [n for n in invented.order if invented.area[n] >= WORTH_NAMING * self.area]
        painted = invented.paint(np.arange(1, len(invented) + 1, dtype=np.int16))
        return [
            _label(letter, np.flatnonzero(painted == n + 1), self._rows, "invented")
            for letter, n in zip(_LETTERS, large, strict=False)
        ]
