"""The index's charts over time, whose columns lead to their dates."""

from typing import Any

import numpy as np
import xarray as xr

from chdask.report import charts, images, pages, timeline, words
from chdask.report.day import columns, ordering_measure

_MOST_CLICKABLE, _RECENT = 120, 60
_MOST_COLUMNS, _MOST_NAMES, _NAME_LENGTH = 400, 24, 14
_LATITUDE = charts.Axis(-90, 90, "Latitude (°)", {lat: str(lat) for lat in range(-90, 91, 45)})


def _links(times: np.ndarray, rotations: np.ndarray) -> list[charts.Link]:
    """To each date or, where a date would be too narrow to hit, to its rotation."""
    if len(times) <= _MOST_CLICKABLE:
        return [
            charts.Link(n - 0.5, n + 0.5, pages.page_name(time), words.time_text(time))
            for n, time in enumerate(times)
        ]
    numbers, starts, counts = np.unique(rotations, return_index=True, return_counts=True)
    return [
        charts.Link(start - 0.5, start + count - 0.5, f"#cr{number}", f"Rotation {number}")
        for number, start, count in zip(numbers, starts, counts, strict=True)
    ]


def _members_axis(names: list[str]) -> charts.Axis:
    """The first member on top. A long name keeps its end, where siblings differ."""
    step = -(-len(names) // _MOST_NAMES)
    ticks = {
        -n: name if len(name) <= _NAME_LENGTH else f"…{name[1 - _NAME_LENGTH :]}"
        for n, name in list(enumerate(names))[::step]
    }
    return charts.Axis(0.5 - len(names), 0.5, "Member", ticks)


def _view(ds: xr.Dataset, heading: str) -> dict[str, Any]:
    values, count = columns(ds), ds.sizes["time"]
    times, breaks = values["time"], timeline.breaks(values["time"])
    x = charts.Axis(-0.5, count - 0.5, timeline.title(times), timeline.ticks(times, 7))
    links, step = _links(times, values["carrington_rotation"]), -(-count // _MOST_COLUMNS)
    found = {}
    if np.isfinite(scores := values[ordering_measure(ds)]).any():
        names = words.shortened(tuple(ds["model"].values.tolist())).short
        image = images.shaded(scores[::step].T[::-1], "score")
        y = _members_axis(list(names.values()))
        found["scores"] = charts.Chart("Each member's score by date", x, y, image)
    for name, unit, title in (
        ("hole_area", words.AREA_UNIT_KM2, words.AREA_TITLE),
        ("open_flux", words.FLUX_UNIT_MX, words.FLUX_TITLE),
    ):
        at = timeline.broken(np.arange(count), times)
        middle, spread = (
            timeline.broken(values[each] / unit, times) for each in (name, f"{name}_uncertainty")
        )
        top = np.nanmax([0, *(middle + np.nan_to_num(spread))])
        chart = found[name] = charts.Chart(title, x, charts.rounded_axis(0, top, title))
        chart.band(at, middle - spread, middle + spread, "spread")
        chart.line(at, middle, "member")
    shares = timeline.latitude_shares(ds[["hole_mask"]].isel(time=slice(None, None, step)))
    image = images.shaded(shares.T, "share")
    found["latitudes"] = charts.Chart("Holes by date and latitude", x, _LATITUDE, image)
    for chart in found.values():
        chart.links = links
        for n in breaks:
            chart.rule(n - 0.5, "gap")
    leads_to = "date" if count <= _MOST_CLICKABLE else "rotation"
    return {"heading": heading, "charts": found, "leads_to": leads_to, "step": step}


def views(ds: xr.Dataset) -> list[dict[str, Any]]:
    """The charts of all dates and, if those are many, first of the latest."""
    if ds.sizes["time"] <= _MOST_CLICKABLE:
        return [_view(ds, "Over time")]
    recent = ds.isel(time=slice(-_RECENT, None))
    return [_view(recent, f"The latest {_RECENT} dates"), _view(ds, "All dates")]
