"""The index: the latest answer, doubtful periods, what waits, the comparison, and every date."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from chdask.report import (
    charts,
    comparison,
    doubts,
    explain,
    origins,
    overview,
    pages,
    summary,
    timeline,
    words,
)
from chdask.report.day import Values, columns, days, ordering_measure, row

_GROUPINGS = {"family": "family", "source_surface": "source-surface height", "model": "member"}


def _date(date: Values, names: list[str], measure: str) -> dict[str, Any]:
    """A row of the list of dates. Its `doubts` are a sentence for each cause."""
    causes = {f"flagged {flag}": text for flag, text in doubts.flags(date, names).items()}
    if poor := doubts.poor(date):
        causes["poor"] = f"even the best member is poor: {poor}"
    if date["stale"] == 1:
        causes["stale"] = "the results are from earlier settings or inputs"
    best = np.flatnonzero(date["rank"] == 1)
    return {
        "page": pages.page_name(date["time"]),
        "time": words.time_text(date["time"]),
        "rotation": int(date["carrington_rotation"]),
        "best": names[best[0]] if best.size else None,
        "others": max(int((date["tier"] == 1).sum()) - 1, 0),
        "score": date[measure][best[0]] if best.size else None,
        "doubts": causes,
    }


def _periods(dates: list[dict[str, Any]], times: np.ndarray) -> list[dict[str, Any]]:
    """Unbroken stretches of dates with one cause of doubt, the latest first."""
    periods: list[dict[str, Any]] = []
    breaks = timeline.breaks(times).tolist()
    for cause in sorted({cause for date in dates for cause in date["doubts"]}):
        for run in charts.runs(np.array([cause in date["doubts"] for date in dates])):
            cuts = [run.start, *(n for n in breaks if run.start < n < run.stop)]
            for start, stop in zip(cuts, [*cuts[1:], run.stop], strict=True):
                periods.append({"cause": cause, "dates": dates[start:stop]})
    return sorted(periods, key=lambda period: period["dates"][-1]["time"], reverse=True)


def _comparisons(ds: xr.Dataset) -> dict[str, dict[str, Any]]:
    """By each grouping that has set-ups to tell apart, the coarsest first."""
    if "hole_score" not in ds or not ds["hole_score"].notnull().any():
        return {}
    counts = {by: len(set(map(str, ds[by].values))) for by in _GROUPINGS}
    return {
        title: comparison.compare(ds, by)
        for by, title in _GROUPINGS.items()
        if by == "model" or 1 < counts[by] < counts["model"]
    }


def index_page(ds: xr.Dataset, waiting: Sequence[dict[str, Any]]) -> str:
    """The HTML of the index. `waiting` is as `chdask.status` gives it."""
    values, measure, members = columns(ds), ordering_measure(ds), ds["model"].values.tolist()
    names = words.shortened(tuple(members))
    short = list(names.short.values())
    dates = [_date(row(values, n), short, measure) for n in range(ds.sizes["time"])]
    rotations = defaultdict(list)
    for date in reversed(dates):
        rotations[date["rotation"]].append(date)
    ranked = [date for date in dates if date["best"]]
    return pages.render(
        "index.html",
        dates=dates,
        names=names,
        latest=explain.described(next(days(ds.isel(time=[-1])))),
        last_ranked=ranked[-1] if ranked else None,
        measure=words.HEADINGS[measure],
        periods=_periods(dates, values["time"]),
        poor_rule=doubts.POOR_RULE,
        waiting=waiting[::-1],
        kinds=origins.KINDS,
        views=overview.views(ds),
        comparisons=_comparisons(ds),
        measures=comparison.MEASURES,
        rotations=rotations,
        summaries={number: summary.of_rotation(values, members, number) for number in rotations},
        summary_note=summary.NOTE,
    )
