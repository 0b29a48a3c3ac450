"""Stages as functions from Dataset to Dataset, lazy if their input is.

A date stage is mapped over every dimension that is not its own. For a member stage, `model` is one
of those, so Dask spreads it over the chunks of dates and of members.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from chdask.engine.pairing import is_on_side, reach
from chdask.engine.recipe import Recipe, applies, call, stacked
from chdask.engine.stage import Given, Loaded, Scope, Stage
from chdask.errors import InputError
from chdask.sphere import grid
from chdask.store import layout
from chdask.store.manifest import Input
from chdask.variables import LEAD_HOURS, MEMBER_COORDINATES, VARIABLES, Member, Variable

Check = Callable[[str, np.ndarray, Mapping[str, Any]], np.ndarray]
"""From a variable's name, one date of it and its attributes, to what a stage is given."""
_DATES_PER_BATCH = 8
_DESCRIBES_THE_STORE = ("provenance", "stale")


def apply(
    ds: xr.Dataset,
    recipe: Recipe,
    groups: Sequence[str],
    check: Check,
    new: Sequence[Member] = (),
    inputs: Sequence[Loaded] = (),
) -> xr.Dataset:
    """Add what the stages of `groups` make, and drop whatever depended on what they replace.

    `new` are the members for a stage that brings its own, and `inputs` those for stages that take
    many. A stage of members is left out if the dataset has none, unless it is the last.
    """
    stages = [stage for stage in recipe.stages.values() if stage.group in groups]
    ds = ds.drop_vars([*_dependents(recipe, stages), *_DESCRIBES_THE_STORE], errors="ignore")
    optional_members = not any(each.by_member for each in stages[-1].makes)
    for _, alike in itertools.groupby(stages, lambda stage: stage.made):
        alternatives = list(alike)
        usable = [stage for stage in alternatives if all(name in ds for name in stage.needs)]
        is_for_members = all(each.by_member for each in alternatives[0].makes)
        if not usable and is_for_members and "model" not in ds.dims and optional_members:
            continue
        if not usable:
            name = next(name for name in alternatives[-1].needs if name not in ds)
            raise InputError(
                f"{alternatives[-1].group} needs '{name}', and the dataset has "
                f"{list(ds.data_vars)}. See chdask.read and chdask.combine."
            )
        made = _lifted(ds, recipe, usable, check, new, inputs)
        ds = _with_members(ds, made) if usable[0].members else ds.assign(made)
    return ds


def _dependents(recipe: Recipe, stages: Sequence[Stage]) -> set[str]:
    changed, stale = {name for stage in stages for name in stage.made}, set[str]()
    for stage in recipe.graph:
        if not stage.members and (changed | stale).intersection(stage.reads):
            stale.update(stage.made)
    return stale


def _with_members(ds: xr.Dataset, made: Mapping[str, xr.DataArray]) -> xr.Dataset:
    new = xr.Dataset(made)
    if "model" not in ds.dims:
        return ds.merge(new, compat="override", combine_attrs="override")
    by_member = [name for name, each in ds.data_vars.items() if "model" in each.dims]
    kept = ds[by_member].drop_sel(model=new["model"].values, errors="ignore")
    members = xr.concat(
        [kept, new], "model", data_vars="all", coords="minimal", compat="override", join="exact"
    )
    return ds.drop_dims("model").merge(
        members.sortby("model"), compat="override", combine_attrs="override"
    )


def _core(variable: Variable, scope: Scope) -> tuple[str, ...]:
    """The dimensions that a stage takes whole."""
    return tuple(d for d in variable.dims[1:] if d != "model" or scope is not Scope.MEMBER)


def _require_shape(ds: xr.Dataset, variable: Variable) -> None:
    if not set(variable.dims[1:]) <= set(ds[variable.name].dims):
        raise InputError(
            f"'{variable.name}' must lie on {variable.dims[1:]}, and is on "
            f"{ds[variable.name].dims}. See chdask.read and chdask.combine."
        )
    rows = ds.sizes.get("lat", 0)
    if "lat" in variable.dims and not (
        rows in (180, 360)
        and ds.sizes["lon"] == 2 * rows
        and ("lat" not in ds.coords or np.allclose(ds["lat"], grid.latitudes(rows)))
        and ("lon" not in ds.coords or np.allclose(ds["lon"], grid.longitudes(rows)))
    ):
        raise InputError(
            f"'{variable.name}' is not on the standard grid. Pass it through chdask.read."
        )


def _lifted(
    ds: xr.Dataset,
    recipe: Recipe,
    stages: Sequence[Stage],
    check: Check,
    new: Sequence[Member],
    inputs: Sequence[Loaded],
) -> dict[str, xr.DataArray]:
    """The variables of `stages`, which are alternatives: each date takes the first that it can."""
    scope, makes = stages[0].scope, stages[0].makes
    schema = VARIABLES | recipe.variables
    read = [
        schema[name] for name in dict.fromkeys(n for s in stages for n in s.reads) if name in ds
    ]
    for variable in read:
        _require_shape(ds, variable)
    arrays: list[Any] = [
        ds[variable.name].reset_coords(drop=True)
        if variable.name in ds.data_vars
        else ds[variable.name].variable
        for variable in read
    ]
    cores = [_core(variable, scope) for variable in read]
    members = _members(ds, stages[0], new)
    coords = member_coordinates(members) if stages[0].members else {}
    arrays.append(
        xr.DataArray(np.arange(len(members)), dims="model") if members else xr.DataArray(0)
    )
    cores.append(("model",) if scope is Scope.DATE and members else ())
    if scope is Scope.MEMBER:  # so that `model` is the last of the dimensions that are mapped over
        lead = [
            d for each, core in zip(arrays, cores, strict=True) for d in each.dims if d not in core
        ]
        sizes = {dim: ds.sizes[dim] for dim in lead if dim != "model"}
        arrays[-1] = arrays[-1].expand_dims(sizes)
    if any(each.chunks for each in ds.data_vars.values()):
        arrays = [
            each.chunk(dict.fromkeys(core, -1)) for each, core in zip(arrays, cores, strict=True)
        ]
        if stages[0].members:
            arrays[-1] = arrays[-1].chunk(model=max(1, round(500 / stages[0].milliseconds)))
    lengths = layout.sizes(ds.sizes.get("lat", grid.STANDARD_ROWS), 0, len(members), 0)
    block = _Block(
        recipe, stages, read, [ds[v.name].attrs for v in read], members, lengths, check, inputs
    )
    out_cores = [_core(variable, scope) for variable in makes]
    results = xr.apply_ufunc(
        block,
        arrays[-1],
        *arrays[:-1],
        input_core_dims=[cores[-1], *cores[:-1]],
        output_core_dims=out_cores,
        output_dtypes=[np.float32] * len(makes),
        dask="parallelized",
        dask_gufunc_kwargs={"output_sizes": {d: lengths[d] for core in out_cores for d in core}},
        keep_attrs=False,
    )
    axes: dict[str, Any] = {
        dim: (dim, axis, VARIABLES[dim].attributes)
        for dim, axis in layout.axes(lengths["lat"]).items()
    } | {"lead": ("lead", LEAD_HOURS.astype("m8[h]").astype("m8[ns]"), {})}
    return {
        variable.name: result.assign_attrs(variable.attributes).assign_coords(
            {name: each for name, each in (axes | coords).items() if each[0] in result.dims}
        )
        for variable, result in zip(makes, results if len(makes) > 1 else [results], strict=True)
    }


def _members(ds: xr.Dataset, stage: Stage, new: Sequence[Member]) -> list[Member]:
    """The members that a stage runs on: the `new` ones if it brings any, else the dataset's."""
    if stage.members:
        return list(new)
    if not any(each.by_member for each in stage.makes) or "model" not in ds.dims:
        return []
    known = [name for name in MEMBER_COORDINATES if name in ds.coords and not ds[name].chunks]
    if len(known) < len(MEMBER_COORDINATES) or ds["realisation"].dims != ("model",):
        return [Member(name, "") for name in ds["model"].values.tolist()]  # nothing is computed yet
    return [Member(*row) for row in zip(*(ds[name].values.tolist() for name in known), strict=True)]


def member_coordinates(members: Sequence[Member]) -> dict[str, Any]:
    """The coordinates along `model`."""
    names, families, realisations, heights = zip(*members, strict=True)
    columns = (
        np.array(names, object),
        np.array(families, object),
        list(realisations),
        [h or np.nan for h in heights],
    )
    return {name: ("model", each) for name, each in zip(MEMBER_COORDINATES, columns, strict=True)}


class _Block:
    """Runs stages on NumPy arrays with any leading axes. What is absent in, is NaN out."""

    def __init__(
        self,
        recipe: Recipe,
        stages: Sequence[Stage],
        read: Sequence[Variable],
        attributes: Sequence[Mapping[str, Any]],
        members: Sequence[Member],
        lengths: Mapping[str, int],
        check: Check,
        inputs: Sequence[Loaded],
    ) -> None:
        self._inputs = inputs
        self.__name__ = stages[0].group
        self._recipe, self._stages, self._read, self._check = recipe, stages, read, check
        self._attributes, self._members, self._lengths = attributes, members, lengths

    def __call__(self, numbers: np.ndarray, *arrays: np.ndarray) -> Any:
        scope, makes = self._stages[0].scope, self._stages[0].makes
        if scope is Scope.MEMBER:  # a date's own variables come with a `model` axis of length 1
            arrays = tuple(
                each
                if v.by_member
                else np.take(each[(None,) * (each.ndim < len(v.dims))], 0, axis=-len(v.dims))
                for v, each in zip(self._read, arrays, strict=True)
            )
        leads = [
            each.shape[: each.ndim - len(v.dims) + 1]
            for v, each in zip(self._read, arrays, strict=True)
        ]
        lead = np.broadcast_shapes(numbers.shape[:-1], *leads)
        arrays = tuple(
            np.broadcast_to(a, lead + a.shape[len(own) :])
            for a, own in zip(arrays, leads, strict=True)
        )
        members = (
            [self._members[n] for n in numbers.reshape(-1, numbers.shape[-1])[0]]
            if numbers.ndim
            else []
        )
        lengths = dict(self._lengths) | {"model": len(members)}
        outputs = [
            np.full(lead + tuple(lengths[d] for d in v.dims[1:]), np.nan, np.float32) for v in makes
        ]
        indices = list(np.ndindex(lead))
        for start in range(0, len(indices), _DATES_PER_BATCH):
            dates = {
                i: self._date([each[i] for each in arrays], members)
                for i in indices[start : start + _DATES_PER_BATCH]
            }
            for stage in self._stages:
                offered = {
                    i: self._given(stage, date, [members[n] for n in present])
                    for i, (date, present) in dates.items()
                }
                due = [index for index, each in offered.items() if each]
                given = [each for each in offered.values() if each]
                for index, found in zip(due, call(stage, given) if due else [], strict=True):
                    present = dates.pop(index)[1]
                    for variable, output in zip(makes, outputs, strict=True):
                        value = found[variable.name]
                        if value is not None and not (
                            variable.by_member and all(row is None for row in value)
                        ):
                            where = (*index, present) if variable.by_member else index
                            output[where] = variable.decode(stacked(variable, value))
        return tuple(outputs) if len(outputs) > 1 else outputs[0]

    def _given(
        self, stage: Stage, date: Mapping[str, np.ndarray], members: Sequence[Member]
    ) -> Given | None:
        """What `stage` gets of a date; None if it does not apply."""
        if not applies(stage, date.__contains__, ()):
            return None
        taken = {}
        for use in (use for use in stage.inputs if use.many):
            anchor, window = (
                Input("", int(date["time"]), {}),
                reach(use.within, self._recipe.settings),
            )
            taken[use.role] = [
                each
                for each in self._inputs
                if each[0].kind == use.kind
                and anchor.gap(each[0]) <= window
                and is_on_side(use, each[0], anchor)
            ]
            if not (taken[use.role] or use.optional):
                return None
        return self._recipe.given(stage, date, members, taken)

    def _date(
        self, arrays: Sequence[np.ndarray], members: Sequence[Member]
    ) -> tuple[dict[str, np.ndarray], list[int]]:
        """One date in its stored form, and the members that it has, sorted by name."""
        present = sorted(range(len(members)), key=lambda n: members[n].name)
        values = {}
        for variable, each, attributes in zip(self._read, arrays, self._attributes, strict=True):
            if each.dtype.kind == "M":
                each = np.where(np.isnat(each), np.nan, each.astype("M8[s]").astype(float))
            each = self._check(variable.name, each, attributes)
            if variable.by_member and variable.name in self._stages[0].needs:
                present = [n for n in present if not np.isnan(each[n]).all()]
            values[variable] = each
        date = {v.name: each[present] if v.by_member else each for v, each in values.items()}
        known = (v for v in values if not np.isnan(date[v.name]).all())
        return {v.name: v.encode(date[v.name]) for v in known}, present
