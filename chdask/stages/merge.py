"""A date's EUV map from disk images: the present ones, with earlier ones behind them."""

from chdask.engine.stage import Given, Results, Scope, Stage, Uses
from chdask.variables import named


def merge(given: Given) -> Results:
    from chdask.imaging.merge import merge
    from chdask.imaging.project import View

    images = given.inputs("disk")
    views = [View(arrays["euv"], arrays["euv_mu"]) for _, arrays in images]
    merged = merge(views, [(int(given["time"]) - each.time) / 3600 for each, _ in images])
    least_fit = min((each for each, _ in images), key=lambda each: (each.preference, -each.time))
    return {
        "euv": merged.euv,
        "euv_age": merged.age,
        "euv_mu": merged.mu,
        "euv_wavelength": least_fit.facts.get("wavelength"),
    }


MERGE = Stage(
    "merge",
    1,
    Scope.DATE,
    merge,
    inputs=(
        Uses(
            "disk",
            "fill_within",
            many=True,
            side="past",
            step="cadence",
            makes_dates=True,
            joins=False,
        ),
    ),
    needs=("time",),
    makes=named("euv", "euv_age", "euv_mu", "euv_wavelength"),
    milliseconds=8,
)
