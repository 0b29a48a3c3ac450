"""Files and objects as datasets on the standard grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from chdask import times
from chdask.engine.lazy import member_coordinates
from chdask.errors import InputError
from chdask.imaging.merge import merge
from chdask.imaging.project import View
from chdask.readers import objects, standard
from chdask.readers.load import load
from chdask.readers.objects import KIND_OF_VARIABLE
from chdask.settings import Settings, validated
from chdask.sphere import grid
from chdask.variables import VARIABLES
from chdask.version import __version__


def read(
    path: Any, kind: str | None = None, *, time: str | None = None, resolution: float = 1.0
) -> xr.Dataset:
    """Read one map onto the standard grid.

    Parameters
    ----------
    path
        A map or a disk image: a file, a `sunpy.map.Map`, or an xarray object with `lat` and `lon`.
    kind
        "euv", "magnetogram", "model" or "holes", where the header does not tell.
    time
        Such as "2010-07-13T20:00" or "CR2099", for a map that states none.

    Returns
    -------
    `euv`, `br`, `model_open` or `hole_mask` on (lat, lon), with `realisation` or `model` before
    them, and a scalar `time`, which is NaT if it is unknown. A disk image also gives `euv_mu`.
    """
    rows = validated(Settings, {"resolution": resolution}).rows
    source = load(path, kind, time)
    if source.disk:
        maps = {
            name: each.astype(np.float32) for name, each in standard.view(source.disk, rows).items()
        }
    else:
        name = next(name for name, kind in KIND_OF_VARIABLE.items() if kind == source.kind)
        maps = {name: standard.planes(source, rows)}
    values, dims = next(iter(maps.values())), ["lat", "lon"]
    axes = {"lat": grid.latitudes(rows), "lon": grid.longitudes(rows)}
    coords: dict[str, Any] = {n: (n, axis, VARIABLES[n].attributes) for n, axis in axes.items()}
    coords["time"] = np.datetime64(source.time or "NaT", "ns")
    if member := source.member:
        maps, dims = {"model_open": values[None]}, ["model", *dims]
        coords |= member_coordinates([member])
    elif values.ndim == 3:
        dims, coords["realisation"] = ["realisation", *dims], np.arange(1, len(values) + 1)
    attrs: dict[str, Any] = {"product": source.product, "kind": source.kind}
    if source.kind in ("euv", "disk") and source.wavelength:
        attrs["wavelength"] = source.wavelength
    if source.span:
        attrs["time_coverage_start"], attrs["time_coverage_end"] = (
            t.isoformat() for t in source.span
        )
    ds = xr.Dataset(
        {n: (dims, each, VARIABLES[n].attributes) for n, each in maps.items()}, coords, attrs
    )
    return with_history(ds, "read")


def combine(*maps: xr.Dataset, within: str = "28d") -> xr.Dataset:
    """One date from the results of `read`. It takes the time of the first.

    Disk images are merged into one map, and the date is then that of the latest. Maps that are
    further apart in time than `within` are refused.
    """
    _require_near(maps, within)
    if disks := [each for each in maps if each.attrs.get("kind") == "disk"]:
        maps = (_merged(disks), *(each for each in maps if each.attrs.get("kind") != "disk"))
    parts = [mean_field(each).drop_vars("time") for each in maps]
    models = [each for each in parts if "model" in each.dims]
    others = [each for each in parts if "model" not in each.dims]
    ensemble = [xr.concat(models, "model", join="exact").sortby("model")] if models else []
    merged = xr.merge(
        [*others, *ensemble], join="exact", compat="equals", combine_attrs="drop_conflicts"
    )
    return merged.assign_coords(time=maps[0]["time"])


def _merged(disks: Sequence[xr.Dataset]) -> xr.Dataset:
    latest = max(disks, key=lambda each: each["time"].values.item())
    ages = [(latest["time"] - each["time"]).values / np.timedelta64(1, "h") for each in disks]
    merged = merge([View(each["euv"].values, each["euv_mu"].values) for each in disks], ages)
    maps = zip(("euv", "euv_age", "euv_mu"), merged, strict=True)
    found = latest.assign({n: (("lat", "lon"), each, VARIABLES[n].attributes) for n, each in maps})
    return found.assign_attrs(kind="euv")


def _require_near(maps: Sequence[xr.Dataset], within: str) -> None:
    dated = [each for each in maps if not np.isnat(each["time"].values)]
    spans = [
        objects.span_of(each.attrs) or (each["time"].values.astype("M8[s]").item(),) * 2
        for each in dated
    ]
    if spans:
        early, late = min(stop for _, stop in spans), max(start for start, _ in spans)
        if late - early > times.parse_duration(within):
            raise InputError(
                f"One map is of {early:%Y-%m-%d} and another of {late:%Y-%m-%d}, more than "
                f"{within} apart. Give maps of one date, or a longer `within`."
            )


def with_history(ds: xr.Dataset, function: str) -> xr.Dataset:
    """`ds` with a line added to its history."""
    lines = [ds.attrs.get("history"), f"chdask {__version__}: {function}"]
    return ds.assign_attrs(history="\n".join(filter(None, lines)))


def mean_field(ds: xr.Dataset) -> xr.Dataset:
    """`br` as a store has it: the mean, with any realisations in `br_realisations`."""
    if "br" in ds and "realisation" in ds["br"].dims:
        mean = ds["br"].mean("realisation", skipna=False, keep_attrs=True)
        planes = (
            ds["br"].drop_vars("realisation", errors="ignore").rename(realisation="br_realisation")
        )
        return ds.drop_dims("realisation").assign(br=mean, br_realisations=planes)
    return ds
