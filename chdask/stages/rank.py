"""The members' order: by the holes, and by the wind before the date where there is any."""

import numpy as np

from chdask.engine.stage import Given, Results, Scope, Stage
from chdask.variables import WIND_BEFORE, named


def rank(given: Given) -> Results:
    from chdask.classification import score

    def optional(name: str) -> np.ndarray:
        found = given.get(name)
        return np.full(len(given["jaccard"]), np.nan, np.float32) if found is None else found

    errors = np.array([optional(name) for name in WIND_BEFORE])
    wind = score.wind_score(errors[0::2], errors[1::2])
    size = score.size_ratio(given["global_recall"], given["global_precision"])
    agreement, everywhere = given["hole_agreement"], given["global_jaccard"]
    holes = score.hole_score(agreement, given["jaccard"], everywhere, size)
    total = score.combined(holes, wind)
    results = {"score": total, "hole_score": holes, "wind_score": wind}
    results["tier"] = score.tiers(total, bool(np.isfinite(wind).any()))
    results["rank"] = score.places(total, given["jaccard"])
    for outline in ("tight", "loose"):
        jaccard = optional(f"{outline}_jaccard")
        moved = score.combined(score.hole_score(agreement, jaccard, everywhere, size), wind)
        results[f"{outline}_rank"] = score.places(moved, jaccard)
    return results


RANK = Stage(
    "classify.rank",
    1,
    Scope.DATE,
    rank,
    needs=("jaccard", "hole_agreement", "global_jaccard", "global_recall", "global_precision"),
    may_use=("tight_jaccard", "loose_jaccard", *WIND_BEFORE),
    makes=named("score", "hole_score", "wind_score", "rank", "tier", "tight_rank", "loose_rank"),
)
