"""The hole mask, from the probability, by each method's level set."""

import numpy as np

from chdask.engine.stage import Given, Results, Scope, Stage
from chdask.stages.segment import at_one_degree, onto
from chdask.variables import named

UNSTATED_THRESHOLD = 0.44
"""It gives holes of true size with the networks that 0.1.0 trained, which state no threshold."""


def _on_the_stores_grid(mask: np.ndarray, probability: np.ndarray) -> Results:
    from chdask.sphere import regrid

    classes = regrid.classes_to_standard(
        mask, regrid.Geometry.regular(mask.shape), len(probability)
    )
    return {"hole_mask": onto(classes, probability)}


def outside(given: Given) -> Results:
    return {"hole_mask": given["given_mask"]}


def compact(given: Given) -> Results:
    from chdask.segmentation.refine import refine

    maps = at_one_degree(given, "hole_probability", "euv", "br")
    about = given.weights["compact"].about()
    threshold = given.setting("threshold") or about.get("threshold", UNSTATED_THRESHOLD)
    mask = refine(maps[0], maps[1], maps[2], threshold, given.setting("level_set_steps"))
    return _on_the_stores_grid(mask, given["hole_probability"])


def paper(given: Given) -> Results:
    from chdask.segmentation.paper import ROWS, Scene
    from chdask.sphere import regrid

    found = given.weights["paper_level_set"].about()
    union = regrid.resize(given["hole_probability"], ROWS) >= 0.5
    mask = Scene(given["euv"], given["br"]).refine(union, found["alpha"], found["sigma"])
    return _on_the_stores_grid(mask, given["hole_probability"])


def henney_harvey(given: Given) -> Results:
    probability = given["hole_probability"]
    return {"hole_mask": onto(probability >= 0.5, probability)}


OUTSIDE = Stage(
    "refine.outside", 1, Scope.DATE, outside, needs=("given_mask",), makes=named("hole_mask")
)
COMPACT = Stage(
    "refine.compact",
    1,
    Scope.DATE,
    compact,
    when=lambda settings: settings.method == "compact",
    needs=("hole_probability", "euv", "br"),
    settings=("threshold", "level_set_steps"),
    weights=("compact",),
    makes=named("hole_mask"),
    milliseconds=8,
)
PAPER = Stage(
    "refine.paper",
    1,
    Scope.DATE,
    paper,
    when=lambda settings: settings.method == "paper",
    needs=("hole_probability", "euv", "br"),
    weights=("paper_level_set",),
    makes=named("hole_mask"),
    milliseconds=60,
)
HENNEY_HARVEY = Stage(
    "refine.henney-harvey",
    1,
    Scope.DATE,
    henney_harvey,
    when=lambda settings: settings.method == "henney-harvey",
    needs=("hole_probability",),
    makes=named("hole_mask"),
)
