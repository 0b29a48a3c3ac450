"""Members over many dates, like with like: each rotation's figures are over common dates."""

from typing import Any

import numpy as np
import xarray as xr

from chdask.report.day import Values, columns

NOTE = (
    "Figures are over the dates of the rotation that the members have in common. A member that "
    "would leave fewer than half of them has none."
)


def _common(ranked: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """The dates to compare on, and the members that have them all; `ranked` is (time, model)."""
    counts, dates, members = ranked.sum(axis=0), np.ones(len(ranked), bool), []
    for member in np.argsort(-counts, kind="stable").tolist():
        if counts[member] and (dates & ranked[:, member]).sum() >= counts.max() / 2:
            dates &= ranked[:, member]
            members.append(member)
    return dates, members


def of_rotation(values: Values, names: list[str], rotation: int) -> list[dict[str, Any]]:
    """A row for each member that was ranked in a rotation, by mean rank; `values` are `columns`."""
    inside = np.flatnonzero(values["carrington_rotation"] == rotation)
    ranked = np.isfinite(values["rank"][inside])
    common, members = _common(ranked)
    rank, tier, good = (values[name][inside[common]] for name in ("rank", "tier", "good"))
    figures = {
        "best": (rank == 1).sum(axis=0),
        "best_or_tied": ((rank == 1) | (tier == 1)).sum(axis=0),
        "good": (good == 1).sum(axis=0),
        "mean_rank": rank.mean(axis=0, dtype=float),
    }
    for name in ("score", "p_good", "jaccard"):
        figures[name] = values[name][inside[common]].mean(axis=0, dtype=float)
    rows = [
        {"carrington_rotation": rotation, "model": names[n], "dates": int(ranked[:, n].sum())}
        | {"common_dates": int(common.sum()) if n in members else 0}
        | {name: each[n].item() if n in members else None for name, each in figures.items()}
        for n in np.flatnonzero(ranked.any(axis=0))
    ]
    return sorted(rows, key=lambda row: (row["mean_rank"] or np.inf, row["model"]))


def summary(ds: xr.Dataset) -> list[dict[str, Any]]:
    """Per rotation and member: how often it was ranked, best and good, and its mean scores."""
    values, names = columns(ds), ds["model"].values.tolist()
    rotations = np.unique(values["carrington_rotation"]).tolist()
    return [row for rotation in rotations for row in of_rotation(values, names, rotation)]
