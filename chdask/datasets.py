"""The stages as functions from Dataset to Dataset, lazy if their input is.

Each drops the variables that depended on what it replaces, so a dataset never mixes two results.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from chdask.engine import lazy
from chdask.engine.recipe import Recipe
from chdask.engine.stage import Stage
from chdask.errors import InputError, UsageError
from chdask.readers import gaps, objects, units
from chdask.readers.objects import KIND_OF_VARIABLE
from chdask.reading import mean_field, with_history
from chdask.settings import Cluster, Settings, validated
from chdask.stages import GRAPH, pfss, read
from chdask.variables import MEMBER_COORDINATES


def segment(ds: xr.Dataset, *, device: str = "auto", **settings: Any) -> xr.Dataset:
    """Add `hole_probability` and `hole_mask`, from `euv` and `br`.

    `settings` are those of a run, such as `method` and `weights`.
    """
    return _applied("segment", ds, ("segment", "refine"), settings, device=device)


def match(ds: xr.Dataset, **settings: Any) -> xr.Dataset:
    """Add the pair maps and the scores, from `hole_mask`, `br` and `model_open`."""
    return _applied("match", ds, ("match",), settings)


def classify(ds: xr.Dataset, **settings: Any) -> xr.Dataset:
    """Add `p_good`, `good`, `score` and `rank`, from the scores that `match` gives."""
    found = _applied("classify", ds, ("classify",), settings)
    unknown = [f"{each}_rank" for each in ("tight", "loose") if f"{each}_jaccard" not in ds]
    return found.drop_vars(unknown)


def extrapolate(ds: xr.Dataset, heights: Sequence[float] = (2.5,)) -> xr.Dataset:
    """Add a PFSS member for each source-surface height and each realisation of `br`."""
    settings = validated(Settings, {"pfss": heights})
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
    """Add `wind_speed` and `wind_polarity`, for the members that have outer maps."""
    if "time" not in ds or objects.decoded_time(ds["time"]).isnull().any():
        raise InputError("propagate needs the date. Give `time=` to chdask.read.")
    if "expansion_factor" not in ds:
        raise InputError(
            "propagate needs members with outer maps: those of chdask.extrapolate, or WSA files "
            "whose planes 1, 2 and 6 are not zeroed."
        )
    known = {name: ds[name].compute() for name in MEMBER_COORDINATES[1:]}
    dated = ds.assign_coords(known | {"time": objects.decoded_time(ds["time"]).variable})
    return _applied("propagate", dated, ("propagate",), settings)


def apply(ds: xr.Dataset, stage: Stage, **settings: Any) -> xr.Dataset:
    """Add what a `chdask.Stage` of your own makes."""
    return _applied("apply", ds, (stage.group,), settings, [stage])


def _applied(
    function: str,
    ds: xr.Dataset,
    groups: Sequence[str],
    settings: Mapping[str, Any],
    own: Sequence[Stage] = (),
    device: str = "auto",
) -> xr.Dataset:
    graph, device = (*GRAPH, *own), validated(Cluster, {"device": device}).device
    recipe = Recipe.of(graph, validated(Settings, settings), device, groups)
    stages = [stage for stage in graph if stage.group in groups]
    used = {"method", "weights", *(name for stage in stages for name in stage.settings)}
    if ignored := sorted(set(settings) - used):
        raise UsageError(
            f"chdask.{function} does not use '{ignored[0]}'. Give `resolution` to chdask.read, and "
            "a run's other settings to chdask.run."
        )
    prepared = (
        _with_earth(mean_field(ds))
        if any("central_longitude" in s.reads for s in stages)
        else mean_field(ds)
    )
    found = lazy.apply(prepared, recipe, groups, _as_read)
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
