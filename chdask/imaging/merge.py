"""One full-Sun map from views of several places and times.

Views are laid down from the newest to the oldest. Each has a `cover` for a cell, which rises from
0 to 1 with mu, and it weighs as much as its cover exceeds that of all newer views. So a cell that
is seen well now takes nothing from the past, weights change smoothly across the map, and the
result hardly depends on the cadence. Cover rises as a cube, with no threshold, so the best views
also prevail near the poles, which no view shows well.

Old data stays at its Carrington longitude: moving it with the surface's differential rotation
makes it a worse forecast of the holes, which turn almost rigidly.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from chdask.imaging.project import View
from chdask.imaging.resample import MIN_MU
from chdask.jit import kernel

SIMULTANEOUS_HOURS = 1.0
WELL_SEEN = 0.4
"""Above this mu, the newest view owes nothing to older ones."""
_WELL_SEEN_IF_OLD = 0.8
"""For data that is old anyway, another day matters less than a view from above."""
_OLD_HOURS = 96.0


class Merged(NamedTuple):
    """A full-Sun map. All three arrays are float32, (rows, 2 rows)."""

    euv: np.ndarray
    """On the scale of `View.intensity`; NaN where no view shows the cell."""
    age: np.ndarray
    """Hours since the cell was seen, or NaN. Where views are blended, so are their ages."""
    mu: np.ndarray
    """How well the cell was seen, blended likewise; 0 where it was not."""


def merge(views: Sequence[View], ages: Sequence[float]) -> Merged:
    """Merge simultaneous views, and fill what is out of their sight from earlier ones.

    Parameters
    ----------
    views
        At least one, all on one grid, in any order.
    ages
        For each view, the hours by which it precedes the map's date. Up to an hour counts as 0.

    Returns
    -------
    Merged
    """
    if not views or len(views) != len(ages) or not all(0 <= age < np.inf for age in ages):
        raise ValueError("merge needs at least one view, and for each an age of 0 hours or more.")
    shape = views[0].mu.shape
    if any(plane.shape != shape for view in views for plane in view):
        raise ValueError("merge needs views of one grid.")
    cover, euv, age, mu = np.zeros((4, views[0].mu.size), np.float32)
    newest = min(ages)
    for hours, group in _simultaneous(views, ages):
        view = _blend(group)
        well_seen = np.interp(hours - newest, (0, _OLD_HOURS), (WELL_SEEN, _WELL_SEEN_IF_OLD))
        _lay(*_flat(view), np.float32(hours), np.float32(well_seen), cover, euv, age, mu)
    cover[cover == 0] = np.nan
    maps = (euv / cover, age / cover, np.fmax(mu / cover, 0))
    return Merged(*(each.reshape(shape) for each in maps))


def _flat(view: View) -> tuple[np.ndarray, np.ndarray]:
    return np.asarray(view.intensity, np.float32).ravel(), np.asarray(view.mu, np.float32).ravel()


def _simultaneous(
    views: Sequence[View], ages: Sequence[float]
) -> Iterator[tuple[float, list[View]]]:
    """Groups of views with the age of each group's newest, from the newest group to the oldest."""
    hours, group = 0.0, list[View]()
    for age, view in sorted(zip(ages, views, strict=True), key=lambda pair: pair[0]):
        if age > hours + SIMULTANEOUS_HOURS:
            if group:
                yield hours, group
            hours, group = age, []
        group.append(view)
    yield hours, group


def _blend(group: list[View]) -> View:
    """Simultaneous views as one, in which the view from most nearly above prevails."""
    if len(group) == 1:
        return group[0]
    weight, total, best = np.zeros((3, group[0].mu.size), np.float32)
    # Rounding depends on the order of a sum, so the views' content fixes the order.
    for intensity, mu in sorted(map(_flat, group), key=lambda v: (v[0].tobytes(), v[1].tobytes())):
        _add(intensity, mu, weight, total, best)
    weight[weight == 0] = np.nan
    return View(total / weight, best)


@kernel
def _add(
    intensity: np.ndarray, mu: np.ndarray, weight: np.ndarray, total: np.ndarray, best: np.ndarray
) -> None:
    zero = np.float32(0)
    for cell in range(len(mu)):
        seen = (intensity[cell] == intensity[cell]) & (mu[cell] > zero)
        value, cosine = (intensity[cell], mu[cell]) if seen else (zero, zero)
        square = cosine * cosine
        weight[cell] += square * square
        total[cell] += square * square * value
        best[cell] = max(best[cell], cosine)


@kernel
def _lay(
    intensity: np.ndarray,
    mu: np.ndarray,
    hours: np.float32,
    well_seen: np.float32,
    cover: np.ndarray,
    euv_sum: np.ndarray,
    age_sum: np.ndarray,
    mu_sum: np.ndarray,
) -> None:
    """Add a view beneath the newer ones. The weights so far add up to `cover`."""
    zero, one, limb = np.float32(0), np.float32(1), np.float32(MIN_MU)
    least = np.float32(1e-3)  # even the very limb is better than nothing
    slope = one / (well_seen - limb)
    for cell in range(len(mu)):
        seen = (intensity[cell] == intensity[cell]) & (mu[cell] > zero)
        value, cosine = (intensity[cell], mu[cell]) if seen else (zero, zero)
        rise = min(max((cosine - limb) * slope, least), one) if seen else zero
        weight = max(rise * rise * rise - cover[cell], zero)
        cover[cell] += weight
        euv_sum[cell] += weight * value
        age_sum[cell] += weight * hours
        mu_sum[cell] += weight * cosine
