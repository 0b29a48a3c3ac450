"""Following holes from date to date.

Dates are taken in order, and each is compared only with earlier ones. Appending a date therefore
changes no earlier row, and the order in which dates arrived cannot matter.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chdask.sphere import grid

MIN_OVERLAP = 0.2
"""The share of the smaller of two holes that must overlap."""
NEAR_DEGREES = 5.0
"""Holes too small to overlap are linked if their centroids are this close."""
ABSENCE_DAYS = 6.0
"""A track ends when its place has been in view, and without it, for this long."""
MEMORY_DAYS = 35.0
"""Out of view, or between dates, a track lasts a little more than a rotation."""
_SENIOR_DAYS = 10.0
_CARRINGTON_RATE = 14.184


def drift(lat: np.ndarray) -> np.ndarray:
    """Degrees a day that the surface moves in Carrington longitude (Snodgrass and Ulrich, 1990)."""
    square = np.sin(np.radians(lat)) ** 2
    return 14.713 - 2.396 * square - 1.787 * square**2 - _CARRINGTON_RATE


class Link(NamedTuple):
    """A hole's place in the tracks."""

    track: str
    event: str
    """`birth`, `continued`, `split` (a new track off its parent) or `merge` (it took in others)."""
    parents: tuple[str, ...] = ()


@dataclass
class _Track:
    name: str
    day: float
    cells: np.ndarray
    area: float
    polarity: float
    lat: float
    lon: float
    missed_since: float | None = None
    age: float = 0.0


class Tracker:
    """Give it each date in turn."""

    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._last_day = -np.inf

    def _overlaps(self, day: float, labels: np.ndarray, count: int) -> np.ndarray:
        """Area of each track on unobserved cells, on no hole, and on each hole.

        Holes turn anywhere between rigidly and with the surface, so the better fit counts.
        """
        rows, columns = labels.shape
        sizes = [len(track.cells) for track in self._tracks]
        cells = np.concatenate([track.cells for track in self._tracks])
        owner, row = np.arange(len(sizes)).repeat(sizes), cells // columns
        elapsed = day - np.array([track.day for track in self._tracks])
        shifts = np.rint(np.outer(elapsed, drift(grid.latitudes(rows))) * rows / 180).astype(int)
        moved = row * columns + (cells + shifts[owner, row]) % columns
        areas, width = grid.cell_areas(rows)[row], count + 2
        fits = [
            np.bincount(owner * width + labels.ravel()[at] + 1, areas, len(sizes) * width)
            for at in (cells, moved)
        ]
        return np.maximum(*fits).reshape(-1, width)

    def _affinities(self, day: float, overlap: np.ndarray, holes: list[_Track]) -> np.ndarray:
        """How well each track fits each hole; 0 where it does not."""
        old, new = (
            np.array([(t.area, t.polarity, t.lat, t.lon, t.day) for t in each]).reshape(-1, 5).T
            for each in (self._tracks, holes)
        )
        now = grid.unit_vectors(new[2], new[3]).T
        closest = np.maximum(
            *(
                grid.unit_vectors(old[2], old[3] + n * drift(old[2]) * (day - old[4])) @ now
                for n in (0, 1)
            )
        )
        near = (closest - np.cos(np.radians(NEAR_DEGREES))).clip(0, None)
        enough = overlap >= MIN_OVERLAP * np.minimum.outer(old[0], new[0])
        # A hole seen last time, and one followed for long, has the better claim to its name.
        age = np.minimum([track.age for track in self._tracks], _SENIOR_DAYS)
        claim = np.where(old[4] == self._last_day, 1, 0.5) * (1 + 2 * age / _SENIOR_DAYS)
        return np.where(enough, overlap * claim[:, None], 1e-6 * near) * (old[1][:, None] == new[1])

    def step(
        self,
        time: np.datetime64,
        labels: np.ndarray,
        polarity: np.ndarray,
        lat: np.ndarray,
        lon: np.ndarray,
    ) -> list[Link]:
        """Link a date's holes. `labels` numbers them from 1, and is -1 where unobserved."""
        day, count = float(time.astype("M8[s]").astype(float)) / 86400, len(polarity)
        self._tracks = [
            track
            for track in self._tracks
            if day - track.day <= MEMORY_DAYS
            and (track.missed_since is None or day - track.missed_since <= ABSENCE_DAYS)
        ]
        cells = np.flatnonzero(labels > 0)
        cells = cells[np.argsort(labels.ravel()[cells], kind="stable")]
        parts = np.split(cells, np.searchsorted(labels.ravel()[cells], np.arange(2, count + 1)))
        areas = grid.cell_areas(len(labels))
        name = f"CH{time.astype('M8[m]').item():%Y%m%dT%H%M}-"
        holes = [
            _Track(
                f"{name}{n + 1}",
                day,
                part,
                areas[part // labels.shape[1]].sum(),
                polarity[n],
                lat[n],
                lon[n],
            )
            for n, part in enumerate(parts[:count])
        ]
        links = [Link(hole.name, "birth") for hole in holes]
        unseen = (
            self._link(day, self._overlaps(day, labels, count), holes, links)
            if self._tracks
            else []
        )
        self._tracks, self._last_day = holes + unseen, day
        return links

    def _link(
        self, day: float, overlap: np.ndarray, holes: list[_Track], links: list[Link]
    ) -> list[_Track]:
        """Name `holes` and fill in `links`, best fit first. Give the tracks that found no hole."""
        affinity = self._affinities(day, overlap[:, 2:], holes)
        pairs = np.argwhere(affinity)
        pairs = pairs[np.argsort(-affinity[affinity > 0], kind="stable")].tolist()
        continued, named = set(), set()
        for old, new in pairs:
            if old not in continued and new not in named:
                continued.add(old)
                named.add(new)
                holes[new].name = self._tracks[old].name
                holes[new].age = self._tracks[old].age + day - self._tracks[old].day
                links[new] = Link(holes[new].name, "continued")
        absorbed = set()
        for old, new in pairs:
            track = self._tracks[old]
            if not overlap[old, new + 2] or track.name == holes[new].name:
                continue
            if links[new].event == "birth":
                links[new] = Link(holes[new].name, "split", (track.name,))
            elif old not in continued and old not in absorbed and track.day == self._last_day:
                absorbed.add(old)
                links[new] = Link(holes[new].name, "merge", (*links[new].parents, track.name))
        # A track that was taken in has ended. If its hole comes free again, that is a split.
        ended = continued | absorbed
        unseen = [(old, track) for old, track in enumerate(self._tracks) if old not in ended]
        for old, track in unseen:
            if track.missed_since is None and overlap[old, 0] < track.area / 2:
                track.missed_since = day
        return [track for _, track in unseen]
