"""Table III: every segmentation method whose weights are present, on the test dates."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from chdask import progress, weights
from chdask.catalogue.properties import KM2_PER_STERADIAN
from chdask.engine.recipe import Recipe
from chdask.segmentation import paper
from chdask.sphere import grid
from chdask.study import paper_method, pipeline, published
from chdask.study.labelled import Example
from chdask.study.scores import mask_scores

_NETWORKS = ("unet", "fcn", "fcn_magnetic", "segnet", "segnet_magnetic")
_TITLES = {name: title for name, (title, _) in published.TABLE_III.items()} | {
    "union": "Union after selection",
    "default": "chdask default",
    "default_for_d": "chdask, threshold best for d",
    "default_without_level_set": "chdask default, no level set",
}


def _default_scores(example: Example, recipe: Recipe) -> Iterator[tuple[str, dict[str, float]]]:
    date = pipeline.segmented(example, recipe)
    found = recipe.apply("catalogue", date)
    true = grid.area(example.holes > 0) * KM2_PER_STERADIAN or np.nan
    weighted = {
        "hole_area_ratio": float(found["hole_area"] / true),
        "catalogue_area_ratio": float(np.nansum(found["hole_table"][:, 0]) / true),
    }
    yield "default", mask_scores(date["hole_mask"] == 1, example.holes) | weighted
    variants: dict[str, dict[str, float]] = {"default_without_level_set": {"level_set_steps": 0}}
    if threshold := recipe.parts["compact"].about().get("threshold_for_d"):
        variants["default_for_d"] = {"threshold": threshold}
    for name, changes in variants.items():
        other = replace(recipe, settings=recipe.settings.model_copy(update=changes))
        mask = pipeline.segmented(example, other, date["hole_probability"])["hole_mask"] == 1
        yield name, mask_scores(mask, example.holes) | changes


def _paper_masks(
    example: Example, parts: Mapping[str, weights.Part], device: str
) -> dict[str, np.ndarray]:
    scene = paper.Scene(example.euv, example.br)
    names = ["henney_harvey", *(name for name in _NETWORKS if name in parts)]
    masks = {name: paper_method.source_mask(name, scene, parts, device) for name in names}
    if "paper_level_set" in parts:
        found = parts["paper_level_set"].about()
        starts = {f"{name}+level_set": masks[name] for name in paper.SOURCES}
        masks["union"] = starts["paper"] = paper_method.union_mask(scene, parts, device)
        masks |= {
            name: scene.refine(mask, found["alpha"], found["sigma"])
            for name, mask in starts.items()
        }
    return masks


def summarise(
    title: str, dates: Sequence[Example], scores: Sequence[Mapping[str, float]]
) -> dict[str, Any]:
    """One row: the median of each score, the quartiles of d, and each date's scores."""
    columns = {name: np.array([each[name] for each in scores]) for name in scores[0]}
    row: dict[str, Any] = {"title": title}
    row |= {name: float(np.nanmedian(column)) for name, column in columns.items()}
    for name in ("d_pixel", "d_area"):
        row[f"{name}_quartiles"] = np.percentile(columns[name], [0, 25, 50, 75, 100]).tolist()
    return row | {
        "dates": [{"date": e.date, **each} for e, each in zip(dates, scores, strict=True)]
    }


def table_iii(examples: Sequence[Example], recipe: Recipe) -> dict[str, dict[str, Any]]:
    """Score each method on `examples`."""
    names = (*_NETWORKS, "paper_level_set", *(f"selector_{name}" for name in paper.SOURCES))
    parts = {n: part for n in names if (part := weights.present(n, recipe.settings.weights))}
    scores = defaultdict(list)
    for example in progress.bar("Segmenting", "date", examples):
        for name, mask in _paper_masks(example, parts, recipe.device).items():
            scores[name].append(mask_scores(mask, example.holes))
        for name, found in _default_scores(example, recipe):
            scores[name].append(found)
    rows = {
        name: summarise(title, examples, scores[name])
        for name, title in _TITLES.items()
        if name in scores
    }
    for name in rows.keys() & published.TABLE_III.keys():
        rows[name]["published_d_pixel_quartiles"] = published.TABLE_III[name][1]
    return rows


def with_network(
    title: str, part: weights.Part, examples: Sequence[Example], recipe: Recipe
) -> dict[str, Any]:
    """A row for the default method with another compact network."""
    other = replace(recipe, parts={"compact": part})
    masks = (pipeline.segmented(each, other)["hole_mask"] == 1 for each in examples)
    return summarise(
        title, examples, [mask_scores(m, e.holes) for m, e in zip(masks, examples, strict=True)]
    )
