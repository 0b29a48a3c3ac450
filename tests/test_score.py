"""The score that members are ranked by, and the comparison of set-ups."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

import chdask
from chdask.classification import score
from chdask.report.comparison import interval
from chdask.sphere import grid
from tests.helpers import results

CELLS = grid.unit_vectors(grid.latitudes(180)[:, None], grid.longitudes(180))


def within_five_degrees(mask):
    chord = 2 * np.sin(np.radians(2.5))
    return np.isfinite(KDTree(CELLS[mask]).query(CELLS, distance_upper_bound=chord)[0])


def dilated(opened):
    grown = within_five_degrees(opened == 1) * 1.0 - within_five_degrees(opened == -1)
    return np.where(opened != 0, opened, grown)


def eroded(opened):
    return within_five_degrees(opened != -1) * 1.0 - within_five_degrees(opened != 1)


def scores_of(date, change):
    opened = date["model_open"].copy(data=[change(each) for each in date["model_open"].values])
    return chdask.classify(chdask.match(date.assign(model_open=opened)))


def test_the_planted_order(reference):
    assert (results(reference)["rank"] == np.arange(1, 13)).all()


@pytest.mark.parametrize("change", [dilated, eroded])
def test_opening_more_or_less_never_overtakes_a_demo_member(reference, change):
    date = results(reference).isel(time=0)
    changed = scores_of(date[["hole_mask", "br", "model_open"]], change)
    assert (changed["score"] < date["score"]).all(), (changed["score"] - date["score"]).values


@pytest.mark.parametrize("change", [dilated, eroded])
@pytest.mark.parametrize("day", ["20100713", "20110204"])
def test_opening_more_or_less_never_overtakes_a_wsa_member(data, day, change):
    folders = ("synoptic", "photomap", "WSA")
    paths = [path for name in folders for path in sorted(data.glob(f"study/Data/{name}/*{day}*"))]
    date = chdask.segment(chdask.combine(*map(chdask.read, paths[:5])))
    assert (scores_of(date, change)["score"] < scores_of(date, np.copy)["score"]).all()


def test_the_matcher_counts(reference):
    date = results(reference).isel(time=0)
    unmatched = chdask.classify(date.assign(hole_agreement=date["hole_agreement"] * 0))
    assert (unmatched["score"][:8] < date["score"][:8] - 0.05).all()


@given(st.lists(st.floats(0, 1) | st.just(np.nan), min_size=1, max_size=9), st.booleans())
def test_tiers_follow_the_ranks_and_span_at_most_a_tie(values, with_wind):
    values = np.array(values)
    tiers, places = score.tiers(values, with_wind), score.places(values)
    assert (np.isnan(tiers) == np.isnan(values)).all()
    assert (np.diff(tiers[np.argsort(places)][: np.isfinite(values).sum()]) >= 0).all()
    for tier in set(tiers[np.isfinite(tiers)]):
        assert np.ptp(values[tiers == tier]) <= score.TIE_WITHOUT_WIND + 1e-9


def test_the_side_that_is_coming_round_counts_most():
    whole, recurring = [80.0, 85.0], [100.0, 60.0]
    both = score.wind_score(np.array([whole, recurring]), np.full((2, 2), 0.8))
    alone = score.wind_score(np.array([whole, [np.nan] * 2]), np.full((2, 2), np.nan))
    assert both[1] > both[0]
    assert alone == pytest.approx([1 / 1.64, 1 / 1.7225])


def test_a_member_without_wind_neither_gains_nor_loses():
    total = score.combined(np.full(3, 0.5), np.array([0.8, np.nan, 0.4]))
    assert total[1] == pytest.approx(total[[0, 2]].mean())


def test_intervals_cover_a_true_difference_despite_correlated_dates():
    random, days = np.random.default_rng(0), pd.date_range("2020-01-01", periods=180)
    covered = 0
    for _ in range(100):
        noise = np.convolve(random.standard_normal(186), np.ones(7), "valid")
        low, high = interval(pd.Series(1 + noise, days))
        covered += low < 1 < high
    assert 88 <= covered < 100
    assert interval(pd.Series(1.0, days[:10])) is None


def test_set_ups_are_compared_on_the_dates_that_they_share():
    easy = np.where(np.arange(120) < 60, 0.8, 0.2) + np.random.default_rng(0).normal(0, 0.01, 120)
    scores = np.stack([easy, np.where(easy > 0.5, easy - 0.05, np.nan)], axis=1)
    ds = xr.Dataset(
        {"hole_score": (("time", "model"), scores)},
        {"time": pd.date_range("2020-01-01", periods=120), "model": ["always", "easy dates"]},
    )
    first, second = chdask.compare(ds)["holes"]
    assert (first["name"], second["dates"], second["verdict"]) == ("always", 60, "worse")
    assert second["difference"] == pytest.approx(-0.05, abs=1e-3)
