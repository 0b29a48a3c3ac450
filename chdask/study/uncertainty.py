"""How often the experts' areas and fluxes lie within the catalogue's uncertainties."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy import ndimage

from chdask.catalogue.properties import KM2_PER_STERADIAN, MAXWELL_PER_GAUSS_STERADIAN
from chdask.catalogue.table import hole_table
from chdask.sphere import grid, poles, regions, regrid
from chdask.study.labelled import Example


def _owners(drawn: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each drawn cell, the nearest of the found holes that its region touches, or 0."""
    owners, columns = np.zeros_like(labels), labels.shape[1]
    numbered = regions.find(drawn).labels()
    for number in np.unique(numbered[drawn & (labels > 0)]):
        seeds = np.tile(labels * (numbered == number), 3)  # three turns, to reach over the seam
        nearest = ndimage.distance_transform_edt(
            seeds == 0, return_distances=False, return_indices=True
        )
        owners += seeds[tuple(nearest)][:, columns : 2 * columns] * (numbered == number)
    return owners


def errors_in_uncertainties(ds: xr.Dataset, examples: Sequence[Example]) -> dict[str, np.ndarray]:
    """The distance from the experts' value, over the stated uncertainty.

    There is one for each date's `hole_area` and `open_flux`, and each hole's `area` and
    `signed_flux`. `ds` is a store that has the examples' dates.
    """
    found: dict[str, list[float]] = {
        name: [] for name in ("hole_area", "open_flux", "area", "signed_flux")
    }
    for example in examples:
        date = ds.sel(time=example.time, method="nearest")
        holes, labels = hole_table(date, tracks=False), date["hole_label"].values
        drawn = (regrid.resize(example.holes, len(labels)) >= 0.5) & np.isfinite(labels)
        areas = grid.cell_areas(len(labels))[:, None] * drawn
        br = np.nan_to_num(poles.filled(date["br"].values))
        owners = _owners(drawn, np.nan_to_num(labels).astype(int)).ravel()
        area, flux = (
            np.bincount(owners, weights.ravel(), len(holes) + 1)[1:]
            for weights in (areas * KM2_PER_STERADIAN, areas * br * MAXWELL_PER_GAUSS_STERADIAN)
        )
        found["area"] += list(abs(area - holes["area"]) / holes["area_uncertainty"])
        found["signed_flux"] += list(abs(flux - holes["signed_flux"]) / holes["flux_uncertainty"])
        totals = {
            "hole_area": areas.sum() * KM2_PER_STERADIAN,
            "open_flux": np.abs(regions.find(drawn).total(br)).sum() * MAXWELL_PER_GAUSS_STERADIAN,
        }
        for name, total in totals.items():
            found[name].append(float(abs(total - date[name]) / date[f"{name}_uncertainty"]))
    return {name: np.array(each)[np.isfinite(each)] for name, each in found.items()}
