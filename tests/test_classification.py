import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import roc_auc_score

from chdask import weights
from chdask.classification.classifier import load_classifier, ranks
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


@given(st.lists(st.tuples(shares, shares), min_size=2, max_size=12))
def test_finding_more_and_inventing_less_never_ranks_lower(members):
    recall, precision = np.round(members, 3).astype(np.float32).T
    p_good = load_classifier(weights.find("classifier")).probability(
        {"recall": recall, "precision": precision}
    )
    place = ranks(p_good, 1 / (1 / recall + 1 / precision - 1))
    better = (recall[:, None] > recall) & (precision[:, None] > precision)
    assert (place[:, None] < place)[better].all()


def test_opening_the_whole_sun_is_not_good():
    everything = {"recall": np.array([1.0]), "precision": np.array([0.06])}
    assert load_classifier(weights.find("classifier")).probability(everything) < 0.5


def test_ties_go_by_jaccard_and_then_by_name():
    assert ranks(np.array([0.5, 0.5, 0.5, 0.9]), np.array([0.2, 0.3, 0.2, 0.1])).tolist() == [
        3,
        2,
        4,
        1,
    ]


def judged(informative):
    random = np.random.default_rng(1)
    day = np.arange(40).repeat(3)
    recall = (random.random(40)[day] * 0.6 + 0.2).astype(np.float32)
    good = recall > 0.5 if informative else (random.random(40) > 0.5)[day]
    return Judged([(n, "m") for n in day], day, good, {"recall": recall, "precision": recall * 0.8})


def test_confidence_follows_held_out_skill():
    assert forests.fit_default(judged(True)).confidence == 0.7
    assert forests.fit_default(judged(False)).confidence < 0.5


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
