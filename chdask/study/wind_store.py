"""Refitting the wind's coefficients to the members and the measured wind of a store."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr

from chdask import weights
from chdask.errors import InputError
from chdask.study import wind_fit
from chdask.variables import OUTER_MAPS
from chdask.wind import Series, coefficients
from chdask.wind.measured import SIX_HOURS


def measured_series(ds: xr.Dataset) -> Series:
    """Each six-hour mean that has a speed, once, however many dates hold it."""
    moments = ds["time"].values[:, None] + ds["lead"].values
    speed, polarity = ds["measured_speed"].values, ds["measured_polarity"].values
    known = np.isfinite(speed)
    seconds = moments[known].astype("M8[s]").astype(np.int64)
    bins, first = np.unique(seconds // SIX_HOURS, return_index=True)
    middles = bins * SIX_HOURS + SIX_HOURS // 2
    return Series(middles, speed[known][first].astype(float), polarity[known][first])


def samples(ds: xr.Dataset) -> Iterator[wind_fit.Sample]:
    """The members that have a wind, on dates that have a measured one; thinned before reading."""
    usable = ds["wind_speed"].isel(lead=0).notnull() & ds["measured_speed"].notnull().any("lead")
    dates = ds["time"].values.astype("M8[s]").tolist()
    kinds = list(zip(ds["family"].values, ds["source_surface"].values.tolist(), strict=True))
    for kind in dict.fromkeys(kinds):
        alike = np.array([each == kind for each in kinds])
        for date, model in wind_fit.thinned(np.argwhere(usable.values & alike).tolist()):
            field, expansion, distance = (ds[name][date, model].values for name in OUTER_MAPS)
            yield wind_fit.Sample((field, expansion, distance), *kind, dates[date])


def refit(
    ds: xr.Dataset, out: Path, start: weights.Part, icmes: np.ndarray | None = None
) -> weights.Part:
    """Write the part `wind` into `out`. Heights that the store lacks keep those of `start`.

    Raises
    ------
    InputError
        If the store has too few members with a wind, or too little of the measured one.
    """
    if "measured_speed" not in ds or not len((series := measured_series(ds)).time):
        raise InputError("It needs a measured speed. Add --wind to `chdask run`.")
    fit = wind_fit.fit(samples(ds), series, icmes, coefficients.load(start))
    storms = "ICMEs included" if icmes is None else "without ICMEs"
    return coefficients.save(
        out,
        fit.table,
        trained_on=f"the members and the measured wind of the user's own store, {storms}",
        start=start.sha256,
        fits=fit.report,
    )
