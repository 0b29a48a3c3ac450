"""How masks and verdicts are scored."""

import numpy as np
from scipy.stats import rankdata

from chdask.sphere import grid, regrid


def mask_scores(mask: np.ndarray, holes: np.ndarray) -> dict[str, float]:
    """Equation 3's d by pixel and by area, IoU by pixel, and the ratio of true areas.

    Scoring is on the grid of `holes`, where every cell that is no hole is background, the
    unobserved ones too. A coarser mask is repeated.
    """
    if len(mask) != len(holes):
        mask = regrid.classes_to_standard(mask, regrid.Geometry.regular(mask.shape), len(holes)) > 0
    truth = holes > 0
    rows = np.array([each.sum(axis=1) for each in (mask & truth, mask, truth, ~truth)])
    scores = {}
    for name, weights in (("pixel", np.ones(len(truth))), ("area", grid.cell_areas(len(truth)))):
        both, drawn, true, background = rows @ weights
        missed = 1 - both / true if true else 0.0
        scores[f"d_{name}"] = float(np.hypot(missed, (drawn - both) / background))
        if name == "pixel":
            scores["iou"] = float(both / (drawn + true - both)) if drawn + true else 1.0
    return scores | {"area_ratio": float(drawn / true) if true else np.nan}


def auc(good: np.ndarray, p_good: np.ndarray) -> float:
    """The chance that a good map scores above a bad one; NaN without both kinds."""
    if good.all() or not good.any():
        return np.nan
    return float((rankdata(p_good)[good].mean() - (good.sum() + 1) / 2) / (~good).sum())


def verdict_scores(good: np.ndarray, p_good: np.ndarray, groups: np.ndarray) -> dict[str, object]:
    """Accuracy, AUC and Brier score, with 95% intervals from resampling whole `groups`."""

    def measure(rows: np.ndarray) -> tuple[float, float, float]:
        truth, chance = good[rows], p_good[rows]
        return ((chance > 0.5) == truth).mean(), auc(truth, chance), ((chance - truth) ** 2).mean()

    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    draws = np.random.default_rng(0).integers(len(members), size=(1000, len(members)))
    resampled = np.array([measure(np.concatenate([members[n] for n in draw])) for draw in draws])
    scores: dict[str, object] = {}
    for name, value, spread in zip(
        ("accuracy", "auc", "brier"), measure(np.arange(len(good))), resampled.T, strict=True
    ):
        spread = spread[np.isfinite(spread)]
        scores[name] = float(value)
        scores[f"{name}_interval"] = (
            np.percentile(spread, [2.5, 97.5]).tolist() if spread.size else None
        )
    return scores
