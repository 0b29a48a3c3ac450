"""What the ranking is worth: the wind of the member ranked first, against what then came."""

from typing import Any

import numpy as np
import xarray as xr

from chdask.errors import InputError
from chdask.wind import Series, measured, skill

LEAD_DAYS = 2, 5
"""About how long the wind that leaves the Sun on a date takes to reach the Earth."""
_ROTATION = np.timedelta64(27, "D")
_ORDERS = ("score", "hole_score")


def ranking_figures(ds: xr.Dataset, icmes: np.ndarray | None = None) -> dict[str, Any]:
    """Score ways of choosing a member by the wind measured 2 to 5 days after each date.

    Members are compared on the dates that all of them have. One with a wind on fewer than half as
    many dates as another is left out.

    Parameters
    ----------
    ds
        From `chdask.open`, or any selection of its dates and members.
    icmes : (n, 2) array, optional
        Intervals to leave out, in seconds since 1970.

    Returns
    -------
    dict
        The number of `dates`; `choices`, with `rmse` in km/s, `polarity` and `points`, pooled over
        dates and leads, for `first_by_score`, `first_by_hole_score`, `average_member`,
        `best_in_hindsight` (each date's least speed error) and `persistence`; and `members`, with
        the same for always choosing one, and the share of the dates on which it is first.

    Raises
    ------
    InputError
        If no date has both ranked members with a wind, and a measured speed at those leads.
    """
    ds = _comparable(ds)
    days = ds["lead"].values / np.timedelta64(1, "D")
    leads = ds["lead"].values[(days >= LEAD_DAYS[0]) & (days <= LEAD_DAYS[1])]
    truth = _measured(ds, leads, icmes)
    if not (scored := np.isfinite(truth[0]).any(axis=1)).any():
        raise InputError(
            "no date has both members with a wind, and a speed measured 2 to 5 days later. Add "
            "--pfss and --wind to `chdask run`"
        )
    ds, truth = ds.isel(time=scored), truth[:, scored]
    winds = np.array([ds[name].sel(lead=leads) for name in ("wind_speed", "wind_polarity")])

    def figures(wind: np.ndarray) -> dict[str, float]:
        return {
            "rmse": skill.rmse(wind[0], truth[0]),
            "polarity": skill.hit_rate(wind[1], truth[1]),
            "points": int(np.isfinite(wind[0] + truth[0]).sum()),
        }

    def chosen(members: np.ndarray) -> dict[str, float]:
        return figures(winds[:, np.arange(len(members)), members])

    first = {name: ds[name].values.argmax(axis=1) for name in _ORDERS}
    fixed = [figures(winds[:, :, member]) for member in range(ds.sizes["model"])]
    average = {key: float(np.mean([each[key] for each in fixed])) for key in ("rmse", "polarity")}
    squared_error = np.nansum((winds[0] - truth[0][:, None]) ** 2, axis=-1)
    return {
        "dates": ds.sizes["time"],
        "choices": {f"first_by_{name}": chosen(members) for name, members in first.items()}
        | {
            "average_member": fixed[0] | average,
            "best_in_hindsight": chosen(squared_error.argmin(axis=1)),
            "persistence": figures(_measured(ds, leads - _ROTATION, icmes)),
        },
        "members": {
            member: fixed[n]
            | {f"first_by_{name}": float((first[name] == n).mean()) for name in _ORDERS}
            for n, member in enumerate(ds["model"].values.tolist())
        },
    }


def _comparable(ds: xr.Dataset) -> xr.Dataset:
    """The members that often have a score and a wind, on the dates where all of them do."""
    names = [*_ORDERS, "wind_speed", "wind_polarity", "measured_speed", "measured_polarity"]
    if lacking := [name for name in names if name not in ds]:
        raise InputError(f"there is no {lacking[0]}. Add --pfss and --wind to `chdask run`")
    ds = ds[names].transpose("time", "model", "lead").compute()
    usable = (ds["score"].notnull() & ds["wind_speed"].notnull().all("lead")).values
    counts = usable.sum(axis=0)
    members = (counts > 0) & (counts >= counts.max(initial=0) / 2)
    return ds.isel(model=members, time=usable[:, members].all(axis=1) & members.any())


def _measured(ds: xr.Dataset, leads: np.ndarray, icmes: np.ndarray | None) -> np.ndarray:
    """The measured speed and polarity, with NaN within `icmes`: (2, dates, leads)."""
    wind = np.array([ds[name].sel(lead=leads) for name in ("measured_speed", "measured_polarity")])
    if icmes is None:
        return wind
    seconds = (ds["time"].values[:, None] + leads).astype("M8[s]").astype(np.int64)
    kept = measured.without(Series(seconds, wind[0], wind[1]), icmes).time
    return np.where(np.isin(seconds, kept), wind, np.nan)
