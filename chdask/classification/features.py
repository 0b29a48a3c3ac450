"""How well a model agrees with the observed holes. Areas are in steradians."""

import numpy as np

from chdask.jit import kernel
from chdask.matching.cluster import Clustered
from chdask.matching.matcher import UNMATCHED, Match
from chdask.sphere import grid

DISPLACEMENT_DEGREES = 13.0
"""The Sun turns this far in a day, so a hole displaced by as much sends its wind a day off."""


def paper_features(match: Match) -> dict[str, float]:
    """The six features of section III-C, summed over both polarities."""
    features, matched = {}, []
    for name, side, numbers in (
        ("missing", match.pair.observed, match.observed_numbers),
        ("new", match.pair.model, match.model_numbers),
    ):
        alone = numbers == UNMATCHED
        features[f"{name}_count"] = float(len(set(side.cluster[alone].tolist())))
        features[f"{name}_area"] = side.holes.area @ alone
        matched.append(side.holes.area @ ~alone)
    features["area_overestimate"] = matched[1] - matched[0]
    features["overlap_area"] = match.pair.overlap.sum()
    return features


def _by_pair(side: Clustered, numbers: np.ndarray, count: int) -> np.ndarray:
    """Area and its first moment: of the unmatched holes, and then of each pair's; (count, 4)."""
    sums = np.zeros((count, 4))
    np.add.at(sums, numbers.clip(0), np.column_stack([side.holes.area, side.holes.direction]))
    return sums


def pair_scores(match: Match) -> dict[str, float]:
    """Agreement hole by hole, as a share of the observed and the modelled area together.

    Missed and invented holes earn nothing. A pair earns the ratio of its smaller area to its
    larger, times exp(-(displacement / `DISPLACEMENT_DEGREES`)**2), where the displacement is the
    angle between the two centroids.
    """
    count = match.observed_numbers.max(initial=0) + 1
    seen = _by_pair(match.pair.observed, match.observed_numbers, count)
    opened = _by_pair(match.pair.model, match.model_numbers, count)
    observed, model, all_observed, all_model = (
        seen[1:, 0],
        opened[1:, 0],
        seen[:, 0].sum(),
        opened[:, 0].sum(),
    )
    first, second = (
        each[1:, 1:] / np.linalg.norm(each[1:, 1:], axis=1, keepdims=True)
        for each in (seen, opened)
    )
    angle = np.degrees(np.arccos((first * second).sum(axis=1).clip(-1, 1))).round(3)
    size = np.minimum(observed, model) / np.maximum(observed, model)
    earned = (observed + model) @ (size * np.exp(-((angle / DISPLACEMENT_DEGREES) ** 2)))
    return {
        "hole_agreement": earned / (all_observed + all_model) if all_observed + all_model else 1.0,
        "found_share": observed.sum() / all_observed if all_observed else 1.0,
        "invented_share": opened[0, 0] / all_model if all_model else 0.0,
        "displacement": observed @ angle / observed.sum() if len(observed) else np.nan,
    }


@kernel
def _areas(
    observed: np.ndarray, model: np.ndarray, cells: np.ndarray, areas: np.ndarray
) -> tuple[float, float, float]:
    seen = opened = shared = 0.0
    for row in range(len(areas)):
        first, second, counted = observed[row], model[row], cells[row]
        holes = open_cells = both = np.int16(0)
        for column in range(len(first)):
            hole, use = first[column] != 0, counted[column]
            holes = np.int16(holes + (hole & use))
            open_cells = np.int16(open_cells + ((second[column] != 0) & use))
            both = np.int16(both + (hole & use & (first[column] == second[column])))
        seen += holes * areas[row]
        opened += open_cells * areas[row]
        shared += both * areas[row]
    return seen, opened, shared


def agreement(observed: np.ndarray, model: np.ndarray, cells: np.ndarray) -> dict[str, float]:
    """Recall, precision and Jaccard index of two int8 polarity maps over `cells`.

    Where there is nothing to find recall is 1, and where nothing is claimed precision is 1. With no
    cell to compare, all are NaN.
    """
    if not cells.any():
        return dict.fromkeys(("recall", "precision", "jaccard"), np.nan)
    seen, opened, shared = _areas(observed, model, cells, grid.cell_areas(len(cells)))
    wholes = {"recall": seen, "precision": opened, "jaccard": seen + opened - shared}
    return {name: shared / whole if whole else 1.0 for name, whole in wholes.items()}
