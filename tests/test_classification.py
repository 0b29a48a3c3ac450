from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import roc_auc_score

import chdask
from chdask import weights
from chdask.classification.classifier import load_classifier
from chdask.errors import ChdaskError
from chdask.study import forests, protocols, scores
from chdask.study.pipeline import Judged
from chdask.trees import Trees

shares = st.floats(0.01, 1)


def test_plain_trees_equal_scikit_learn():
    random = np.random.default_rng(0)
    table, new = random.random((2, 300, 4))
    truth = table[:, 0] + random.normal(0, 0.3, 300) > 0.5
    forest = RandomForestClassifier(15, random_state=0).fit(table, truth)
    stored = Trees.from_arrays(Trees.from_forest(forest).arrays())
    np.testing.assert_allclose(stored.predict(new), forest.predict_proba(new)[:, 1], atol=1e-12)
    boosting = GradientBoostingClassifier(n_estimators=15, init="zero").fit(table, truth)
    np.testing.assert_allclose(
        Trees.from_boosting(boosting).predict(new), boosting.decision_function(new)
    )


def test_trees_that_loop_are_refused():
    arrays = weights.find("classifier").arrays()
    arrays["children"][0] = 0
    with pytest.raises(ChdaskError, match="broken trees"):
        Trees.from_arrays(arrays)


def member(recall, precision, found_share=1.0, hole_agreement=0.5, missing_count=0):
    return {name: np.array([value], np.float32) for name, value in locals().items()}


@given(st.lists(st.tuples(shares, shares), min_size=5, max_size=5))
def test_finding_more_and_inventing_less_never_lowers_p_good(ranges):
    worse, better = np.sort(ranges).T
    classifier = load_classifier(weights.find("classifier"))
    low, high = member(*worse[:4], 9 * better[4]), member(*better[:4], 9 * worse[4])
    assert classifier.probability(low) <= classifier.probability(high)


@pytest.fixture(scope="module")
def date(reference):
    return chdask.open(reference).isel(time=[0], model=[0]).compute()


def p_good(date, **options):
    return chdask.classify(chdask.match(date, **options))["p_good"].item()


def test_the_verdict_rests_on_the_matchers_pairs(date, tmp_path):
    arrays = weights.find("gate").arrays()
    weights.save(tmp_path, "gate", arrays | {"value": np.full_like(arrays["value"], -1)})
    with mock.patch("chdask.matching.gate.SURE_OVERLAP", 2):  # nothing is matched at all
        assert p_good(date, weights=tmp_path) < 0.5 < p_good(date)


def test_a_classifier_of_release_0_1_0_gives_what_it_gave(tmp_path):
    stump = Trees(
        *map(np.array, ([0], [[1, 2], [0, 0], [0, 0]], [0, -2, -2], [0.5] * 3, [0, 0, 1.0]))
    )
    about = {"features": ["credited_recall"], "allowance": 2.0, "confidence": 0.7}
    classifier = load_classifier(weights.save(tmp_path, "classifier", stump.arrays(), **about))
    scores = {"recall": np.array([0.6, 0.6, 0.4]), "precision": np.array([0.3, 0.2, 0.9])}
    assert classifier.probability(scores) == pytest.approx([0.85, 0.15, 0.15])


def judged(informative):
    random = np.random.default_rng(1)
    day = np.arange(40).repeat(3)
    recall = (random.random(40)[day] * 0.6 + 0.2).astype(np.float32)
    good = recall > 0.5 if informative else (random.random(40) > 0.5)[day]
    scores = {name: np.resize(value, len(day)) for name, value in member(0, 0.9).items()}
    return Judged([(n, "m") for n in day], day, good, scores | {"recall": recall})


def test_confidence_follows_held_out_skill():
    assert forests.fit_default(judged(True)).confidence == 0.7
    assert forests.fit_default(judged(False)).confidence < 0.5


def test_the_search_takes_up_a_feature_that_decides():
    maps = judged(False)
    maps.scores["missing_count"] = np.where(maps.good, 1, 4).astype(np.float32)
    assert "missing_count" in forests.fit_default(maps).features


def test_held_out_blocks_keep_two_days_from_their_training_dates():
    day = np.arange(50)
    folds = list(forests.held_out(day, forests.block_numbers(day)))
    assert [test.sum() for _, test in folds] == [5] * 10
    assert day[~folds[2][0]].tolist() == list(range(8, 17))


def test_a_held_out_blocks_verdicts_cannot_reach_its_predictions():
    maps = judged(True)
    fold = list(forests.held_out(maps.day, forests.block_numbers(maps.day)))[4]
    flipped = Judged(maps.keys, maps.day, maps.good ^ ~fold[0], maps.scores)
    first, second = (
        protocols._predict(each, [fold], forests.fit_default) for each in (maps, flipped)
    )
    np.testing.assert_array_equal(first, second)


def test_auc_equals_scikit_learns():
    maps = judged(False)
    assert scores.auc(maps.good, maps.scores["recall"]) == pytest.approx(
        roc_auc_score(maps.good, maps.scores["recall"])
    )
