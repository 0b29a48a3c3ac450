"""The stages: pure functions of one date's arrays and the settings.

A date is a dictionary of the schema's variables in their stored form, less the `time` axis. The
`model` axis holds the members that the date has, in the order of their names. The batch runner and
the xarray functions both call these, and nothing else computes a stored result.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from chdask import quality
from chdask.catalogue import properties
from chdask.classification import features
from chdask.classification.classifier import load_classifier, ranks
from chdask.matching import match_ensemble, prepare
from chdask.matching.gate import load_gate
from chdask.recipe import COMPACT_NETWORKS, Recipe
from chdask.segmentation import inputs, paper
from chdask.segmentation import refine as refinement
from chdask.sphere import grid, poles, regrid
from chdask.variables import (
    ABSENT,
    CATALOGUE_ROWS,
    FLAGS,
    HOLE_PROPERTIES,
    VARIABLES,
    is_hole_channel,
    written_by,
)

Date = Mapping[str, np.ndarray]
Results = dict[str, Any]


def _is_given(date: Date) -> bool:
    return bool((date["given_mask"] != ABSENT).any())


def _onto(values: np.ndarray, euv: np.ndarray) -> np.ndarray:
    """A finite map of any resolution on the grid of `euv`, with NaN where that is unobserved."""
    return np.where(np.isnan(euv), np.nan, regrid.resize(values.astype(np.float32), len(euv)))


def as_probability(values: np.ndarray, euv: np.ndarray) -> np.ndarray:
    """A detector's output as it is stored: in steps of 1/256, which compress far better."""
    return np.rint(_onto(values, euv) * 256) / 256


def _at_one_degree(date: Date, *names: str) -> list[np.ndarray]:
    return [regrid.resize(date[name], grid.STANDARD_ROWS) for name in names]


def _detect(dates: Sequence[Date], recipe: Recipe) -> list[np.ndarray]:
    if recipe.settings.method == "compact":
        from chdask.segmentation import inference

        maps = [inputs.channels(*_at_one_degree(date, "euv", "br")) for date in dates]
        networks = [recipe.parts[name] for name in COMPACT_NETWORKS]
        return list(inference.hole_probability(networks, maps, recipe.device))
    scenes = [paper.Scene(date["euv"], date["br"]) for date in dates]
    if recipe.settings.method == "henney-harvey":
        return [scene.source("henney_harvey", recipe.parts, recipe.device) for scene in scenes]
    return [
        scene.union(
            {n: scene.source(n, recipe.parts, recipe.device) for n in paper.SOURCES}, recipe.parts
        )
        for scene in scenes
    ]


def segment(dates: Sequence[Date], recipe: Recipe) -> list[Results]:
    """The probability of a hole, for a batch of dates. An outside mask is taken as it is."""
    pending = [date for date in dates if not _is_given(date)]
    found = iter(_detect(pending, recipe) if pending else [])
    return [
        {
            "hole_probability": VARIABLES["given_mask"].decode(date["given_mask"])
            if _is_given(date)
            else as_probability(next(found), date["euv"])
        }
        for date in dates
    ]


def refine(date: Date, recipe: Recipe) -> Results:
    """The hole mask."""
    probability, settings = date["hole_probability"], recipe.settings
    if _is_given(date) or settings.method == "henney-harvey":
        return {"hole_mask": _onto(probability >= 0.5, probability)}
    if settings.method == "compact":
        chance, euv, br = _at_one_degree(date, "hole_probability", "euv", "br")
        mask = refinement.refine(chance, euv, br, settings.threshold, settings.level_set_steps)
    else:
        found = recipe.parts["paper_level_set"].about()
        union = regrid.resize(probability, paper.ROWS) >= 0.5
        mask = paper.Scene(date["euv"], date["br"]).refine(union, found["alpha"], found["sigma"])
    classes = regrid.classes_to_standard(
        mask, regrid.Geometry.regular(mask.shape), len(probability)
    )
    return {"hole_mask": _onto(classes, probability)}


def match(date: Date, recipe: Recipe) -> Results:
    """The matched, new and missing maps, and the scores of each member."""
    mask, br = date["hole_mask"], poles.filled(date["br"])
    seen = prepare.with_polarity(mask != ABSENT, br)
    band = prepare.compared_cells(seen)
    facing = grid.hemisphere(len(mask), date["central_latitude"], date["central_longitude"])
    tight, loose = refinement.outlines(date["hole_probability"])
    holes, tight, loose = map(
        prepare.close_gaps, prepare.signed_holes([mask == 1, tight, loose], br)
    )
    views = {
        "": (holes, band),
        "earth_": (holes, seen & facing),
        "global_": (holes, seen),
        "tight_": (tight, band),
        "loose_": (loose, band),
    }
    models = [prepare.close_gaps(prepare.signed_model(each, br)) for each in date["model_open"]]
    inside = band.view(np.int8)
    gate = load_gate(recipe.parts[recipe.gate])
    matches = match_ensemble(holes * inside, (model * inside for model in models), gate)
    results: Results = {variable.name: [] for variable in written_by("match")}
    for model, given, found in zip(models, date["model_open"], matches, strict=True):
        scores: Results = features.paper_features(found)
        scores |= {"observed_pair": found.observed_pair, "model_pair": found.model_pair}
        solved = given != ABSENT
        for prefix, (observed, cells) in views.items():
            for name, score in features.agreement(observed, model, cells & solved).items():
                scores[prefix + name] = score
        for name, score in scores.items():
            results[name].append(score)
    return results | {"hole_polarity": np.where(band, holes, np.int8(ABSENT))}


def classify(date: Date, recipe: Recipe) -> Results:
    """Each member's probability, verdict and rank."""
    classifier = load_classifier(recipe.parts[recipe.classifier])
    p_good = classifier.probability(date)
    results: Results = {
        "p_good": p_good,
        "good": p_good > 0.5,
        "rank": ranks(p_good, date["jaccard"]),
    }
    for outline in ("tight", "loose"):
        moved = {**date} | {n: date[f"{outline}_{n}"] for n in ("recall", "precision", "jaccard")}
        results[f"{outline}_rank"] = ranks(classifier.probability(moved), moved["jaccard"])
    compared = np.isfinite(date["jaccard"])
    return {name: np.where(compared, values, np.nan) for name, values in results.items()}


def catalogue(date: Date, recipe: Recipe) -> Results:
    """The holes' properties, and the observed and modelled totals."""
    probability, seen = date["hole_probability"], (date["hole_mask"] != ABSENT).view(np.int8)
    br, holes = poles.filled(date["br"]), date["hole_mask"] == 1
    labels, columns = properties.describe_holes(
        holes,
        probability,
        refinement.outlines(probability),
        date["euv"],
        br,
    )
    rows = np.stack([columns[name] for name in HOLE_PROPERTIES], axis=1)
    table = VARIABLES["hole_table"].blank((CATALOGUE_ROWS, len(HOLE_PROPERTIES)))
    table[: len(rows)] = rows[:CATALOGUE_ROWS]
    fields = VARIABLES["model_br"].decode(date["model_br"])
    modelled = [
        properties.open_field(
            model * (model != ABSENT) * seen, br if np.isnan(field).all() else poles.filled(field)
        )
        for model, field in zip(date["model_open"], fields, strict=True)
    ]
    return {
        "hole_label": np.where(
            seen, labels * (labels <= CATALOGUE_ROWS), VARIABLES["hole_label"].fill
        ).astype(np.int16),
        "hole_table": table,
        "hole_count": len(rows),
        "hole_area": grid.area(np.nan_to_num(probability)) * properties.KM2_PER_STERADIAN,
        "open_flux": np.nansum(np.abs(columns["signed_flux"])),
        "flux_coverage": 1 - grid.area(holes & np.isnan(date["br"])) / (grid.area(holes) or 1),
        "model_area": [area for area, _ in modelled],
        "model_open_flux": [flux for _, flux in modelled],
    }


def check(date: Date, recipe: Recipe) -> Results:
    """The flags of a date, and the measurements behind them."""
    euv, br, seen = date["euv"], date["br"], date["hole_mask"] != ABSENT
    coverage, contrast = grid.area(seen) / (4 * np.pi), quality.contrast(euv)
    hole_share = grid.area(date["hole_mask"] == 1) / grid.area(seen)
    field_coverage = grid.area(seen & np.isfinite(br)) / grid.area(seen)
    shifts = quality.longitude_shifts(br, VARIABLES["model_br"].decode(date["model_br"]))
    alignment = quality.alignment(euv, br)
    raised = {
        "low_coverage": coverage < quality.MIN_COVERAGE,
        "odd_contrast": quality.odd_contrast(contrast),
        "odd_hole_area": not quality.HOLE_SHARE[0] <= hole_share <= quality.HOLE_SHARE[1],
        "longitude_shift": (np.abs(shifts) > quality.MAX_SHIFT_DEGREES).any(),
        "maps_disagree": quality.maps_disagree(*alignment),
        "odd_channel": not is_hole_channel(float(date["euv_wavelength"])),
        "field_gaps": field_coverage < quality.MIN_FIELD_COVERAGE,
    }
    return {
        "flags": sum(1 << bit for bit, name in enumerate(FLAGS) if raised[name]),
        "coverage": coverage,
        "contrast": contrast,
        "alignment": alignment[0],
        "model_shift": shifts,
    }


_BY_DATE: dict[str, Callable[[Date, Recipe], Results]] = {
    function.__name__: function for function in (refine, match, classify, catalogue, check)
}


def compute(stage: str, dates: Sequence[Date], recipe: Recipe) -> list[dict[str, np.ndarray]]:
    """Run one stage on a batch of dates, and give its variables in their stored form."""
    if stage == "segment":
        results = segment(dates, recipe)
    else:
        results = [_BY_DATE[stage](date, recipe) for date in dates]
    return [
        {name: VARIABLES[name].encode(value) for name, value in each.items()} for each in results
    ]
