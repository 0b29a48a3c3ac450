"""A date's page: the answer, the wind, the ranking, and the maps behind it."""

from collections.abc import Sequence

import numpy as np

from chdask.report import (
    accounts,
    charts,
    doubts,
    explain,
    forecast,
    images,
    origins,
    pages,
    palette,
)
from chdask.report.day import Day
from chdask.sphere import grid

VARIABLES = ("euv", "br", "hole_mask", *forecast.VARIABLES)
_LONGITUDE = charts.Axis(
    0, 360, "Carrington longitude (°)", {lon: str(lon) for lon in range(0, 361, 90)}
)


def _map(
    day: Day, description: str, image: str, labels: Sequence[accounts.Label], reach: float = 90
) -> charts.Chart:
    ticks = {lat: f"{lat:g}" for lat in np.linspace(-reach, reach, 5).tolist()}
    latitude = charts.Axis(-reach, reach, "Latitude (°)", ticks)
    chart = charts.Chart(description, _LONGITUDE, latitude, image)
    chart.rule(day["central_longitude"], "meridian")
    chart.marks.append(charts.Mark(day["central_longitude"], day["central_latitude"], "", "earth"))
    for label in accounts.placed(labels, reach):
        chart.marks.append(charts.Mark(label.lon, label.lat, label.text, label.kind))
    return chart


def date_page(day: Day, before: np.datetime64 | None, after: np.datetime64 | None) -> str:
    """The HTML of a date that was read with `VARIABLES`, with links to its neighbours."""
    found, mask = explain.described(day), day["hole_mask"] == 1
    has_euv, labels = np.isfinite(day["euv"]).any(), accounts.hole_labels(day["hole_label"])
    shade = palette.shades(day["euv"]) if has_euv else 1 - day["hole_mask"]
    holes = images.shaded(shade, "euv", mask, palette.EUV_OUTLINE)
    field = images.shaded((day["br"] / palette.FIELD_LIMIT + 1) / 2, "field", mask)
    for member, account in zip(found["members"], day.accounts, strict=True):
        image, text = images.match_image(account.classes), "Found, missed and invented holes"
        member["map"] = _map(day, text, image, account.labels, grid.BAND_DEGREES)
    band = np.zeros_like(mask)
    band[grid.band(len(band))] = True
    return pages.render(
        "date.html",
        **found,
        found=found,
        day=day,
        neighbours={
            side: (pages.page_name(time), str(time)[:10])
            for side, time in (("prev", before), ("next", after))
            if time is not None
        },
        wind=forecast.forecast(day),
        scores=explain.shown_scores(day),
        terms=explain.terms(day),
        poor_rule=doubts.POOR_RULE,
        has_euv=has_euv,
        holes_map=_map(day, "The observed holes", holes, labels),
        field_map=_map(day, "The holes over the magnetogram", field, labels),
        compared=grid.area(np.isfinite(day["hole_polarity"])) / grid.area(band),
        origins=origins.grouped(day),
    )
