"""Results for other tools: masks as FITS, subsets as NetCDF, tables as CSV or Parquet."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from chdask.errors import UsageError
from chdask.report.files import PatientFile, refuse_existing, replacing
from chdask.report.headers import carrington_header
from chdask.variables import HOLE_UNITS, VARIABLES, is_cube
from chdask.version import __version__

_DATES_PER_READ = 64
_UDUNITS = {"Mx": "maxwell", "G": "gauss", "R_sun": "695700 km"}
_AXES = {
    "time": {"standard_name": "time", "axis": "T", "units_metadata": "leap_seconds: none"},
    **{name: {"standard_name": "latitude", "axis": "Y"} for name in ("lat", "field_lat")},
    **{name: {"standard_name": "longitude", "axis": "X"} for name in ("lon", "field_lon")},
}


def write_masks(ds: xr.Dataset, folder: Path, overwrite: bool = False) -> list[Path]:
    """A FITS file for each date: 1 in holes, 0 outside and NaN where unobserved."""
    from astropy.io import fits

    moments = np.datetime_as_string(ds["time"].values, "s").tolist()
    paths = [
        folder / f"holes_{text[:16].replace('-', '').replace(':', '')}.fits" for text in moments
    ]
    refuse_existing(paths, overwrite)
    for start in range(0, len(paths), _DATES_PER_READ):
        masks = ds["hole_mask"].isel(time=slice(start, start + _DATES_PER_READ)).values
        for n, mask in enumerate(masks, start):
            header = carrington_header(len(mask), ds["time"].values[n]) | {
                "CHKIND": "holes",
                "BUNIT": "",
            }
            with replacing(paths[n]) as partial:
                fits.PrimaryHDU(mask.astype(np.float32), fits.Header(header)).writeto(partial)
    return paths


def write_netcdf(
    ds: xr.Dataset, path: Path, names: Sequence[str] = (), overwrite: bool = False
) -> None:
    """The variables `names`; by default the mask, its probability and every small variable."""
    if unknown := [name for name in names if name not in ds.data_vars]:
        raise UsageError(
            f"There is no variable {unknown[0]!r}. "
            f"The store has: {', '.join(map(str, ds.data_vars))}."
        )
    small = [str(name) for name in ds.data_vars if not is_cube(ds[name].dims)]
    subset = ds[list(names) or ["hole_mask", "hole_probability", *small]]
    refuse_existing([path], overwrite)
    with replacing(path) as partial, PatientFile(partial, "w+") as file:
        _as_cf(subset).to_netcdf(file, engine="h5netcdf")


def _as_cf(ds: xr.Dataset) -> xr.Dataset:
    """`ds` with the attributes and the encoding that the CF conventions ask for."""
    ds = ds.assign({n: v.chunk(time=16) for n, v in ds.data_vars.items() if is_cube(v.dims)}).copy()
    for name, each in ds.variables.items():
        each.attrs = each.attrs | _AXES.get(str(name), {})
        if each.attrs.get("units") in _UDUNITS:
            each.attrs["units"] = _UDUNITS[each.attrs["units"]]
        if name in ds.dims:
            each.encoding = each.encoding | {"_FillValue": None}
        if each.dtype.kind in "OUT":  # a string may label a dimension, but not be its coordinate
            each.encoding = {"dtype": "S1"}
        elif is_cube(each.dims) and each.size:
            each.encoding = {"zlib": True, "complevel": 1, "chunksizes": (1, *each.shape[1:])}
    if "provenance" in ds:
        ds["provenance"] = ds["provenance"].astype(object)
    if "flags" in ds:
        ds["flags"].encoding = {"dtype": "int16", "_FillValue": VARIABLES["flags"].fill}
        ds["flags"].attrs["flag_masks"] = np.int16(ds["flags"].attrs["flag_masks"])
    described = {
        "title": "Coronal holes and ranked coronal models",
        "Conventions": "CF-1.11",
        "comment": "Latitude and longitude are heliographic, in the Carrington frame.",
        "history": f"chdask {__version__}: export",
    }
    return ds.assign_attrs(described)


def scores_table(ds: xr.Dataset) -> pd.DataFrame:
    """A row for each date and member that was ranked."""
    first = [name for name in ("rank", "tier", "score", "p_good", "good") if name in ds]
    names = [
        str(n) for n, v in ds.data_vars.items() if v.dims == ("time", "model") and n not in first
    ]
    table = ds[first + names].to_dataframe().reset_index().dropna(subset="rank")
    whole = [name for name in table if name.endswith(("rank", "_count")) or name == "good"]
    return table.astype(dict.fromkeys(whole, int)).sort_values(["time", "rank"], ignore_index=True)


def dates_table(ds: xr.Dataset) -> pd.DataFrame:
    """A row for each date."""
    names = [
        name
        for name, each in ds.data_vars.items()
        if each.dims == ("time",) and name != "provenance"
    ]
    return ds[names].to_dataframe().reset_index().astype({"hole_count": int, "flags": int})


def write_table(table: pd.DataFrame, path: Path, parquet: bool, overwrite: bool = False) -> None:
    """Each column with a dimension gets one more at the end, such as `area_unit`.

    In CSV, an apostrophe goes before text that a spreadsheet would take for a formula.
    """
    known = {name: each.units for name, each in VARIABLES.items() if name != "time"} | HOLE_UNITS
    units = {f"{name}_unit": known[name] for name in table if known.get(name, "") not in ("", "1")}
    table = table.assign(**units)
    refuse_existing([path], overwrite)
    with replacing(path) as partial:
        if parquet:
            table.to_parquet(partial, index=False)
            return
        text = [name for name in table if table[name].dtype.kind in "OUT"]
        safe = {
            n: table[n].astype(str).str.replace(r"^(\s*[-=+@]|[\t\r])", r"'\1", regex=True)
            for n in text
        }
        table.assign(**safe).to_csv(partial, index=False, quoting=csv.QUOTE_NONNUMERIC)
