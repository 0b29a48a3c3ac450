"""The stages as functions from Dataset to Dataset, lazy if their input is."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from chdask import stages, times
from chdask.classification.classifier import inputs_of
from chdask.errors import InputError, UsageError
from chdask.readers import gaps, objects, standard, units
from chdask.readers.load import load
from chdask.readers.objects import KIND_OF_VARIABLE
from chdask.recipe import STAGES, Recipe
from chdask.settings import Cluster, Settings, validated
from chdask.sphere import grid
from chdask.variables import VARIABLES, written_by
from chdask.version import __version__

_DATES_PER_BATCH = 8


def read(
    path: Any, kind: str | None = None, *, time: str | None = None, resolution: float = 1.0
) -> xr.Dataset:
    """Read one map onto the standard grid.

    Parameters
    ----------
    path
        A FITS or HDF5 file, a `sunpy.map.Map`, or an xarray object with `lat` and `lon`.
    kind
        "euv", "magnetogram", "model" or "holes", where the header does not tell.
    time
        Such as "2010-07-13T20:00" or "CR2099", for a map that states none.

    Returns
    -------
    `euv`, `br`, `model_open` or `hole_mask` on (lat, lon), with `realisation` or `model` before
    them, and a scalar `time`, which is NaT if it is unknown.
    """
    rows = validated(Settings, {"resolution": resolution}).rows
    source = load(path, kind, time)
    name = next(name for name, kind in KIND_OF_VARIABLE.items() if kind == source.kind)
    values, dims = standard.planes(source, rows), ["lat", "lon"]
    axes = {"lat": grid.latitudes(rows), "lon": grid.longitudes(rows)}
    coords: dict[str, Any] = {n: (n, axis, VARIABLES[n].attributes) for n, axis in axes.items()}
    coords["time"] = np.datetime64(source.time or "NaT", "ns")
    if member := source.member:
        values, dims, coords["model"] = values[None], ["model", *dims], [member.name]
        coords["family"] = ("model", [member.family])
        coords["realisation"] = ("model", [member.realisation])
        coords["source_surface"] = ("model", [member.source_surface or np.nan])
    elif values.ndim == 3:
        dims, coords["realisation"] = ["realisation", *dims], np.arange(1, len(values) + 1)
    attrs: dict[str, Any] = {"product": source.product, "kind": source.kind}
    if source.kind == "euv" and source.wavelength:
        attrs["wavelength"] = source.wavelength
    if source.span:
        attrs["time_coverage_start"], attrs["time_coverage_end"] = (
            t.isoformat() for t in source.span
        )
    ds = xr.Dataset({name: (dims, values, VARIABLES[name].attributes)}, coords, attrs)
    return _with_history(ds, "read")


def combine(*maps: xr.Dataset, within: str = "28d") -> xr.Dataset:
    """One date from the results of `read`. It takes the time of the first.

    Maps that are further apart in time than `within` are refused.
    """
    _require_near(maps, within)
    parts = [_mean_field(each).drop_vars("time") for each in maps]
    models = [each for each in parts if "model" in each.dims]
    others = [each for each in parts if "model" not in each.dims]
    ensemble = [xr.concat(models, "model", join="exact").sortby("model")] if models else []
    merged = xr.merge(
        [*others, *ensemble], join="exact", compat="equals", combine_attrs="drop_conflicts"
    )
    return merged.assign_coords(time=maps[0]["time"])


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


def _settings(function: str, given: dict[str, Any], *read: str) -> Settings:
    settings = validated(Settings, given)
    if ignored := sorted(set(given) - {"method", "weights", *read}):
        raise UsageError(
            f"chdask.{function} does not use '{ignored[0]}'. Give `resolution` to chdask.read, and "
            "a run's other settings to chdask.run."
        )
    return settings


def segment(ds: xr.Dataset, *, device: str = "auto", **settings: Any) -> xr.Dataset:
    """Add `hole_probability` and `hole_mask`, from `euv` and `br`.

    `settings` are those of a run, such as `method` and `weights`.
    """
    device = validated(Cluster, {"device": device}).device
    recipe = Recipe.of(
        _settings("segment", settings, "threshold", "level_set_steps"),
        device,
        ("segment", "refine"),
    )
    found = _lift(ds, "segment", recipe, required=("euv", "br"))
    return _with_history(_lift(found, "refine", recipe), "segment")


def match(ds: xr.Dataset, **settings: Any) -> xr.Dataset:
    """Add the pair maps and the scores, from `hole_mask`, `br` and `model_open`."""
    recipe, extra = Recipe.of(_settings("match", settings), stages=("match",)), {}
    if "hole_probability" not in ds and "hole_mask" in ds:
        extra["hole_probability"] = ds["hole_mask"]
    if "central_longitude" not in ds and "time" in ds and _is_dated(ds["time"]):
        moments = objects.decoded_time(ds["time"])
        if moments.notnull().all():
            _, lat, lon = times.earth_view(moments.values)
            extra |= {
                "central_latitude": moments.copy(data=lat),
                "central_longitude": moments.copy(data=lon),
            }
    found = _lift(ds.assign(extra), "match", recipe, required=("hole_mask", "br", "model_open"))
    return _with_history(found.drop_vars(extra), "match")


def classify(ds: xr.Dataset, **settings: Any) -> xr.Dataset:
    """Add `p_good`, `good` and `rank`, from the scores that `match` gives."""
    recipe = Recipe.of(_settings("classify", settings), stages=("classify",))
    needed = ("jaccard", *inputs_of(recipe.parts[recipe.classifier].about()["features"]))
    found = _lift(ds, "classify", recipe, required=needed)
    unknown = [
        f"{outline}_rank" for outline in ("tight", "loose") if f"{outline}_jaccard" not in ds
    ]
    return _with_history(found.drop_vars(unknown), "classify")


def _is_dated(time: xr.DataArray) -> bool:
    return time.dtype.kind == "M" or "since" in time.attrs.get("units", "")


def _as_read(name: str, values: np.ndarray, attributes: dict[str, Any]) -> np.ndarray:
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


def _with_history(ds: xr.Dataset, function: str) -> xr.Dataset:
    lines = [ds.attrs.get("history"), f"chdask {__version__}: {function}"]
    return ds.assign_attrs(history="\n".join(filter(None, lines)))


def _mean_field(ds: xr.Dataset) -> xr.Dataset:
    if "br" in ds and "realisation" in ds["br"].dims:
        mean = ds["br"].mean("realisation", skipna=False, keep_attrs=True)
        return ds.drop_dims("realisation").assign(br=mean)
    return ds


def _require(ds: xr.Dataset, stage: str, names: Sequence[str]) -> None:
    for name in names:
        if name not in ds or not set(dims := VARIABLES[name].dims[1:]) <= set(ds[name].dims):
            raise InputError(
                f"{stage} needs '{name}' on {VARIABLES[name].dims[1:]}, and the dataset has "
                f"{list(ds.data_vars)}. See chdask.read and chdask.combine."
            )
        rows = ds.sizes.get("lat", 0)
        if "lat" in dims and not (
            rows in (180, 360)
            and ds.sizes["lon"] == 2 * rows
            and ("lat" not in ds.coords or np.allclose(ds["lat"], grid.latitudes(rows)))
            and ("lon" not in ds.coords or np.allclose(ds["lon"], grid.longitudes(rows)))
        ):
            raise InputError(f"'{name}' is not on the standard grid. Pass it through chdask.read.")


def _lift(ds: xr.Dataset, stage: str, recipe: Recipe, required: Sequence[str] = ()) -> xr.Dataset:
    """Map a stage over every dimension that is not its own."""
    source = _mean_field(ds)
    _require(source, stage, required)
    names = [name for name in STAGES[stage].reads if name in source.variables]
    arrays = [
        source[name].reset_coords(drop=True) if name in source.data_vars else source[name].variable
        for name in names
    ]
    cores = [VARIABLES[name].dims[1:] for name in names]
    if any(each.chunks for each in ds.data_vars.values()):
        arrays = [
            each.chunk(dict.fromkeys(core, -1)) for each, core in zip(arrays, cores, strict=True)
        ]
    attributes = {name: source[name].attrs for name in names}
    outputs = written_by(stage)
    lengths = {dim: source.sizes[dim] for core in cores for dim in core}
    order = np.argsort(source["model"].values) if "model" in lengths else np.arange(0)
    results = xr.apply_ufunc(
        functools.partial(_on_block, stage, recipe, attributes, lengths, order),
        *arrays,
        input_core_dims=cores,
        output_core_dims=[variable.dims[1:] for variable in outputs],
        output_dtypes=[np.float32] * len(outputs),
        dask="parallelized",
        keep_attrs=False,
    )
    results = results if len(outputs) > 1 else [results]
    return ds.assign(
        {v.name: r.assign_attrs(v.attributes) for v, r in zip(outputs, results, strict=True)}
    )


def _on_block(
    stage: str,
    recipe: Recipe,
    attributes: dict[str, dict[str, Any]],
    lengths: dict[str, int],
    order: np.ndarray,
    *arrays: np.ndarray,
) -> Any:
    """Run a stage on NumPy arrays with any leading axes. What is absent in, is NaN out."""

    def shape_of(name: str) -> tuple[int, ...]:
        return tuple(lengths[dim] for dim in VARIABLES[name].dims[1:])

    given = dict(zip(attributes, arrays, strict=True))
    lead = np.broadcast_shapes(*(a.shape[: a.ndim - len(shape_of(n))] for n, a in given.items()))
    given = {name: np.broadcast_to(each, lead + shape_of(name)) for name, each in given.items()}
    outputs = {
        v.name: np.full(lead + shape_of(v.name), np.nan, np.float32) for v in written_by(stage)
    }
    indices = list(np.ndindex(lead))
    for start in range(0, len(indices), _DATES_PER_BATCH):
        dates, targets = [], []
        for index in indices[start : start + _DATES_PER_BATCH]:
            raw = {
                name: _as_read(name, each[index], attributes[name]) for name, each in given.items()
            }
            members = _members(raw, order)
            if _is_computable(stage, raw, members):
                blank = {
                    n: VARIABLES[n].blank(shape_of(n)) for n in STAGES[stage].reads if n not in raw
                }
                date = {name: VARIABLES[name].encode(np.array(each)) for name, each in raw.items()}
                dates.append(
                    {
                        n: a[members] if "model" in VARIABLES[n].dims else a
                        for n, a in (date | blank).items()
                    }
                )
                targets.append((index, members))
        for (index, members), result in zip(
            targets, stages.compute(stage, dates, recipe), strict=True
        ):
            for name, values in result.items():
                where = (*index, members) if "model" in VARIABLES[name].dims else index
                outputs[name][where] = VARIABLES[name].decode(values)
    return tuple(outputs.values()) if len(outputs) > 1 else outputs.popitem()[1]


def _members(date: dict[str, np.ndarray], order: np.ndarray) -> np.ndarray:
    """The members that a date has, in the order of their names."""
    marker = date.get("model_open", date.get("jaccard"))
    if marker is None or not order.size:
        return order
    return order[~np.isnan(marker[order].reshape(len(order), -1)).all(axis=1)]


def _is_computable(stage: str, date: dict[str, np.ndarray], members: np.ndarray) -> bool:
    def has(name: str) -> bool:
        return name in date and not np.isnan(date[name]).all()

    if stage == "segment":
        return has("br") and (has("euv") or has("given_mask"))
    if stage == "refine":
        return has("hole_probability")
    return bool(members.size) and (stage == "classify" or (has("hole_mask") and has("br")))
