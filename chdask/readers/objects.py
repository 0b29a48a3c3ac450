"""Maps that are already in memory: sunpy maps and xarray objects."""

from pathlib import Path
from typing import Any

import numpy as np

from chdask.errors import InputError
from chdask.readers import container, wcs
from chdask.readers.source import Image, Source

KIND_OF_VARIABLE = {"euv": "euv", "br": "magnetogram", "model_open": "model", "hole_mask": "holes"}


def sunpy_image(solar_map: Any) -> Image:
    """A sunpy map as the FITS image it stands for, so that the same header repairs apply."""
    header = {key.upper(): value for key, value in solar_map.meta.items()}
    data = np.asarray(solar_map.data)
    if solar_map.mask is not None:
        data = np.where(solar_map.mask, np.nan, data)
    return Image(header, data.shape, lambda: data, Path("sunpy map"))


def read_xarray(array: Any, kind: str | None) -> Source:
    """A DataArray, or a Dataset's one map, with Carrington `lat` and `lon` in degrees."""
    if hasattr(array, "data_vars"):
        names = [name for name in array.data_vars if kind and KIND_OF_VARIABLE.get(name) == kind]
        names = names or list(array.data_vars)
        if len(names) != 1:
            raise InputError(f"it has the variables {names}. Select one, or give `kind`.")
        array = array[names[0]]
    short = {"lat": "lat", "latitude": "lat", "lon": "lon", "longitude": "lon"}
    array = array.rename({n: short[n.lower()] for n in array.coords if str(n).lower() in short})
    if not {"lat", "lon"} <= set(array.dims) & set(array.coords):
        raise InputError("it needs `lat` and `lon` coordinates, in degrees, Carrington.")
    array = array.squeeze().transpose(..., "lat", "lon")
    if "time" in array.dims:
        raise InputError(f"it holds {array.sizes['time']} times. Select one.")
    container.check_size(array.shape)
    geometry, data = wcs.from_centres(array["lat"].values, array["lon"].values, array.values)
    time = array["time"].values.astype("M8[s]").item() if "time" in array.coords else None
    return Source("xarray", KIND_OF_VARIABLE.get(array.name), data, geometry, time, signed=True)
