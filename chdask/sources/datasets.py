"""A user's dataset as files that a run can read, a map to a file."""

from pathlib import Path

import numpy as np
import xarray as xr

from chdask.errors import InputError, UsageError
from chdask.readers import objects
from chdask.readers.objects import KIND_OF_VARIABLE
from chdask.variables import OUTER_MAPS


def _maps_of(date: xr.Dataset) -> list[tuple[str, xr.Dataset]]:
    """Each map of one date, with a name that no other has."""
    maps = [("euv", date[["euv"]])] if "euv" in date else []
    if "br_realisations" in date and date["br_realisations"].notnull().any():
        planes = date["br_realisations"].dropna("br_realisation", how="all")
        maps.append(("br", planes.rename("br").to_dataset()))
    elif "br" in date:
        maps.append(("br", date[["br"]]))
    if "given_mask" in date:
        maps.append(("mask", date[["given_mask"]].rename(given_mask="hole_mask")))
    elif "hole_mask" in date:
        maps.append(("mask", date[["hole_mask"]]))
    if "model_open" in date:
        members = date[[name for name in ("model_open", "model_br", *OUTER_MAPS) if name in date]]
        members = members if "model" in members.dims else members.expand_dims("model")
        for number, name in enumerate(members["model"].values):
            maps.append((f"model_{str(name).encode().hex()[:200]}", members.isel(model=[number])))
    return [(name, each) for name, each in maps if next(iter(each.values())).notnull().any()]


def write_maps(ds: xr.Dataset, folder: Path) -> None:
    """Write every EUV map, magnetogram, mask and member of `ds` as NetCDF, one date at a time."""
    if "time" not in ds.coords or not {*KIND_OF_VARIABLE, "given_mask"} & set(ds.data_vars):
        raise UsageError(
            f"The dataset needs a `time`, and one of {', '.join(KIND_OF_VARIABLE)}. It has "
            f"{list(ds.variables)}."
        )
    ds = ds.assign_coords(time=objects.decoded_time(ds["time"]).variable)
    if ds["time"].isnull().any():
        raise InputError("The dataset's time is unknown. Give `time=` to chdask.read.")
    names = [
        n
        for n in (*KIND_OF_VARIABLE, "given_mask", "br_realisations", "model_br", *OUTER_MAPS)
        if n in ds
    ]
    is_result = "hole_probability" in ds  # its mask is then chdask's own, and no input
    inputs = ds[[name for name in names if not (is_result and name == "hole_mask")]].drop_encoding()
    inputs = inputs if "time" in inputs.dims else inputs.expand_dims("time")
    for number in range(inputs.sizes["time"]):
        date = inputs.isel(time=number).compute()
        stamp = str(np.datetime_as_string(date["time"].values, "s")).replace(":", "")
        for name, each in _maps_of(date):
            kept = {key: ds.attrs[key] for key in ("wavelength",) if key in ds.attrs}
            each = each.drop_attrs(deep=False).assign_attrs(kept)
            each.to_netcdf(folder / f"{stamp}_{name}.nc", engine="h5netcdf")
