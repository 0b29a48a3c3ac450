"""The probability of a hole, by one of three methods. An outside mask is taken as it is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chdask.engine.stage import Given, Resource, Results, Scope, Stage
from chdask.variables import VARIABLES, named


def onto(values: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """A finite map of any resolution on the grid of `observed`, with NaN where that has NaN."""
    from chdask.sphere import regrid

    resized = regrid.resize(values.astype(np.float32), len(observed))
    return np.where(np.isnan(observed), np.nan, resized)


def as_probability(values: np.ndarray, euv: np.ndarray) -> Results:
    """A detector's output as it is stored: in steps of 1/256, which compress far better."""
    return {"hole_probability": np.rint(onto(values, euv) * 256) / 256}


def at_one_degree(given: Given, *names: str) -> list[np.ndarray]:
    """Variables on the grid that the compact method works on."""
    from chdask.sphere import grid, regrid

    return [regrid.resize(given[name], grid.STANDARD_ROWS) for name in names]


def outside(given: Given) -> Results:
    return {"hole_probability": VARIABLES["given_mask"].decode(given["given_mask"])}


def compact(dates: Sequence[Given]) -> list[Results]:
    from chdask.segmentation import inference, inputs

    maps = [inputs.channels(*at_one_degree(date, "euv", "br")) for date in dates]
    found = inference.hole_probability(list(dates[0].weights.values()), maps, dates[0].device)
    return [as_probability(each, date["euv"]) for each, date in zip(found, dates, strict=True)]


def paper(given: Given) -> Results:
    from chdask.segmentation.paper import SOURCES, Scene

    scene = Scene(given["euv"], given["br"])
    masks = {name: scene.source(name, given.weights, given.device) for name in SOURCES}
    return as_probability(scene.union(masks, given.weights), given["euv"])


def henney_harvey(given: Given) -> Results:
    from chdask.segmentation.paper import Scene

    mask = Scene(given["euv"], given["br"]).source("henney_harvey", {}, given.device)
    return as_probability(mask, given["euv"])


OUTSIDE = Stage(
    "segment.outside",
    1,
    Scope.DATE,
    outside,
    needs=("given_mask",),
    makes=named("hole_probability"),
)
HENNEY_HARVEY = Stage(
    "segment.henney-harvey",
    1,
    Scope.DATE,
    henney_harvey,
    when=lambda settings: settings.method == "henney-harvey",
    needs=("euv", "br"),
    settings=("method",),
    makes=named("hole_probability"),
    milliseconds=40,
)
COMPACT = replace(
    HENNEY_HARVEY,
    name="segment.compact",
    version=1,
    function=compact,
    when=lambda settings: settings.method == "compact",
    weights=("compact",),
    may_use_weights=("compact_twin",),  # 0.1.0 trained a pair, which is averaged
    resource=Resource.GPU,
    batched=True,
    milliseconds=15,
)
PAPER = replace(
    HENNEY_HARVEY,
    name="segment.paper",
    version=1,
    function=paper,
    when=lambda settings: settings.method == "paper",
    weights=("fcn", "segnet", "selector_henney_harvey", "selector_fcn", "selector_segnet"),
    resource=Resource.GPU,
    milliseconds=5000,
)
