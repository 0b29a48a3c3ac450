"""How well a model agrees with the observed holes. Areas are in steradians."""

import numpy as np

from chdask.jit import kernel
from chdask.matching.matcher import UNMATCHED, Match
from chdask.sphere import grid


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
