"""Areas, positions and fluxes of the holes of one date."""

import numpy as np

from chdask.jit import kernel
from chdask.sphere import filters, grid, regions

KM2_PER_STERADIAN = grid.SOLAR_RADIUS_KM**2
MAXWELL_PER_GAUSS_STERADIAN = KM2_PER_STERADIAN * 1e10
RIM_DEGREES = 3
"""Probability this near a hole's outline counts towards that hole."""
MIN_KNOWN_SHARE = 0.75
"""A hole has a polarity and a flux only if the field is known on this much of it."""


@kernel
def _with_rims(labels: np.ndarray, wanted: np.ndarray, reach: int) -> np.ndarray:
    """Give each `wanted` cell outside the holes the label of the nearest hole within `reach`."""
    rows, columns = labels.shape
    result = labels.copy()
    for row in range(rows):
        for column in range(columns):
            if labels[row, column] or not wanted[row, column]:
                continue
            for step in range(1, reach + 1):
                west, east = (column - step) % columns, (column + step) % columns
                south, north = max(row - step, 0), min(row + step, rows - 1)
                near = max(labels[row, west], labels[row, east])
                result[row, column] = max(near, labels[south, column], labels[north, column])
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


def describe_holes(
    mask: np.ndarray,
    probability: np.ndarray,
    outlines: tuple[np.ndarray, np.ndarray],
    euv: np.ndarray,
    br: np.ndarray,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A map of hole numbers from 1, largest first, and each hole's properties in that order.

    The mask errs on the large side by design. Areas and fluxes are therefore sums over the hole
    and its rim weighted by `probability`, which is NaN where unobserved.
    """
    holes, rows = regions.find(mask), len(mask)
    step, order = 180 / rows, holes.order
    labels = holes.paint(np.argsort(order) + 1)
    owners = _with_rims(labels, (probability > 0) | outlines[1], round(RIM_DEGREES / step)).ravel()
    cells = np.flatnonzero(owners)
    owner, areas = owners[cells] - 1, grid.cell_areas(rows)[cells // (2 * rows)]

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(owner, areas * values, len(holes))

    def at_cells(values: np.ndarray) -> np.ndarray:
        return np.nan_to_num(values.ravel()[cells].astype(np.float32))

    weight, field = at_cells(probability), at_cells(br)
    signed, unsigned = total(weight * field), total(weight * np.abs(field))
    known = holes.total(np.isfinite(br))[order] >= MIN_KNOWN_SHARE * holes.area[order]
    signed, unsigned = np.where(known, [signed, unsigned], np.nan)
    lat, lon = grid.position(holes.direction[order])
    south, north = holes.row_range[:, order]
    start, width = _longitude_ranges(holes.runs, len(holes), 2 * rows)[:, order]
    gaps = filters.spread(np.isnan(probability), 1)
    with np.errstate(invalid="ignore"):
        return labels, {
            "area": total(weight) * KM2_PER_STERADIAN,
            "area_uncertainty": total(at_cells(outlines[1] & ~outlines[0])) * KM2_PER_STERADIAN / 2,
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
        }


def open_field(signed: np.ndarray, field: np.ndarray) -> tuple[float, float]:
    """Area in km2 and open flux in Mx of a polarity map, with `field` on any standard grid."""
    opened = regions.find(signed)
    if len(field) != len(signed):
        index = ((np.arange(2 * len(signed)) + 0.499) * len(field) / len(signed)).astype(int)
        field = field.take(index, axis=1).take(index[: len(signed)], axis=0)
    flux = np.abs(opened.total(field)).sum()
    return opened.area.sum() * KM2_PER_STERADIAN, flux * MAXWELL_PER_GAUSS_STERADIAN
