"""Areas, positions and fluxes of the holes of one date."""

from collections.abc import Mapping

import numpy as np

from chdask.jit import kernel
from chdask.sphere import filters, grid, regions

KM2_PER_STERADIAN = grid.SOLAR_RADIUS_KM**2
MAXWELL_PER_GAUSS_STERADIAN = KM2_PER_STERADIAN * 1e10
RIM_DEGREES = 4
"""What lies this near a hole's outline counts towards its uncertainty, and to how well it is seen.
"""
AREA_FACTOR, FLUX_FACTOR = 0.33, 0.30
"""Of the band between a hole's tight and loose outline, these shares are its uncertainties. They
put two thirds of the experts' values within them on 12 training dates, with networks that were
trained on the other 23."""
_NETWORK_CELL = np.radians(2.5) ** 2
MIN_KNOWN_SHARE = 0.75
"""A hole has a polarity and a flux only if the field is known on this much of it."""


@kernel
def _with_rims(labels: np.ndarray, near: np.ndarray, reach: int) -> np.ndarray:
    """Give each cell that is `near` a hole, but in none, the label of the nearest."""
    rows, columns = labels.shape
    result = labels.copy()
    for row in range(rows):
        for column in range(columns):
            if labels[row, column] or not near[row, column]:
                continue
            for step in range(1, reach + 1):
                west, east = (column - step) % columns, (column + step) % columns
                south, north = max(row - step, 0), min(row + step, rows - 1)
                beside = max(labels[row, west], labels[row, east])
                result[row, column] = max(beside, labels[south, column], labels[north, column])
                if result[row, column]:
                    break
    return result


@kernel
def _longitude_ranges(runs: np.ndarray, count: int, columns: int) -> np.ndarray:
    """First column and width of each region. A connected region leaves at most one gap."""
    covered = np.zeros((count, columns), np.bool_)
    for run in range(len(runs)):
        covered[runs[run, 3], runs[run, 1] : runs[run, 2]] = True
    ranges = np.zeros((2, count))
    for region in range(count):
        for column in range(columns):
            if covered[region, column]:
                ranges[1, region] += 1
                if not covered[region, column - 1]:
                    ranges[0, region] = column
    return ranges


def total_uncertainty(uncertainties: np.ndarray) -> float:
    """The uncertainty of a sum over holes, whose outlines err independently."""
    return float(np.sqrt(np.nansum(uncertainties**2)))


def territories(labels: np.ndarray) -> np.ndarray:
    """A map of hole numbers, with each hole widened by its rim."""
    reach = round(RIM_DEGREES * len(labels) / 180)
    return _with_rims(labels, filters.spread(labels > 0, reach), reach)


def describe_holes(
    mask: np.ndarray,
    outlines: tuple[np.ndarray, np.ndarray],
    euv: np.ndarray,
    br: np.ndarray,
    age: np.ndarray | None,
    poorly_seen: Mapping[str, np.ndarray],
    unobserved: np.ndarray,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A map of hole numbers from 1, largest first, and each hole's properties in that order.

    Parameters
    ----------
    outlines
        The tight and the loose one.
    age
        Hours since each cell was seen, if the map says.
    poorly_seen
        Maps, of which each hole with its rim gets its share.
    """
    holes, rows = regions.find(mask), len(mask)
    step, order = 180 / rows, holes.order
    labels = holes.paint(np.argsort(order) + 1)
    owners = territories(labels).ravel()
    cells = np.flatnonzero(owners)
    owner, areas = owners[cells] - 1, grid.cell_areas(rows)[cells // (2 * rows)]

    def with_rim(values: np.ndarray) -> np.ndarray:
        return np.bincount(owner, areas * values.ravel()[cells], len(holes)).astype(float)

    area = holes.area[order]
    known = holes.total(np.isfinite(br))[order] >= MIN_KNOWN_SHARE * area
    signed, unsigned = np.where(
        known, [holes.total(each)[order] for each in (br, np.abs(br))], np.nan
    )
    band = with_rim(outlines[1] & ~outlines[0])
    # A strip more or less has the hole's mean field, give or take the network's scatter.
    strength = (
        np.hypot(signed, unsigned * np.sqrt(_NETWORK_CELL / np.maximum(band, _NETWORK_CELL))) / area
    )
    whole = np.bincount(owner, areas, len(holes))
    lat, lon = grid.position(holes.direction[order])
    south, north = holes.row_range[:, order]
    start, width = _longitude_ranges(holes.runs, len(holes), 2 * rows)[:, order]
    gaps = filters.spread(unobserved, 1)
    with np.errstate(invalid="ignore"):
        return labels, {
            "area": area * KM2_PER_STERADIAN,
            "area_uncertainty": AREA_FACTOR * band * KM2_PER_STERADIAN,
            "lat": lat,
            "lon": lon,
            "lat_min": south * step - 90,
            "lat_max": (north + 1) * step - 90,
            "lon_start": start * step,
            "lon_extent": width * step,
            "polarity": regions.majority_sign(holes, regions.smoothed_field(br))[order] * known,
            "signed_flux": signed * MAXWELL_PER_GAUSS_STERADIAN,
            "unsigned_flux": unsigned * MAXWELL_PER_GAUSS_STERADIAN,
            "unipolarity": np.abs(signed) / unsigned,
            "mean_intensity": (holes.total(euv) / holes.total(np.isfinite(euv)))[order],
            "touches_gap": holes.total(gaps)[order] > 0,
            "flux_uncertainty": FLUX_FACTOR * band * strength * MAXWELL_PER_GAUSS_STERADIAN,
            "age": np.full(len(holes), np.nan) if age is None else holes.total(age)[order] / area,
        } | {f"{name}_share": with_rim(where) / whole for name, where in poorly_seen.items()}


def open_field(signed: np.ndarray, field: np.ndarray) -> tuple[float, float]:
    """Area in km2 and open flux in Mx of a polarity map, with `field` on any standard grid."""
    opened = regions.find(signed)
    if len(field) != len(signed):
        index = ((np.arange(2 * len(signed)) + 0.499) * len(field) / len(signed)).astype(int)
        field = field.take(index, axis=1).take(index[: len(signed)], axis=0)
    flux = np.abs(opened.total(field)).sum()
    return opened.area.sum() * KM2_PER_STERADIAN, flux * MAXWELL_PER_GAUSS_STERADIAN
