"""Fitting the parts of the paper's segmentation that follow its networks."""

import contextlib
import functools
import hashlib
import itertools
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from chdask import progress, weights
from chdask.engine.recipe import Recipe
from chdask.segmentation import paper, selector
from chdask.sphere import regrid
from chdask.stages.segment import as_probability
from chdask.study import pipeline
from chdask.study.labelled import Example
from chdask.study.scores import mask_scores
from chdask.trees import Trees

VALID_OVERLAP = 0.25
"""A candidate counts as a hole if this much of it lies in a labelled one."""
_BOUNDS = np.array([[-3.0, 0.2], [3.0, 1.0]])


def source_mask(
    name: str, scene: paper.Scene, parts: Mapping[str, weights.Part], device: str
) -> np.ndarray:
    """`scene.source`. A network takes seconds a map, so its masks are kept beside its weights."""
    if name not in parts:
        return scene.source(name, parts, device)
    key = hashlib.sha256(
        parts[name].sha256.encode() + scene.image.tobytes() + scene.field.tobytes()
    )
    path = parts[name].path.parent / "masks" / f"{name}-{key.hexdigest()[:20]}.npy"
    with contextlib.suppress(OSError, ValueError, EOFError):
        return np.unpackbits(np.load(path), axis=1).view(bool)
    mask = scene.source(name, parts, device)
    with contextlib.suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        np.save(path, np.packbits(mask, axis=1))
    return mask


def union_mask(scene: paper.Scene, parts: Mapping[str, weights.Part], device: str) -> np.ndarray:
    """The union of the three sources after selection."""
    return scene.union(
        {name: source_mask(name, scene, parts, device) for name in paper.SOURCES}, parts
    )


def train_selector(
    name: str,
    examples: Sequence[Example],
    parts: Mapping[str, weights.Part],
    out: Path,
    device: str,
) -> weights.Part:
    """One source's selector, with the numbers of trees and splits of least out-of-bag error.

    The authors labelled the candidates by eye; here their overlap with the masks labels them.
    """
    tables, valid = [], []
    for example in progress.bar(f"selector for {name}", "date", examples):
        scene = paper.Scene(example.euv, example.br)
        found = selector.candidates(source_mask(name, scene, parts, device))
        tables.append(selector.describe(found, scene.image, scene.field))
        valid.append(
            found.total(regrid.resize(example.holes, paper.ROWS)) >= VALID_OVERLAP * found.area
        )
    table, truth = np.vstack(tables), np.concatenate(valid)
    if not len(truth):  # a barely trained network may see no hole; its selector then passes all
        table, truth = np.zeros((2, table.shape[1])), np.ones(2, bool)
    with warnings.catch_warnings(action="ignore"):  # few trees leave some never out of bag
        forests = [
            RandomForestClassifier(
                trees, max_leaf_nodes=splits + 1, oob_score=True, random_state=0
            ).fit(table, truth)
            for trees, splits in itertools.product((20, 30, 50, 100), (10, 20, 50))
        ]
    best = max(forests, key=lambda forest: forest.oob_score_)
    about = {
        "trees": best.n_estimators,
        "splits": best.max_leaf_nodes - 1,
        "candidates": len(truth),
    }
    arrays = Trees.from_forest(best).arrays()
    return weights.save(
        out, f"selector_{name}", arrays, out_of_bag_error=1 - best.oob_score_, **about
    )


def pattern_search(cost: Callable[[float, float], float]) -> tuple[float, float]:
    """The (alpha, sigma) of least cost: poll the four neighbours, move or halve the mesh."""
    cost, point, mesh = functools.cache(cost), (0.0, 0.5), 1.0
    compass = np.array([[-1, 0], [1, 0], [0, -0.2], [0, 0.2]])
    while mesh > 0.1:
        polled = (point + mesh * compass).clip(*_BOUNDS).round(6).tolist()
        alpha, sigma = min(polled, key=lambda each: cost(*each))
        if cost(alpha, sigma) < cost(*point):
            point = alpha, sigma
        else:
            mesh /= 2
    return point


def _best_for(
    example: Example, parts: Mapping[str, weights.Part], device: str
) -> tuple[float, float]:
    scene = paper.Scene(example.euv, example.br)
    union = union_mask(scene, parts, device)
    return pattern_search(
        lambda *point: mask_scores(scene.refine(union, *point), example.holes)["d_pixel"]
    )


def train_level_set(
    examples: Sequence[Example], parts: Mapping[str, weights.Part], out: Path, device: str
) -> weights.Part:
    """Solve equation 3 for each image, and keep the medians."""
    found = np.array(
        [_best_for(each, parts, device) for each in progress.bar("level set", "date", examples)]
    )
    alpha, sigma = np.median(found, axis=0).tolist()
    return weights.save(out, "paper_level_set", {"per_image": found}, alpha=alpha, sigma=sigma)


def segmented(example: Example, recipe: Recipe) -> pipeline.Date:
    """`pipeline.segmented` for the paper's method, with the networks' kept masks."""
    union = union_mask(paper.Scene(example.euv, example.br), recipe.parts, recipe.device)
    return pipeline.segmented(
        example, recipe, as_probability(union, example.euv)["hole_probability"]
    )
