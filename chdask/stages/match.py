"""Each member's open field against the observed holes: the pairs, and the scores."""

from typing import Any

import numpy as np

from chdask.engine.stage import Given, Results, Scope, Stage
from chdask.variables import ABSENT, AGREEMENT, PAIR_SCORES, PAPER_FEATURES, VARIABLES, named


def _seen(given: Given, br: np.ndarray) -> np.ndarray:
    """The cells on which a model can be judged."""
    from chdask.matching import prepare

    well = prepare.seen_well(
        given["hole_mask"] != ABSENT, given.get("euv_age"), given.get("euv_mu")
    )
    return prepare.with_polarity(well, br)


def polarity(given: Given) -> Results:
    from chdask.matching import prepare
    from chdask.sphere import poles

    mask, br = given["hole_mask"], poles.filled(given["br"])
    (holes,) = prepare.signed_holes([mask == 1], br)
    band = prepare.compared_cells(_seen(given, br))
    return {"hole_polarity": np.where(band, prepare.close_gaps(holes), np.int8(ABSENT))}


def match(given: Given) -> Results:
    from chdask.classification import features
    from chdask.matching import match_ensemble, prepare
    from chdask.matching.gate import load_gate
    from chdask.segmentation.refine import outlines
    from chdask.sphere import grid, poles

    mask, br = given["hole_mask"], poles.filled(given["br"])
    seen = _seen(given, br)
    band = prepare.compared_cells(seen)
    lat, lon = given.get("central_latitude"), given.get("central_longitude")
    facing = False if lat is None or lon is None else grid.hemisphere(len(mask), lat, lon)
    probability = given.get("hole_probability")
    if probability is None:
        probability = VARIABLES["hole_mask"].decode(mask)
    signed = prepare.signed_holes([mask == 1, *outlines(probability)], br)
    holes, tight, loose = map(prepare.close_gaps, signed)
    views = {
        "": (holes, band),
        "earth_": (holes, seen & facing),
        "global_": (holes, seen),
        "tight_": (tight, band),
        "loose_": (loose, band),
    }
    models = [prepare.close_gaps(prepare.signed_model(each, br)) for each in given["model_open"]]
    inside = band.view(np.int8)
    gate = load_gate(given.weights["paper_gate" if given.setting("method") == "paper" else "gate"])
    matches = match_ensemble(holes * inside, (model * inside for model in models), gate)
    results: dict[str, list[Any]] = {name: [] for name in given.stage.made}
    for model, opened, found in zip(models, given["model_open"], matches, strict=True):
        scores: dict[str, Any] = features.paper_features(found) | features.pair_scores(found)
        scores |= {"observed_pair": found.observed_pair, "model_pair": found.model_pair}
        solved = opened != ABSENT
        for prefix, (observed, cells) in views.items():
            for name, score in features.agreement(observed, model, cells & solved).items():
                scores[prefix + name] = score
        for name, score in scores.items():
            results[name].append(score)
    return results


POLARITY = Stage(
    "match.polarity",
    1,
    Scope.DATE,
    polarity,
    needs=("hole_mask", "br"),
    may_use=("euv_age", "euv_mu"),
    makes=named("hole_polarity"),
)
MEMBERS = Stage(
    "match.members",
    1,
    Scope.MEMBER,
    match,
    needs=("hole_mask", "br", "model_open"),
    may_use=("hole_probability", "euv_age", "euv_mu", "central_latitude", "central_longitude"),
    settings=("method",),
    weights=("gate", "paper_gate"),
    makes=named("observed_pair", "model_pair", *PAPER_FEATURES, *PAIR_SCORES, *AGREEMENT),
    milliseconds=1.2,
)
