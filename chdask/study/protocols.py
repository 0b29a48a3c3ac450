"""How well the classifiers do, under three ways of holding maps out."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from chdask import weights
from chdask.classification.classifier import Classifier, load_classifier
from chdask.classification.score import places
from chdask.errors import InputError
from chdask.study import forests
from chdask.study.labelled import Labelled
from chdask.study.pipeline import Judged
from chdask.study.scores import verdict_scores
from chdask.variables import PAPER_FEATURES

SEEDS = 20
Fit = Callable[[Judged], Classifier]
Folds = list[tuple[np.ndarray, np.ndarray]]


def rotation_numbers(day: np.ndarray) -> np.ndarray:
    """Each map's rotation, counted in spans of 28 days from the first date of each."""
    starts = [day.min()]
    for each in np.unique(day):
        if each - starts[-1] >= 28:
            starts.append(each)
    return np.searchsorted(starts, day, side="right") - 1


def _predict(maps: Judged, folds: Folds, fit: Fit) -> np.ndarray:
    """Each test map's probability from a classifier that saw only its fold's training maps."""
    p_good = np.full(len(maps.good), np.nan)
    for train, test in folds:
        if not train.any():
            raise InputError("The verdicts span too few days to hold any out. Label more dates.")
        p_good[test] = fit(maps.take(train)).probability(maps.take(test).scores)
    return p_good


def _nearest_date(maps: Judged, folds: Folds) -> np.ndarray:
    p_good = np.full(len(maps.good), np.nan)
    for train, test in folds:
        apart = np.abs(maps.day[test][:, None] - maps.day[train])
        nearest = apart == apart.min(axis=1, keepdims=True)
        p_good[test] = nearest @ maps.good[train].astype(float) / nearest.sum(axis=1)
    return p_good


def _predictions(maps: Judged, folds: Folds, fit: Fit) -> dict[str, np.ndarray]:
    """Each map's probability by `fit`, which is called "forest", and by each baseline."""
    return {
        "forest": _predict(maps, folds, fit),
        "paper_forest": _predict(maps, folds, forests.fit_paper),
        "always_good": np.ones(len(maps.good)),
        "nearest_date": _nearest_date(maps, folds),
    }


def _scores(
    maps: Judged, predictions: dict[str, np.ndarray], groups: np.ndarray, rows: np.ndarray
) -> dict[str, Any]:
    scores = {
        name: verdict_scores(maps.good[rows], p_good[rows], groups[rows])
        for name, p_good in predictions.items()
    }
    return scores.pop("forest") | {"maps": int(rows.sum()), "baselines": scores}


def _on(maps: Judged, dates: Collection[str]) -> np.ndarray:
    """Whether each map is of one of `dates`."""
    return np.isin(maps.day, np.array(list(dates), "M8[D]").astype(int))


def held_out_dates(
    maps: Judged,
    labelled: Labelled,
    fit: Fit = forests.fit_default,
    network_dates: Collection[str] = (),
) -> dict[str, Any]:
    """The headline: each block of dates from the dates more than two days away from it.

    Only the verdicts are held out. The masks are better on `network_dates`, whose outlines the
    segmenter learned from, so those dates and the others are also scored apart.
    """
    blocks = forests.block_numbers(maps.day)
    predictions = _predictions(maps, list(forests.held_out(maps.day, blocks)), fit)
    p_good, seen = predictions["forest"], _on(maps, network_dates)
    result = _scores(maps, predictions, blocks, np.ones_like(seen))
    if seen.any() and not seen.all():
        result["network_saw"] = _scores(maps, predictions, blocks, seen)
        result["network_did_not_see"] = _scores(maps, predictions, blocks, ~seen)
    result["predictions"] = [
        {"date": labelled.examples[index].date, "realisation": labelled.members[name].realisation}
        | {"member": name, "p_good": float(chance), "label": bool(good)}
        for (index, name), chance, good in zip(maps.keys, p_good, maps.good, strict=True)
    ]
    result["mixed_dates"] = []
    indices = np.array([index for index, _ in maps.keys])
    for index in np.unique(indices):
        rows = indices == index
        good, place = maps.good[rows], places(p_good[rows], maps.scores["jaccard"][rows])
        if good.any() and not good.all():
            result["mixed_dates"].append(
                {
                    "date": labelled.examples[index].date,
                    "order": "".join("G" if each else "b" for each in good[np.argsort(place)]),
                    "pairs_right": float((place[good][:, None] < place[~good]).mean()),
                }
            )
    return result


def held_out_rotation(maps: Judged) -> dict[str, Any] | None:
    """Each rotation from the others; None if there is only one."""
    rotations = rotation_numbers(maps.day)
    if not rotations.any():
        return None
    folds = list(forests.held_out(maps.day, rotations))
    predictions = _predictions(maps, folds, forests.fit_default)
    result = _scores(maps, predictions, forests.block_numbers(maps.day), np.ones_like(maps.good))
    right = (predictions["forest"] > 0.5) == maps.good
    return result | {"accuracy_by_rotation": [float(right[test].mean()) for _, test in folds]}


def paper_test_rows(maps: Judged, labelled: Labelled) -> np.ndarray:
    """The test maps of the paper's split."""
    return np.array([key in labelled.paper_test_maps for key in maps.keys])


def paper_split(maps: Judged, labelled: Labelled) -> dict[str, Any]:
    """The default classifier on the paper's split by map."""
    test = paper_test_rows(maps, labelled)
    return _scores(maps, _predictions(maps, [(~test, test)], forests.fit_default), maps.day, test)


def as_trained(maps: Judged, part: weights.Part) -> dict[str, Any]:
    """The classifier in a weights file, with nothing refitted.

    It is scored apart on the dates whose verdicts it learned from and on the others, or on all if
    its file does not list them.
    """
    p_good, blocks = load_classifier(part).probability(maps.scores), forests.block_numbers(maps.day)
    own = _on(maps, part.about().get("dates", ()))
    subsets = {"own_dates": own, "other_dates": ~own} if "dates" in part.about() else {"all": ~own}
    return {
        name: verdict_scores(maps.good[rows], p_good[rows], blocks[rows])
        | {"maps": int(rows.sum())}
        for name, rows in subsets.items()
        if rows.any()
    }


def table_v(maps: Judged, labelled: Labelled) -> dict[str, Any]:
    """Table V and Figs. 16 and 17: the paper's forest on the paper's split."""
    rows = paper_test_rows(maps, labelled)
    train, test = maps.take(~rows), maps.take(rows)
    said = [forests.fit_paper(train, seed).probability(test.scores) > 0.5 for seed in range(SEEDS)]
    sizes = [5, 10, 20, 40, 80]
    return {
        "confusion": np.bincount(2 * test.good + said[0], minlength=4).reshape(2, 2).tolist(),
        "accuracy": float((said[0] == test.good).mean()),
        "accuracy_over_seeds": float((np.array(said) == test.good).mean()),
        "importances": dict(
            zip(
                PAPER_FEATURES,
                forests.paper_forest(train).feature_importances_.tolist(),
                strict=True,
            )
        ),
        "out_of_bag": {
            "trees": sizes,
            "error_by_depth": {
                str(depth): [
                    1
                    - forests.paper_forest(
                        train, n_estimators=n, max_depth=depth, oob_score=True
                    ).oob_score_
                    for n in sizes
                ]
                for depth in (3, 7, 11, 15)
            },
        },
    }
