"""The experts' verdict on each member."""

from dataclasses import replace

import numpy as np

from chdask.engine.stage import Given, Results, Scope, Stage
from chdask.errors import InputError
from chdask.variables import AGREEMENT, PAIR_SCORES, PAPER_FEATURES, named


def classify(given: Given) -> Results:
    from chdask.classification.classifier import inputs_of, load_classifier

    (part,) = given.weights.values()
    classifier = load_classifier(part)
    scores = {name: each for name in given.stage.reads if (each := given.get(name)) is not None}
    if lacking := set(inputs_of(classifier.features)) - set(scores):
        raise InputError(f"classify needs '{min(lacking)}'. See chdask.match.")
    p_good = classifier.probability(scores)
    compared = np.isfinite(scores["jaccard"])
    return {
        "p_good": np.where(compared, p_good, np.nan),
        "good": np.where(compared, p_good > 0.5, np.nan),
    }


DEFAULT = Stage(
    "classify",
    1,
    Scope.DATE,
    classify,
    when=lambda settings: settings.method != "paper",
    needs=("jaccard",),
    may_use=(*PAPER_FEATURES, *PAIR_SCORES, *AGREEMENT),
    weights=("classifier",),
    quotes=("skill", "families"),
    makes=named("p_good", "good"),
)
PAPER = replace(
    DEFAULT,
    name="classify.paper",
    when=lambda settings: settings.method == "paper",
    weights=("paper_classifier",),
)
