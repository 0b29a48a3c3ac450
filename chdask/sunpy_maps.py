"""A map of a dataset as a sunpy map."""

from typing import Any

import numpy as np
import xarray as xr

from chdask.errors import UsageError
from chdask.readers.objects import KIND_OF_VARIABLE
from chdask.report.headers import carrington_header
from chdask.sphere import grid


def to_map(array: xr.DataArray) -> Any:
    """One map of one date as a `sunpy.map.Map` in Carrington coordinates.

    Parameters
    ----------
    array
        On the standard grid, with a scalar `time`.

    Returns
    -------
    sunpy.map.GenericMap
        As seen from the Earth, with NaN where unobserved.

    Examples
    --------
    >>> chdask.to_map(ds.hole_mask.isel(time=0)).coordinate_frame.name
    'heliographic_carrington'
    """
    import sunpy.map

    if not isinstance(array, xr.DataArray):
        raise UsageError(
            f"`array` is a {type(array).__name__}. Give one variable, such as ds.hole_mask."
        )
    array = array.squeeze()
    lat, lon = ("field_lat", "field_lon") if "field_lat" in array.dims else ("lat", "lon")
    if set(array.dims) != {lat, lon}:
        raise UsageError(
            f"`array` lies on {array.dims}, and a map on lat and lon alone. Select one date and "
            "member, as in .isel(time=0)."
        )
    rows = array.sizes[lat]
    axes = (lat, grid.latitudes(rows)), (lon, grid.longitudes(rows))
    if any(
        array.sizes[dim] != len(axis) or not np.allclose(array[dim], axis) for dim, axis in axes
    ):
        raise UsageError("`array` is not on the standard grid. Crop the sunpy map instead.")
    if "time" not in array.coords or array["time"].dtype.kind != "M" or array["time"].isnull():
        raise UsageError("`array` has no time, which sunpy needs. Give `time=` to chdask.read.")
    header = carrington_header(rows, array["time"].values)
    if kind := KIND_OF_VARIABLE.get(str(array.name)):
        header["CHKIND"] = kind
    if (unit := array.attrs.get("units", "1")) != "1":
        header["BUNIT"] = "deg" if unit == "degree" else unit
    return sunpy.map.Map(array.transpose(lat, lon).values, header)
