"""Projecting one image, and merging views."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chdask import demo
from chdask.demo_disks import LEVELS_PER_DECADE, disk_image
from chdask.imaging.merge import merge
from chdask.imaging.project import View, project
from chdask.imaging.resample import MIN_MU, cell_means
from chdask.readers import disks
from chdask.sphere import filters, grid, regrid
from tests.helpers import cap

QUIET = 160 + 60 * filters.gaussian(np.random.default_rng(0).standard_normal((180, 360)), 2)


def image_of(euv, size=256):
    pixels, header = disk_image(euv, demo.START, size, longitude=180, latitude=0)
    return disks.read(header, pixels)


@pytest.fixture(scope="module")
def quiet():
    return image_of(QUIET)


def flat_view(value, lon, lat=0.0, rows=90):
    cells = grid.unit_vectors(grid.latitudes(rows)[:, None], grid.longitudes(rows))
    mu = (cells @ grid.unit_vectors(np.array(lat), np.array(lon))).astype(np.float32)
    mu[mu < MIN_MU] = 0
    return View(np.where(mu > 0, np.float32(value), np.float32("nan")), mu)


def rotation(step_hours):
    """Views from the Earth for 28 days; each has its age in days for an intensity."""
    ages = np.arange(0, 28 * 24, step_hours)
    return [flat_view(age / 24, 180 + 13.2 * age / 24, 5) for age in ages], list(ages)


def test_a_cell_is_the_mean_of_its_pixels():
    disk = image_of(QUIET, 1024)
    speckle = np.random.default_rng(1).normal(100, 10, disk.data.shape).astype(np.float32)
    means, mu = cell_means(replace(disk, data=speckle), 180)
    # Near the centre a cell holds about 45 pixels, and one sample would scatter by 7 or more.
    assert means[mu > 0.9].std() < 1.15 * 10 / np.sqrt(45)
    assert means[mu > 0.9].mean() == pytest.approx(100, abs=0.2)


def test_binning_a_large_image_moves_nothing(quiet):
    # Each pixel holds its own position in the small image, and a block is missing.
    small = np.add.outer(np.arange(256), 2 * np.arange(256)).astype(np.float32)
    steps = (np.arange(2560, dtype=np.float32) + 0.5) / 10 - 0.5
    large = np.add.outer(steps, 2 * steps)
    large[::7, ::7] = large[1000:1200, 1000:1200] = np.nan
    camera = np.array([[10, 0, 4.5], [0, 10, 4.5], [0, 0, 1]]) @ quiet.camera
    expected, _ = cell_means(replace(quiet, data=small), 180)
    found, _ = cell_means(replace(quiet, data=large, camera=camera), 180)
    assert np.nanquantile(np.abs(found - expected), 0.99) < 0.02
    assert 110 < np.isnan(found).sum() - np.isnan(expected).sum() < 160


def test_mu_allows_for_the_observer_s_distance(quiet):
    # From two radii mu falls to 0.1 at 54.4 degrees from the point below the observer.
    camera = np.array([[100, 0, 128], [0, 100, 128], [0, 0, 1.0]])
    near = replace(quiet, distance=2 * quiet.radius, camera=camera)
    mu = cell_means(near, 180)[1][90]
    assert mu[180 + 29] == pytest.approx(np.cos(np.radians(29.5 + 23.56)), abs=0.002)
    assert mu[180 + 53] > 0 == mu[180 + 55]


def test_the_quiet_sun_is_flat_to_the_limb(quiet):
    view = project(quiet, 180)
    assert view.intensity.dtype == view.mu.dtype == np.float32
    np.testing.assert_array_equal(np.isnan(view.intensity), view.mu == 0)
    for low in (0.15, 0.3, 0.5, 0.8):
        assert abs(view.intensity[(view.mu > low) & (view.mu < low + 0.2)].mean()) < 0.04


def test_an_image_without_limb_brightening_is_not_darkened(quiet):
    texture = filters.gaussian(np.random.default_rng(2).standard_normal(quiet.data.shape), 2)
    view = project(replace(quiet, data=10**texture), 180)
    assert abs(view.intensity[(view.mu > 0) & (view.mu < 0.3)].mean()) < 0.1


@pytest.mark.parametrize(("radius", "change"), [(30, -45), (20, 60), (4, 200)])
def test_holes_active_regions_and_flares_leave_the_scale_alone(quiet, radius, change):
    before = project(quiet, 180)
    after = project(image_of(QUIET + change * cap(10, 170, radius)), 180)
    elsewhere = (before.mu > 0.3) & ~cap(10, 170, radius + 4)
    assert np.abs(after.intensity - before.intensity)[elsewhere].mean() < 0.03
    inside = (after.intensity - before.intensity)[cap(10, 170, radius - 2)]
    assert inside.mean() == pytest.approx(change / LEVELS_PER_DECADE, rel=0.1)


@given(gain=st.floats(-6, 6), power=st.sampled_from([0.3, 0.5, 1, 1.6]))
def test_an_instrument_s_response_cancels(quiet, gain, power):
    found = project(replace(quiet, data=quiet.data**power * np.float32(10**gain)), 180)
    assert np.nanstd(found.intensity - project(quiet, 180).intensity) < 0.02


def test_both_grids_agree(quiet):
    coarse, fine = project(quiet, 180), project(quiet, 360)
    assert fine.mu.shape == (360, 720)
    errors = regrid.resize(fine.intensity, 180) - coarse.intensity
    assert np.abs(errors[coarse.mu > 0.3]).mean() < 0.005


def test_one_view_is_kept_as_it_is(quiet):
    view = project(quiet, 180)
    merged = merge([view], [5.0])
    np.testing.assert_allclose(merged.euv, view.intensity, atol=1e-6)
    np.testing.assert_allclose(merged.mu, view.mu, atol=1e-6)
    np.testing.assert_allclose(merged.age, np.where(view.mu > 0, 5, np.nan), rtol=1e-6)
    assert {plane.dtype for plane in merged} == {np.dtype(np.float32)}


def test_simultaneous_views_meet_without_a_seam():
    merged = merge([flat_view(0, 135), flat_view(1, 225)], [0, 0.3])
    equator = merged.euv[45, 60:120]
    assert equator[0] < 0.01 < 0.99 < equator[-1]
    assert (equator[29] + equator[30]) / 2 == pytest.approx(0.5, abs=0.01)
    assert np.abs(np.diff(equator)).max() < 0.08
    assert np.nanmax(merged.age) == 0


def test_the_past_fills_only_what_is_not_well_seen_now():
    views, ages = rotation(24)
    merged, now = merge(views, ages), views[0].mu
    assert not merged.age[now > 0.41].any()
    assert not merged.euv[now > 0.41].any()
    np.testing.assert_allclose(merged.age, 24 * merged.euv, rtol=1e-4)
    assert merged.mu[30:60].min() > 0.33
    west_limb = (45, (180 + 80) // 2)
    assert now[west_limb] < 0.2
    assert 24 < merged.age[west_limb] < 72
    assert merged.mu[west_limb] > 0.45
    # Behind the Sun the last good view prevails, not the one from straight above, at 13.6 days.
    assert 9 < merged.age[45, 0] / 24 < 11
    assert np.nanmax(np.abs(np.diff(merged.age[10:80, 0]))) < 12


def test_the_cadence_hardly_matters():
    daily, often = merge(*rotation(24)), merge(*rotation(3))
    assert np.nanmean(np.abs(daily.age - often.age)) < 12


def test_a_lost_block_is_filled_from_the_day_before():
    today = flat_view(0, 180)
    today.intensity[40:50, 85:95] = np.nan
    merged = merge([today, flat_view(1, 193)], [0, 24])
    np.testing.assert_allclose(merged.age[40:50, 85:95], 24, rtol=1e-6)


@given(
    st.lists(
        st.tuples(st.floats(-1, 1), st.floats(0, 360), st.sampled_from([0, 0, 0.5, 24, 24, 600])),
        min_size=1,
        max_size=7,
    ),
    st.randoms(),
)
def test_merging_ignores_order_and_invents_nothing(places, random):
    def merged(places):
        return merge([flat_view(v, lon, rows=18) for v, lon, _ in places], [p[2] for p in places])

    first = merged(places)
    np.testing.assert_array_equal(first, merged(random.sample(places, len(places))))
    each = np.array([flat_view(value, lon, rows=18).intensity for value, lon, _ in places])
    seen = np.isfinite(each).any(axis=0)
    np.testing.assert_array_equal(np.isfinite(first.euv), seen)
    assert (first.euv[seen] >= np.nanmin(each[:, seen], axis=0) - 1e-5).all()
    assert (first.euv[seen] <= np.nanmax(each[:, seen], axis=0) + 1e-5).all()


@pytest.mark.parametrize(
    ("rows", "ages"), [([], []), ([18], [-1]), ([18], [np.nan]), ([18], [0, 1]), ([18, 36], [0, 9])]
)
def test_merge_refuses_wrong_arguments(rows, ages):
    with pytest.raises(ValueError, match="merge needs"):
        merge([flat_view(0, 0, rows=count) for count in rows], ages)
