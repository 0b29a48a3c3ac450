import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from chdask import times
from chdask.sphere import filters, grid, regions, regrid
from chdask.sphere.regrid import Geometry
from tests import oracles
from tests.helpers import cap, polarity_map

seeds = st.integers(0, 2**32 - 1)


def blobs(seed, rows=18):
    noise = np.random.default_rng(seed).standard_normal((rows, 2 * rows))
    return (noise > 0.9).astype(np.int8) - (noise < -0.9)


def test_the_earths_position_is_sunpys():
    from astropy.time import Time
    from sunpy.coordinates import sun

    moments = np.datetime64("1975-01-01", "s") + np.arange(600) * np.timedelta64(2_601_017, "s")
    rotation, lat, lon = times.earth_view(moments)
    np.testing.assert_allclose(
        rotation + 1 - lon / 360, sun.carrington_rotation_number(Time(moments)), atol=3e-6, rtol=0
    )
    np.testing.assert_allclose(lat, sun.B0(Time(moments)).deg, atol=1e-4)
    np.testing.assert_allclose(
        times.earth_distance(moments), sun.earth_distance(Time(moments)).to_value("m")
    )


def test_areas_are_true():
    assert grid.area(np.ones((180, 360))) == pytest.approx(4 * np.pi)
    assert grid.area(cap(90, 0, 30)) == pytest.approx(2 * np.pi * (1 - np.cos(np.radians(30))))


def test_the_facing_hemisphere_is_a_cap_of_90_degrees():
    assert (grid.hemisphere(180, 7.1, 350.2) == cap(7.1, 350.2, 90)).all()


@given(seeds)
def test_labelling_agrees_with_the_oracle(seed):
    signed = blobs(seed)
    labels = regions.find(signed).labels()
    found = {tuple(np.flatnonzero(labels == n)) for n in range(1, labels.max() + 1)}
    assert found == {tuple(np.flatnonzero(h)) for s in (1, -1) for h in oracles.label(signed == s)}


def test_a_hole_across_the_seam_is_one_hole():
    found = regions.find(cap(10, 0, 12))
    assert len(found) == 1
    lat, lon = grid.position(found.direction[0])
    assert lat == pytest.approx(10, abs=0.1)
    assert min(lon, 360 - lon) < 1e-6


@given(seeds, seeds)
def test_set_distances_are_the_shortest_great_circles(first, second):
    masks = blobs(first) == 1, blobs(second) == 1
    found = [regions.find(mask) for mask in masks]
    distance, overlap = (
        each[np.ix_(found[0].order, found[1].order)] for each in regions.relate(*found)
    )
    a, b = map(oracles.Holes, masks)
    np.testing.assert_allclose(distance, a.distances(b), atol=2e-4)
    np.testing.assert_allclose(overlap, a.overlaps(b))


def test_opposite_polarities_are_infinitely_far_apart():
    distance, overlap = regions.relate(*(regions.find(polarity_map((0, 9, 5, s))) for s in (1, -1)))
    assert (distance.item(), overlap.item()) == (np.inf, 0)


@given(seeds, st.integers(20, 400), st.integers(40, 500), st.floats(-720, 720), st.booleans())
def test_regridding_conserves_flux(seed, rows, columns, left, sine):
    field = np.random.default_rng(seed).standard_normal((rows, columns)) + 1
    source = Geometry.regular(field.shape, left, sine)
    flux = np.diff(np.sin(np.radians(source.lat_edges))) @ field.sum(axis=1) * 2 * np.pi / columns
    assert grid.area(regrid.to_standard(field, source, 180).astype(float)) == pytest.approx(
        flux, rel=1e-5
    )


def test_a_whole_degree_offset_is_an_exact_roll_that_carries_gaps():
    field = np.random.default_rng(0).random((180, 360), np.float32)
    field[40:60, 350:] = np.nan
    moved = regrid.to_standard(field, Geometry.regular(field.shape, 174), 180)
    np.testing.assert_array_equal(moved, np.roll(field, 174, axis=1))


@pytest.mark.parametrize("rows", [72, 360, 500])
def test_classes_keep_their_area(rows):
    classes = cap(20, 355, 25, rows).astype(np.float32) - cap(-30, 100, 15, rows)
    moved = regrid.classes_to_standard(classes, Geometry.regular(classes.shape), 180)
    for sign in (1, -1):
        assert grid.area(moved == sign) == pytest.approx(grid.area(classes == sign), rel=0.01)


@given(seeds, st.integers(1, 3))
def test_filters_wrap_like_scipy(seed, size):
    values, modes = np.random.default_rng(seed).random((18, 36), np.float32), ("nearest", "wrap")
    expected = ndimage.gaussian_filter(values, size, mode=modes, radius=3 * size)
    np.testing.assert_allclose(filters.gaussian(values, size), expected, atol=1e-5)
    arms = [ndimage.maximum_filter1d(values > 0.95, 2 * size + 1, n, mode=modes[n]) for n in (0, 1)]
    assert (filters.spread(values > 0.95, size) == arms[0] | arms[1]).all()


@given(seeds, st.integers(0, 35))
def test_morphology_and_resizing_commute_with_a_roll(seed, shift):
    mask, square = blobs(seed) != 0, np.ones((2, 2), bool)
    for change in (filters.closing, filters.opening):
        assert (
            change(np.roll(mask, shift, 1), square) == np.roll(change(mask, square), shift, 1)
        ).all()
    values = mask.astype(np.float32)
    np.testing.assert_allclose(
        regrid.resize(np.roll(values, shift, 1), 36),
        np.roll(regrid.resize(values, 36), 2 * shift, 1),
    )
