"""The stages as functions from Dataset to Dataset, lazy if their input is.

Each drops the variables that depended on what it replaces, so a dataset never mixes two results.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from chdask.engine import lazy
from chdask.engine.recipe import Recipe
from chdask.engine.stage import Loaded, Stage
from chdask.errors import InputError, UsageError, require_dataset
from chdask.readers import gaps, objects, units, wind_series
from chdask.readers.objects import KIND_OF_VARIABLE
from chdask.reading import mean_field, with_history
from chdask.settings import Cluster, Settings, validated
from chdask.stages import GRAPH, pfss, read
from chdask.store import wind_days
from chdask.variables import MEMBER_COORDINATES


def segment(ds: xr.Dataset, *, device: str = "auto", **settings: Any) -> xr.Dataset:
    """Add `hole_probability` and `hole_mask`, from `euv` and `br`.

    Parameters
    ----------
    ds
        From `chdask.combine` or `chdask.open`.
    device
        "auto", "cpu" or "cuda".
    **settings
        `method`, `weights`, `threshold` and `level_set_steps`, as in a run.

    Returns
    -------
    xarray.Dataset

    Examples
    --------
    >>> tight = chdask.segment(ds.isel(time=0), threshold=0.9)
    >>> bool(tight.hole_mask.sum() < ds.hole_mask[0].sum())
    True
    """
    return _applied("segment", ds, ("segment", "refine"), settings, device=device)


def match(ds: xr.Dataset, **settings: Any) -> xr.Dataset:
    """Add the pair maps and the scores, from `hole_mask`, `br` and `model_open`.

    Parameters
    ----------
    ds
        From `chdask.segment`, or with a mask of your own.
    **settings
        `method` and `weights`, as in a run.

    Returns
    -------
    xarray.Dataset

    Examples
    --------
    >>> chdask.match(ds[["hole_mask", "br", "model_open"]]).jaccard.dims
    ('time', 'model')
    """
    return _applied("match", ds, ("match",), settings)


def classify(ds: xr.Dataset, **settings: Any) -> xr.Dataset:
    """Add `p_good`, `good`, `score` and `rank`, from the scores that `match` gives.

    Parameters
    ----------
    ds
        From `chdask.match`. The wind counts too if it has been through `chdask.verify`.
    **settings
        `method` and `weights`, as in a run.

    Returns
    -------
    xarray.Dataset

    Examples
    --------
    >>> chdask.classify(ds.isel(time=0, model=[7, 2, 4]))["rank"].values.tolist()
    [3.0, 1.0, 2.0]
    """
    found = _applied("classify", ds, ("classify",), settings)
    unknown = [f"{each}_rank" for each in ("tight", "loose") if f"{each}_jaccard" not in ds]
    return found.drop_vars(unknown)


def describe(ds: xr.Dataset) -> xr.Dataset:
    """Add the catalogue, the totals of area and flux, and the flags.

    Parameters
    ----------
    ds
        With `hole_mask` and `br`, as from `chdask.segment`. Members are optional.

    Returns
    -------
    xarray.Dataset
        `chdask.open_catalogue` makes a table of it.

    Examples
    --------
    >>> described = chdask.describe(chdask.segment(ds[["euv", "br"]].isel(time=[0])))
    >>> len(chdask.open_catalogue(described)) == int(ds.hole_count[0])
    True
    """
    return _applied("describe", ds, ("catalogue", "check"), {})


def verify(ds: xr.Dataset, wind: str | Path | list[str | Path]) -> xr.Dataset:
    """Add the measured wind, and each member's errors before and after the date.

    Parameters
    ----------
    ds
        From `chdask.propagate`.
    wind
        Files of measured wind: OMNI2, OMNI CDF or CSV.

    Returns
    -------
    xarray.Dataset

    Examples
    --------
    >>> days = [f"2020-02-{d:02} {h}:00,400" for d in range(1, 30) for h in (3, 9, 15, 21)]
    >>> _ = Path("wind.csv").write_text("\\n".join(["time,speed", *days]))
    >>> carried = chdask.propagate(chdask.extrapolate(ds[["br"]].isel(time=0)))
    >>> bool(chdask.verify(carried, "wind.csv").speed_error_before < 200)
    True
    """
    paths = wind if isinstance(wind, list | tuple) else [wind]
    if not all(isinstance(path, str | Path) for path in paths):
        raise UsageError(f"`wind` is a {type(wind).__name__}. Give a file, or a list of files.")
    days = [day for path in paths for day in wind_days.by_day(wind_series.read_file(Path(path)))]
    return _applied("verify", _dated(ds, "verify"), ("verify",), {}, inputs=days)


def extrapolate(ds: xr.Dataset, heights: Sequence[float] = (2.5,)) -> xr.Dataset:
    """Add a PFSS member for each source-surface height and each realisation of `br`.

    Parameters
    ----------
    ds
        With `br`, as from `chdask.read` of a magnetogram. It needs no EUV map.
    heights
        In solar radii.

    Returns
    -------
    xarray.Dataset
        With `model_open` and the outer maps that `chdask.propagate` needs.

    Examples
    --------
    >>> field = chdask.read("chdask-demo/synthetic/magnetograms/br_20200301.fits")
    >>> chdask.extrapolate(field, heights=[2.0, 2.5]).model.values.tolist()
    ['pfss-wcs-ss2.00', 'pfss-wcs-ss2.50']
    """
    require_dataset(ds)
    settings = validated(Settings, {"pfss": heights}, "`heights`: ")
    if not settings.pfss:
        raise UsageError("`heights` is empty. Give one or more, as in heights=[2.0, 2.5].")
    ds = mean_field(ds)
    count = ds.sizes.get("br_realisation", 0) if "br_realisations" in ds else 0
    new = pfss.members_for(
        ds["br"].attrs.get("product", "br") if "br" in ds else "", count, settings.pfss
    )
    return with_history(
        lazy.apply(ds, Recipe(GRAPH, settings, {}), ["pfss"], _as_read, new), "extrapolate"
    )


def propagate(ds: xr.Dataset, **settings: Any) -> xr.Dataset:
    """Add `wind_speed` and `wind_polarity`, for the members that have outer maps.

    Parameters
    ----------
    ds
        From `chdask.extrapolate`, or from `chdask.read` of WSA files. It needs no EUV map.
    **settings
        `weights`, as in a run.

    Returns
    -------
    xarray.Dataset
        What each member gives at the Earth at `time + lead`.

    Examples
    --------
    >>> carried = chdask.propagate(chdask.extrapolate(ds[["br"]]))
    >>> carried.wind_speed.sel(lead=slice("0D", "7D")).shape
    (6, 1, 29)
    """
    ds = _dated(ds, "propagate")
    if "expansion_factor" not in ds:
        raise InputError(
            "propagate needs members with outer maps: those of chdask.extrapolate, or WSA files "
            "whose planes 1, 2 and 6 are not zeroed."
        )
    known = {name: ds[name].compute() for name in MEMBER_COORDINATES[1:]}
    return _applied("propagate", ds.assign_coords(known), ("propagate",), settings)


def apply(ds: xr.Dataset, stage: Stage, **settings: Any) -> xr.Dataset:
    """Add what a `chdask.Stage` of your own makes.

    Parameters
    ----------
    ds
        With the variables that the stage needs.
    **settings
        Those that it declares.

    Returns
    -------
    xarray.Dataset

    Examples
    --------
    >>> peak = chdask.Variable("peak", ("time",), "float32", "G", "strongest outward field")
    >>> def strongest(given):
    ...     return {"peak": given["br"].max()}
    >>> stage = chdask.Stage("peak", 1, chdask.Scope.DATE, strongest, (peak,), ("br",))
    >>> chdask.apply(ds, stage).peak.dims
    ('time',)
    """
    if not isinstance(stage, Stage):
        raise UsageError(f"`stage` is a {type(stage).__name__}. Give a chdask.Stage.")
    return _applied("apply", ds, (stage.group,), settings, [stage])


def _dated(ds: xr.Dataset, function: str) -> xr.Dataset:
    require_dataset(ds)
    if "time" not in ds or objects.decoded_time(ds["time"]).isnull().any():
        raise InputError(f"{function} needs the date. Give `time=` to chdask.read.")
    return ds.assign_coords(time=objects.decoded_time(ds["time"]).variable)


def _applied(
    function: str,
    ds: xr.Dataset,
    groups: Sequence[str],
    settings: Mapping[str, Any],
    own: Sequence[Stage] = (),
    device: str = "auto",
    inputs: Sequence[Loaded] = (),
) -> xr.Dataset:
    require_dataset(ds)
    graph, device = (*GRAPH, *own), validated(Cluster, {"device": device}).device
    recipe = Recipe.of(graph, validated(Settings, settings), device, groups)
    stages = [stage for stage in graph if stage.group in groups]
    used = {"method", "weights", *(name for stage in stages for name in stage.settings)}
    if ignored := sorted(set(settings) - used):
        raise UsageError(
            f"chdask.{function} does not use '{ignored[0]}'. Give `resolution` to chdask.read, and "
            "a run's other settings to chdask.run."
        )
    ds = mean_field(ds)
    if "wavelength" in ds.attrs and "euv_wavelength" not in ds:
        ds = ds.assign(euv_wavelength=np.float32(ds.attrs["wavelength"]))
    prepared = _with_earth(ds) if any("central_longitude" in s.reads for s in stages) else ds
    found = lazy.apply(prepared, recipe, groups, _as_read, inputs=inputs)
    return with_history(found, function)


def _with_earth(ds: xr.Dataset) -> xr.Dataset:
    """`ds` with the Earth's position as coordinates, if its times are known."""
    if "central_longitude" in ds or "time" not in ds:
        return ds
    if ds["time"].dtype.kind != "M" and "since" not in ds["time"].attrs.get("units", ""):
        return ds
    dated = xr.Dataset(coords={"time": objects.decoded_time(ds["time"]).variable})
    earth = lazy.apply(dated, Recipe([read.EARTH], Settings(), {}), ["read"], _as_read)
    return ds.assign_coords(
        {name: earth[name].variable for name in ("central_latitude", "central_longitude")}
    )


def _as_read(name: str, values: np.ndarray, attributes: Mapping[str, Any]) -> np.ndarray:
    """One date of a user's own variable, under the rules that files are read by."""
    if name not in KIND_OF_VARIABLE:
        return values
    values = gaps.marked(values, KIND_OF_VARIABLE[name], objects.fills_in(attributes))
    if name == "br":
        return values * np.float32(units.gauss_per(str(attributes.get("units", ""))))
    classes = {"hole_mask": (0, 1), "model_open": (-1, 0, 1)}.get(name)
    if classes and not (np.isin(values, classes) | np.isnan(values)).all():
        raise InputError(f"'{name}' must hold only {classes} and NaN. Pass it through chdask.read.")
    return values
