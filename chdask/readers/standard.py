"""A checked source on the standard grid."""

import numpy as np

from chdask.imaging.project import project
from chdask.readers.source import Source
from chdask.sphere import filters, grid, regions, regrid
from chdask.variables import OUTER_MAPS, VARIABLES
from chdask.wind.wsa import regrid_outer

_FIELD_SHAPE = (grid.MODEL_FIELD_ROWS, 2 * grid.MODEL_FIELD_ROWS)
_VARIABLE_OF_KIND = {
    "euv": "euv",
    "magnetogram": "br",
    "holes": "given_mask",
    "model": "model_open",
}


def arrays(source: Source, rows: int) -> dict[str, np.ndarray]:
    """All that a source gives, by variable and in its stored form."""
    if source.disk:  # 16 bits are ample, and a store keeps one of these for each file
        intensity, mu = project(source.disk, rows)
        return {"euv": intensity.astype(np.float16), "euv_mu": mu.astype(np.float16)}
    name = _VARIABLE_OF_KIND[str(source.kind)]
    if source.kind in ("model", "holes"):  # a coarse map is quicker to encode than its copy
        encode = VARIABLES[name].encode
        maps = {name: regrid.classes_to_standard(_signed(source), source.geometry, rows, encode)}
    else:
        maps = {name: planes(source, rows)}
    maps |= {
        n: each for n, each in source.ready.items() if n in VARIABLES and each.shape == _FIELD_SHAPE
    }
    if source.model_field is not None:
        maps["model_br"] = regrid.to_standard(
            source.model_field, source.geometry, grid.MODEL_FIELD_ROWS
        )
    if source.outer:
        maps |= zip(OUTER_MAPS, regrid_outer(source.outer, source.geometry), strict=True)
    return {name: VARIABLES[name].encode(each) for name, each in maps.items()}


def planes(source: Source, rows: int) -> np.ndarray:
    """The map as float32, with any realisations first: intensity, field, or classes."""
    if source.disk:
        return project(source.disk, rows).intensity
    if source.kind in ("model", "holes"):
        return regrid.classes_to_standard(_signed(source), source.geometry, rows)
    stack = source.data.reshape(-1, *source.data.shape[-2:])
    result = np.stack([regrid.to_standard(plane, source.geometry, rows) for plane in stack])
    return result.reshape(*source.data.shape[:-2], rows, 2 * rows)


def _signed(source: Source) -> np.ndarray:
    """Give each open region the majority sign of the model's smoothed field."""
    if source.model_field is None:
        return source.data
    opened = regions.find(source.data > 0)
    sign = regions.majority_sign(opened, filters.box(np.nan_to_num(source.model_field), 3))
    unknown = np.isnan(source.data) | (opened.paint(sign == 0))
    return np.where(unknown, np.float32("nan"), opened.paint(sign))
