"""The dates of an opened store, one at a time, as plain arrays."""

import functools
import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from chdask.catalogue.table import hole_table
from chdask.report import accounts, words
from chdask.report.ordering import ORDERS
from chdask.variables import MEMBER_COORDINATES, VARIABLES

Values = dict[str, Any]
SMALL = (
    *("time", "carrington_rotation", "central_longitude", "central_latitude", "stale", "flags"),
    *("coverage", "contrast", "alignment", "euv_wavelength", "flux_coverage", "model_shift"),
    *("hole_count", "hole_area", "hole_area_uncertainty", "open_flux", "open_flux_uncertainty"),
    *("rank", "tier", "tight_rank", "loose_rank", "good", "model_offset", *words.HEADINGS),
    *("recall", "precision", "earth_jaccard", "global_jaccard"),
    *("speed_error_before", "polarity_hits_before", "speed_error_after", "polarity_hits_after"),
    *("persistence_speed_error", "persistence_polarity_hits", "mean_speed_error"),
)
_CUBES = (
    *("hole_label", "hole_polarity", "hole_probability", "hole_table", "hole_quality"),
    *("observed_pair", "model_pair"),
)
_MAPS_PER_READ = 192


def loaded(ds: xr.Dataset) -> xr.Dataset:
    """`ds` with its small variables in memory, since many dates share each of their chunks."""
    return ds.assign(ds[[name for name in SMALL if name in ds.data_vars]].compute().data_vars)


def columns(ds: xr.Dataset, more: Sequence[str] = ()) -> Values:
    """The small variables and `more`, by date. What an older store lacks is NaN."""
    values = {}
    for name in (*SMALL, *more):
        if name in ds.variables:
            values[name] = ds.variables[name].values
        else:
            dims = VARIABLES[name].dims if name in VARIABLES else ("time",)
            values[name] = np.full([ds.sizes.get(dim, 0) for dim in dims], np.nan, np.float32)
    return values


def row(values: Values, index: int) -> Values:
    """One date of `columns`."""
    return {name: each[index] for name, each in values.items()}


def ordering_measure(ds: xr.Dataset) -> str:
    """The variable that `rank` follows. A store of format 1 has no score."""
    return ORDERS[ds.attrs.get("ranked_by", "score" if "score" in ds else "p_good")]


def dates_per_read(ds: xr.Dataset) -> int:
    """So many that memory does not grow with the number of members."""
    return max(1, _MAPS_PER_READ // max(ds.sizes["model"], 12))


class Day:
    """One date: `day[name]` is a variable, and `order` the ranked members from the best down."""

    def __init__(
        self,
        values: Values,
        members: Values,
        holes: list[dict[str, Any]],
        measure: str,
        reordered: bool,
    ) -> None:
        self.values, self.members, self.holes, self.measure = values, members, holes, measure
        self.reordered = reordered
        self.record = json.loads(str(values["provenance"]))
        self.names = words.shortened(tuple(members["model"]))
        self.order = np.argsort(values["rank"])[: np.isfinite(values["rank"]).sum()].tolist()
        self.observed = accounts.Observed(values["hole_label"], values["hole_polarity"])

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def short(self, member: int) -> str:
        """A member's short name."""
        return self.names.short[self.members["model"][member]]

    @functools.cached_property
    def accounts(self) -> list[accounts.Account]:
        """One for each member of `order`."""
        observed, model = self["observed_pair"], self["model_pair"]
        return [self.observed.account(observed[n], model[n]) for n in self.order]

    @functools.cached_property
    def tied(self) -> list[int]:
        """The members that share first place."""
        return [n for n in self.order if self["tier"][n] == 1] or self.order[:1]


def days(ds: xr.Dataset, more: Sequence[str] = ()) -> Iterator[Day]:
    """Each date of a dataset with provenance, or its only one, also with the variables `more`."""
    measure, cubes = ordering_measure(ds), (*_CUBES, "provenance", *more)
    members = {name: ds[name].values.tolist() for name in MEMBER_COORDINATES}
    ds = ds[[name for name in (*SMALL, *cubes) if name in ds.data_vars]]
    if "time" not in ds.dims:
        ds = ds.reset_coords([name for name in SMALL[1:] if name in ds.coords]).expand_dims("time")
    ds, step = loaded(ds), dates_per_read(ds)
    for start in range(0, ds.sizes["time"], step):
        part = ds.isel(time=slice(start, start + step)).compute()
        values, holes = columns(part, cubes), hole_table(part, tracks=False).to_dict("records")
        for index, time in enumerate(part.indexes["time"]):
            own = [hole for hole in holes if hole["time"] == time]
            yield Day(row(values, index), members, own, measure, "ranked_by" in ds.attrs)
