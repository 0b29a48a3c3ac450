"""Maps that are already in memory: sunpy maps and xarray objects."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from chdask import times
from chdask.errors import InputError
from chdask.readers import container, units, wcs
from chdask.readers.source import Image, Source, slug
from chdask.variables import MEMBER_COORDINATES, Member

KIND_OF_VARIABLE = {"euv": "euv", "br": "magnetogram", "model_open": "model", "hole_mask": "holes"}
_ON_FIELD_GRID = ("model", "field_lat", "field_lon")
_SHORT_NAMES = {"lat": "lat", "latitude": "lat", "lon": "lon", "longitude": "lon", "time": "time"}


def sunpy_image(solar_map: Any) -> Image:
    """A sunpy map as the FITS image it stands for, so that the same header repairs apply."""
    header = {key.upper(): value for key, value in solar_map.meta.items()}
    data = np.asarray(solar_map.data)
    if solar_map.mask is not None:
        data = np.where(solar_map.mask, np.nan, data)
    return Image(header, data.shape, lambda: data, Path("sunpy map"))


def fills_in(attributes: Mapping[Any, Any]) -> tuple[float, ...]:
    """The fill values of a DataArray that was not decoded."""
    keys = ("_FillValue", "missing_value")
    return tuple(float(fill) for key in keys for fill in np.ravel(attributes.get(key, ())))


def decoded_time(time: Any) -> Any:
    """A time coordinate as datetime64. A number needs CF units, such as 'days since 1970-01-01'."""
    import xarray as xr

    if time.dtype.kind in "fiu":
        time = time.copy(data=xr.decode_cf(xr.Dataset({"t": time.variable}))["t"].values)
    elif time.dtype.kind != "M":
        parsed = [times.parse_time(str(each)) for each in time.values.ravel()]
        time = time.copy(data=np.array(parsed, "M8[s]").reshape(time.shape))
    if time.dtype.kind != "M":
        raise InputError(
            "its time is a bare number. Make it a datetime64, or give it units such as "
            "'days since 1970-01-01'."
        )
    return time


def _one_variable(ds: Any, kind: str | None) -> Any:
    maps = [
        name
        for name, each in ds.data_vars.items()
        if each.ndim >= 2 and "field_lat" not in each.dims
    ]
    names = [name for name in maps if kind and KIND_OF_VARIABLE.get(name) == kind] or maps
    if len(names) != 1:
        raise InputError(f"it has the maps {names}, and not one. Select one, or give its kind.")
    return ds[names[0]]


def _member(array: Any) -> Member | None:
    """The member that the coordinates name."""
    if "model" not in array.coords:
        return None
    if array["model"].size > 1:
        raise InputError(f"it holds {array['model'].size} members. Select one.")
    known = {name: array[name].item() for name in MEMBER_COORDINATES if name in array.coords}
    height = float(np.nan_to_num(known.get("source_surface", 0)))
    return Member(
        str(known["model"]),
        str(known.get("family", "xarray")),
        int(known.get("realisation", 0)),
        height,
    )


def span_of(attributes: Mapping[Any, Any]) -> times.Span | None:
    """The span of a whole-rotation map, as `chdask.read` records it."""
    start, stop = (attributes.get(f"time_coverage_{end}") for end in ("start", "end"))
    return (times.parse_time(start), times.parse_time(stop)) if start and stop else None


def read_xarray(array: Any, kind: str | None) -> Source:
    """A DataArray, or a Dataset's one map, with Carrington `lat` and `lon`."""
    attributes, extras = dict(array.attrs), {}
    if hasattr(array, "data_vars"):
        whole, array = array, _one_variable(array, kind)
        extras = {n: whole[n].values[0] for n in whole.data_vars if whole[n].dims == _ON_FIELD_GRID}
    container.check_size(array.shape)
    names = {n: _SHORT_NAMES[n.lower()] for n in array.coords if str(n).lower() in _SHORT_NAMES}
    array = array.rename(names)
    if not {"lat", "lon"} <= set(array.dims) & set(array.coords):
        raise InputError("it needs `lat` and `lon` coordinates, in degrees, Carrington.")
    array = array.squeeze().transpose(..., "lat", "lon")
    if "time" in array.dims:
        raise InputError(f"it holds {array.sizes['time']} times. Select one.")
    lat, lon = (
        array[name].values * units.degrees_per(str(array[name].attrs.get("units", "")))
        for name in ("lat", "lon")
    )
    if {"scale_factor", "add_offset"} & set(array.attrs):
        raise InputError("its values are still packed. Pass it through xarray.decode_cf.")
    geometry, data = wcs.from_centres(lat, lon, array.values)
    time: datetime | None = None
    if "time" in array.coords:
        time = decoded_time(array["time"]).values.astype("M8[s]").item()
    stated, unit = KIND_OF_VARIABLE.get(array.name), str(array.attrs.get("units", ""))
    return Source(
        slug(str(attributes.get("product") or array.attrs.get("product", "xarray"))),
        stated,
        data,
        geometry,
        time,
        span_of(attributes),
        member=_member(array) if stated == "model" else None,
        ready=extras,
        signed=True,
        guess="magnetogram" if units.is_magnetic(unit) else None,
        unit=unit,
        fills=fills_in(array.attrs),
        wavelength=float(attributes.get("wavelength", 0)) or None,
    )
