"""Where to put the edge of a hole in a network's probability."""

from collections.abc import Sequence

import numpy as np

from chdask import weights
from chdask.segmentation import inference, inputs, refine
from chdask.sphere import grid, regrid
from chdask.study.labelled import Example
from chdask.study.scores import mask_scores

CANDIDATES = np.arange(5, 76) / 100


def choose_thresholds(
    part: weights.Part, examples: Sequence[Example], device: str = "cpu"
) -> dict[str, float]:
    """The two thresholds that are stored with a compact network.

    Returns
    -------
    dict
        With `threshold`, the mask of the median date has the labelled area. `threshold_for_d`
        gives the least mean d by pixel. Both are for the default number of level-set steps.
    """
    ratios, distances = [], []
    for example in examples:
        euv, br, holes = (
            regrid.resize(plane, grid.STANDARD_ROWS)
            for plane in (example.euv, example.br, example.holes)
        )
        probability = inference.hole_probability([part], [inputs.channels(euv, br)], device)[0]
        probability = np.where(np.isnan(euv), np.nan, probability)
        masks = (refine.refine(probability, euv, br, each, refine.STEPS) for each in CANDIDATES)
        scores = [mask_scores(mask & np.isfinite(holes), example.holes) for mask in masks]
        distances.append([each["d_pixel"] for each in scores])
        if (example.holes > 0).any():
            ratios.append([each["area_ratio"] for each in scores])
    # Labels without a single hole say nothing about size, which leaves even odds.
    bias = np.median(ratios, axis=0) - 1 if ratios else CANDIDATES - 0.5
    return {
        "threshold": float(CANDIDATES[np.abs(bias).argmin()]),
        "threshold_for_d": float(CANDIDATES[np.mean(distances, axis=0).argmin()]),
    }


def with_thresholds(part: weights.Part, examples: Sequence[Example], device: str) -> weights.Part:
    """Write the thresholds into a compact network's file, unless it has them."""
    if "threshold" in part.about():
        return part
    about = part.about() | choose_thresholds(part, examples, device)
    return weights.save(part.path.parent, part.path.stem, part.arrays(), **about)
