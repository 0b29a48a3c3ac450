"""The experts' verdict on each member, and the members' order."""

from dataclasses import replace

import numpy as np

from chdask.engine.stage import Given, Results, Scope, Stage
from chdask.errors import InputError
from chdask.variables import AGREEMENT, PAPER_FEATURES, named

_SCORES = ("recall", "precision", "jaccard")


def classify(given: Given) -> Results:
    from chdask.classification.classifier import inputs_of, load_classifier, ranks

    (part,) = given.weights.values()
    classifier = load_classifier(part)
    scores = {name: each for name in given.stage.reads if (each := given.get(name)) is not None}
    if lacking := set(inputs_of(classifier.features)) - set(scores):
        raise InputError(f"classify needs '{min(lacking)}'. See chdask.match.")
    p_good = classifier.probability(scores)
    results = {"p_good": p_good, "good": p_good > 0.5, "rank": ranks(p_good, scores["jaccard"])}
    for outline in ("tight", "loose"):
        results[f"{outline}_rank"] = np.full(len(p_good), np.nan)
        if f"{outline}_jaccard" in scores:
            moved = scores | {name: scores[f"{outline}_{name}"] for name in _SCORES}
            results[f"{outline}_rank"] = ranks(classifier.probability(moved), moved["jaccard"])
    compared = np.isfinite(scores["jaccard"])
    return {name: np.where(compared, values, np.nan) for name, values in results.items()}


DEFAULT = Stage(
    "classify",
    1,
    Scope.DATE,
    classify,
    when=lambda settings: settings.method != "paper",
    needs=("jaccard",),
    may_use=(*PAPER_FEATURES, *AGREEMENT),
    weights=("classifier",),
    quotes=("skill", "families"),
    makes=named("p_good", "good", "rank", "tight_rank", "loose_rank"),
)
PAPER = replace(
    DEFAULT,
    name="classify.paper",
    when=lambda settings: settings.method == "paper",
    weights=("paper_classifier",),
)
