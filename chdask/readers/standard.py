"""A checked source on the standard grid."""

import numpy as np

from chdask.imaging.disk import Disk
from chdask.imaging.project import project
from chdask.readers.source import Source
from chdask.sphere import filters, grid, regions, regrid


def view(disk: Disk, rows: int) -> dict[str, np.ndarray]:
    """A disk image on the standard grid. 16 bits are ample, and a store keeps one for each file."""
    intensity, mu = project(disk, rows)
    return {"euv": intensity.astype(np.float16), "euv_mu": mu.astype(np.float16)}


def planes(source: Source, rows: int) -> np.ndarray:
    """The map as float32, with any realisations first: intensity, field, or classes."""
    if source.disk:
        return view(source.disk, rows)["euv"].astype(np.float32)
    if source.kind in ("model", "holes"):
        return regrid.classes_to_standard(_signed(source), source.geometry, rows)
    stack = source.data.reshape(-1, *source.data.shape[-2:])
    result = np.stack([regrid.to_standard(plane, source.geometry, rows) for plane in stack])
    return result.reshape(*source.data.shape[:-2], rows, 2 * rows)


def model_field(source: Source) -> np.ndarray | None:
    """A model's own photospheric field in gauss, if its file has one."""
    if source.model_field is None:
        return None
    return regrid.to_standard(source.model_field, source.geometry, grid.MODEL_FIELD_ROWS)


def _signed(source: Source) -> np.ndarray:
    """Give each open region the majority sign of the model's smoothed field."""
    if source.model_field is None:
        return source.data
    opened = regions.find(source.data > 0)
    sign = regions.majority_sign(opened, filters.box(np.nan_to_num(source.model_field), 3))
    unknown = np.isnan(source.data) | (opened.paint(sign == 0))
    return np.where(unknown, np.float32("nan"), opened.paint(sign))
