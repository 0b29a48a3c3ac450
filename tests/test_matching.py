import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from chdask import weights
from chdask.classification.features import agreement, paper_features
from chdask.errors import InputError
from chdask.matching import match_ensemble, match_maps, prepare
from chdask.matching.assign import assign
from chdask.matching.cluster import cluster
from chdask.matching.gate import LearnedGate, load_gate
from chdask.sphere import grid
from chdask.study import experts
from tests import oracles
from tests.helpers import cap, polarity_map

BAND = prepare.compared_cells(np.ones((180, 360), bool))
gates = pytest.mark.parametrize("name", ["gate", "paper_gate"])
seeds = st.integers(0, 2**32 - 1)


def gate(name="gate"):
    return load_gate(weights.find(name))


def random_pair(seed):
    random = np.random.default_rng(seed)
    holes = random.uniform([-62, 0, 2, -1], [62, 360, 11, 1], (14, 4))
    holes[:, 3] = np.sign(holes[:, 3])
    moved = holes[4:] + random.normal(0, [5, 6, 0.5, 0], (10, 4))
    return polarity_map(*holes[:11]) * BAND, polarity_map(*moved) * BAND


def assert_same_pairs(first, second):
    """Equal but for the numbering."""
    first, second = np.ravel(first), np.ravel(second)
    assert (np.sign(first) == np.sign(second)).all()
    assert len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


@given(seeds, st.lists(st.integers(1, 40), min_size=1, max_size=4), st.booleans())
def test_the_programme_reaches_scipys_optimum(seed, sizes, ties):
    random = np.random.default_rng(seed)
    problems = [random.random((n, 1)) * random.random(n) * 9 + random.random((n, n)) for n in sizes]
    problems = [costs.round(0 if ties else 9) for costs in problems]
    for costs, columns in zip(problems, assign(problems), strict=True):
        assert sorted(columns) == list(range(len(costs)))
        best = costs[linear_sum_assignment(costs)].sum()
        assert costs[np.arange(len(costs)), columns].sum() == pytest.approx(best, abs=1e-6)


@given(seeds)
def test_the_matcher_agrees_with_the_oracle(seed):
    maps = random_pair(seed)
    found = match_maps(*maps)
    assert_same_pairs([found.observed_pair, found.model_pair], oracles.match(*maps, gate().trees))


def test_the_matcher_agrees_with_the_oracle_on_the_experts_maps(study):
    for expert in experts.read_matches(study, study.train[::17]):
        found = match_maps(*expert.polarity)
        assert_same_pairs(
            [found.observed_pair, found.model_pair], oracles.match(*expert.polarity, gate().trees)
        )


@gates
@given(seeds, st.integers(1, 359))
def test_rolling_both_maps_changes_nothing(name, seed, shift):
    maps = random_pair(seed)
    found, rolled = match_maps(*maps, gate(name)), match_maps(*np.roll(maps, shift, -1), gate(name))
    assert (np.roll(found.observed_pair, shift, 1) == rolled.observed_pair).all()
    assert (np.roll(found.model_pair, shift, 1) == rolled.model_pair).all()
    assert set(np.unique(found.observed_pair)) - {-1} == set(np.unique(found.model_pair)) - {-1}


@gates
@given(seeds)
def test_identical_maps_match_hole_for_hole(name, seed):
    holes = random_pair(seed)[0]
    found = match_maps(holes, holes, gate(name))
    assert (found.observed_matched == (holes != 0)).all()
    assert (found.observed_pair == found.model_pair).all()


@gates
def test_empty_maps(name):
    holes, empty = polarity_map((0, 50, 8, 1)), polarity_map()
    assert not match_maps(empty, empty, gate(name)).observed_pair.any()
    assert (match_maps(holes, empty, gate(name)).observed_pair == -holes).all()
    assert (match_maps(empty, holes, gate(name)).model_pair == -holes).all()


def test_an_ensemble_matches_as_its_members_do():
    observed, models = random_pair(0)[0], [random_pair(seed)[1] for seed in range(6)]
    for together, model in zip(match_ensemble(observed, models, gate()), models, strict=True):
        assert (together.model_pair == match_maps(observed, model).model_pair).all()


class FixedOdds(LearnedGate):
    def log_odds(self, pair):
        return np.repeat(self.trees, pair.distance.shape)


@pytest.mark.parametrize(
    ("odds", "apart", "matched"),
    [((3, -1), 4, True), ((1, -3), 4, False), ((1, 1), 10, True), ((1, 1), 30, False)],
)
def test_the_programme_weighs_both_holes_odds_and_their_distance(odds, apart, matched):
    maps = polarity_map((0, 100, 5, 1)), polarity_map((0, 110 + apart, 5, 1))
    found = match_maps(*maps, FixedOdds(np.array(odds, float)))
    assert found.observed_matched.any() == found.model_matched.any() == matched


def test_the_clustering_rules():
    def clusters(*holes):
        return len(set(cluster(polarity_map(*holes) * BAND).cluster))

    assert clusters((0, 350, 8, 1), (0, 8, 8, 1)) == 1  # near, across the seam
    assert clusters((0, 350, 8, 1), (0, 8, 8, -1)) == 2
    assert clusters((0, 100, 8, 1), (0, 120.5, 8, 1)) == 2  # two large
    assert clusters((0, 100, 8, 1), (0, 114.5, 2, 1)) == 1  # large and small
    assert clusters((60, 0, 8, 1), (60, 180, 8, 1), (-60, 0, 8, 1)) == 2  # polar


def test_features_of_a_known_case():
    observed = polarity_map((0, 0, 12, 1), (20, 120, 8, -1))
    model = polarity_map((0, 0, 15, 1), (-20, 240, 6, -1), (20, 120, 8, 1))
    area = {
        radius: grid.area(cap(lat, 0, radius))
        for lat, radius in ((0, 12), (0, 15), (20, 8), (-20, 6))
    }
    assert paper_features(match_maps(observed, model)) == pytest.approx(
        {"missing_count": 1, "missing_area": area[8], "new_count": 2, "new_area": area[6] + area[8]}
        | {"overlap_area": area[12], "area_overestimate": area[15] - area[12]}
    )
    seen, opened = area[12] + area[8], area[15] + area[6] + area[8]
    assert agreement(observed, model, BAND) == pytest.approx(
        {
            "recall": area[12] / seen,
            "precision": area[12] / opened,
            "jaccard": area[12] / (seen + opened - area[12]),
        }
    )


def test_many_small_holes():
    holes = np.zeros((180, 360), np.int8)
    holes[34:146:14, ::14], holes[41:146:14, 7::14] = 1, -1
    found = match_maps(holes, holes)
    assert (found.observed_pair == found.model_pair).all()
    assert found.observed_pair.max() > 300


@pytest.mark.parametrize(
    "bad", [np.zeros((72, 144)), np.full((180, 360), np.nan), np.full((180, 360), 2)]
)
def test_unprepared_maps_are_refused(bad):
    with pytest.raises(InputError, match=r"shapes|only -1, 0 and \+1"):
        match_maps(polarity_map(), bad)
