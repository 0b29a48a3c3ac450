"""Files and objects as datasets on the standard grid."""

from collections.abc import Sequence
from typing import Any

import dask
import dask.array
import numpy as np
import xarray as xr

from chdask import times
from chdask.engine.lazy import member_coordinates
from chdask.errors import InputError, UsageError
from chdask.imaging.merge import merge
from chdask.imaging.project import View
from chdask.readers import objects, standard
from chdask.readers.load import load
from chdask.settings import Settings, validated
from chdask.store import layout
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
    them, and a scalar `time`, which is NaT if it is unknown. A disk image also gives `euv_mu`, and
    a WSA file its own field and any outer maps. An xarray cube keeps its `time` axis, and is lazy.

    Examples
    --------
    >>> chdask.read("chdask-demo/synthetic/euv/euv_20200301.fits")["euv"].shape
    (180, 360)
    >>> chdask.read(ds["br"], resolution=0.5)["br"].shape
    (6, 360, 720)
    """
    rows = validated(Settings, {"resolution": resolution}).rows
    if isinstance(path, xr.Dataset | xr.DataArray) and path.sizes.get("time", 1) > 1:
        return _read_cube(path, kind, resolution)
    source = load(path, kind, time)
    maps = {}
    for name, values in standard.arrays(source, rows).items():
        variable = VARIABLES["hole_mask" if name == "given_mask" else name]
        values, dims = variable.decode(values).astype(np.float32), variable.dims[1:]
        if variable.by_member:
            values = values[None]
        elif values.ndim == 3:
            dims = ("realisation", *dims)
        product = {"product": source.product} if name == "br" else {}  # it names PFSS members
        maps[variable.name] = dims, values, variable.attributes | product
    used = {dim for dims, _, _ in maps.values() for dim in dims}
    coords: dict[str, Any] = {
        name: (name, axis, VARIABLES[name].attributes)
        for name, axis in layout.axes(rows).items()
        if name in used
    }
    coords["time"] = np.datetime64(source.time or "NaT", "ns")
    if source.member:
        coords |= member_coordinates([source.member])
    elif "realisation" in used:
        coords["realisation"] = np.arange(1, len(source.data) + 1)
    attrs: dict[str, Any] = {"product": source.product, "kind": source.kind}
    if source.kind in ("euv", "disk") and source.wavelength:
        attrs["wavelength"] = source.wavelength
    if source.span:
        attrs["time_coverage_start"], attrs["time_coverage_end"] = (
            t.isoformat() for t in source.span
        )
    return with_history(xr.Dataset(maps, coords, attrs), "read")


def _read_cube(cube: xr.Dataset | xr.DataArray, kind: str | None, resolution: float) -> xr.Dataset:
    """`read` of each time, put off until it is needed if `cube` is lazy."""
    if "time" not in cube.coords:
        raise InputError("The cube's `time` has no values. Give it dates.")
    first = read(cube.isel(time=0), kind, resolution=resolution)
    times_of = objects.decoded_time(cube["time"]).values.astype("M8[ns]")
    dates = [cube.isel(time=n) for n in range(len(times_of))]
    arrays = cube.data_vars.values() if isinstance(cube, xr.Dataset) else [cube]
    if any(each.chunks for each in arrays):
        later = [dask.delayed(read)(each, kind, resolution=resolution) for each in dates]
        stacks = {
            name: dask.array.stack(
                [dask.array.from_delayed(each[name].data, like.shape, like.dtype) for each in later]
            )
            for name, like in first.data_vars.items()
        }
    else:
        found = [read(each, kind, resolution=resolution) for each in dates]
        stacks = {name: np.stack([each[name].values for each in found]) for name in first.data_vars}
    variables = {n: (("time", *first[n].dims), each, first[n].attrs) for n, each in stacks.items()}
    return xr.Dataset(variables, {**first.drop_vars("time").coords, "time": times_of}, first.attrs)


def combine(*maps: xr.Dataset, within: str = "28d") -> xr.Dataset:
    """One date from the results of `read`. It takes the time of the first.

    Parameters
    ----------
    *maps
        Disk images among them are merged into one map, and the date is then that of the latest.
        Cubes must all have the same times.
    within
        Maps that are further apart in time than this are refused.

    Returns
    -------
    xarray.Dataset

    Examples
    --------
    >>> files = sorted(Path("chdask-demo/synthetic").glob("*/*20200301*"))
    >>> chdask.combine(*map(chdask.read, files)).sizes["model"]
    12
    """
    if not maps or not all(isinstance(each, xr.Dataset) and "time" in each for each in maps):
        raise UsageError("`maps` must be one or more results of chdask.read.")
    if any("time" in each.dims for each in maps):
        return _joined([mean_field(each) for each in maps])
    _require_near(maps, within)
    if disks := [each for each in maps if each.attrs.get("kind") == "disk"]:
        maps = (_merged(disks), *(each for each in maps if each.attrs.get("kind") != "disk"))
    parts = [mean_field(each).drop_vars("time") for each in maps]
    return _joined(parts).assign_coords(time=maps[0]["time"])


def _joined(parts: Sequence[xr.Dataset]) -> xr.Dataset:
    models = [each for each in parts if "model" in each.dims]
    others = [each for each in parts if "model" not in each.dims]
    try:
        ensemble = [xr.concat(models, "model", data_vars="all", join="exact")] if models else []
        merged = xr.merge(
            [*others, *ensemble], join="exact", compat="equals", combine_attrs="drop_conflicts"
        )
    except ValueError as error:
        raise InputError(
            f"`maps` do not fit together ({error}). Give one of each kind, with one resolution "
            "and, for cubes, the same times."
        ) from None
    if models and not merged.indexes["model"].is_unique:
        raise InputError("`maps` hold one member twice. Give each once.")
    return merged.sortby("model") if models else merged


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
