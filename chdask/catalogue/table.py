"""The stored catalogue as a DataFrame, with what follows from it."""

import numpy as np
import pandas as pd
import xarray as xr

from chdask.catalogue.tracking import Link, Tracker
from chdask.times import SYNODIC_DAYS

_DATES_PER_READ = 128


def hole_table(ds: xr.Dataset, tracks: bool = True) -> pd.DataFrame:
    """One row for each hole of each date of an opened store."""
    ds = ds if "time" in ds.dims else ds.expand_dims("time")
    columns = list(ds["property"].values)
    linked = [columns.index(name) for name in ("polarity", "lat", "lon")]
    tracker, tables, links = Tracker(), [], list[Link]()
    for start in range(0, ds.sizes["time"], _DATES_PER_READ):
        part = ds[["hole_table", "hole_label"] if tracks else ["hole_table"]]
        part = part.isel(time=slice(start, start + _DATES_PER_READ)).compute()
        for index, table in enumerate(part["hole_table"].values):
            tables.append(table[~np.isnan(table[:, 0])])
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
    ahead = (
        np.broadcast_to(ds["central_longitude"], len(counts)).repeat(counts) - holes["lon"]
    ) % 360
    wait = pd.to_timedelta(ahead / 360 * SYNODIC_DAYS, "D")
    holes["next_passage"] = (holes["time"] + wait).dt.round("min")
    if tracks:
        holes["track"] = pd.Series([link.track for link in links], dtype="str")
        holes["event"] = pd.Series([link.event for link in links], dtype="str")
        holes["parents"] = pd.Series([" ".join(link.parents) for link in links], dtype="str")
    return holes
