"""The stored catalogue as a DataFrame, with what follows from it."""

import numpy as np
import pandas as pd
import xarray as xr

from chdask.catalogue.tracking import Link, Tracker
from chdask.errors import InputError
from chdask.times import SYNODIC_DAYS, earth_view
from chdask.variables import HOLE_QUALITIES, HOLE_UNITS

CHANGE = 1.5
"""A hole has changed if its area has by this factor, or if it was born, split off or merged."""
POORLY_SEEN_SHARE = 0.3
POOR_VIEWS = {"limb_share": "limb", "seam_share": "seam", "old_share": "old data"}
_DATES_PER_READ = 128


def _doubts(holes: pd.DataFrame) -> pd.Series:
    """Why each hole's change may not be the Sun's: it is poorly seen, or was the time before."""
    before = holes.groupby("track")[["area", *POOR_VIEWS]].shift()
    ratio = holes["area"] / before["area"]
    changed = (holes["event"] != "continued") | (ratio > CHANGE) | (ratio < 1 / CHANGE)
    doubt = pd.Series("", holes.index, dtype="str")
    for column, word in POOR_VIEWS.items():
        applies = changed & (np.fmax(holes[column], before[column]) >= POORLY_SEEN_SHARE)
        doubt[applies] += f", {word}"
    return doubt.str.removeprefix(", ")


def hole_table(ds: xr.Dataset, tracks: bool = True) -> pd.DataFrame:
    """One row for each hole of each date. `attrs["units"]` has the columns' units."""
    if "hole_table" not in ds or "time" not in ds:
        raise InputError(
            "The dataset has no catalogue, or no time. Pass it through chdask.describe."
        )
    ds = ds if "time" in ds.dims else ds.expand_dims("time")
    if not ds.indexes["time"].is_monotonic_increasing:
        ds = ds.sortby("time")
    columns = [*ds["property"].values, *HOLE_QUALITIES]
    linked = [columns.index(name) for name in ("polarity", "lat", "lon")]
    names = [name for name in ("hole_table", "hole_quality", "hole_label") if name in ds]
    tracker, tables, links = Tracker(), [], list[Link]()
    for start in range(0, ds.sizes["time"], _DATES_PER_READ):
        part = ds[[name for name in names if tracks or name != "hole_label"]]
        part = part.isel(time=slice(start, start + _DATES_PER_READ)).compute()
        properties = part["hole_table"].values
        unknown = np.full((*properties.shape[:2], len(HOLE_QUALITIES)), np.nan)  # as in format 1
        qualities = part["hole_quality"].values if "hole_quality" in part else unknown
        for index, table in enumerate(properties):
            listed = ~np.isnan(table[:, 0])
            tables.append(np.hstack([table[listed], qualities[index][listed]]))
            if tracks:
                labels = part["hole_label"].values[index]
                labels = np.where(np.isnan(labels), -1, labels).astype(np.int16)
                links += tracker.step(part["time"].values[index], labels, *tables[-1].T[linked])
    counts = [len(table) for table in tables]
    holes = pd.DataFrame(np.vstack([np.empty((0, len(columns))), *tables]), columns=columns)
    holes = holes.astype({"polarity": np.int8, "touches_gap": bool})
    holes.insert(0, "time", ds["time"].values.repeat(counts))
    holes.insert(1, "hole", holes.groupby("time").cumcount() + 1)
    # The Earth's view moves to smaller longitudes, one turn in a synodic rotation.
    ahead = (earth_view(ds["time"].values)[2].repeat(counts) - holes["lon"]) % 360
    wait = pd.to_timedelta(ahead / 360 * SYNODIC_DAYS, "D")
    holes["next_passage"] = (holes["time"] + wait).dt.round("min")
    if tracks:
        holes["track"] = pd.Series([link.track for link in links], dtype="str")
        holes["event"] = pd.Series([link.event for link in links], dtype="str")
        holes["parents"] = pd.Series([" ".join(link.parents) for link in links], dtype="str")
        holes["doubt"] = _doubts(holes)
    holes.attrs["units"] = dict(HOLE_UNITS)
    return holes
