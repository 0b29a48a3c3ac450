"""Unobserved is unobserved: no hole, polarity or flux is made up from a gap."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import chdask
from chdask.errors import InputError
from chdask.readers import gaps
from chdask.sphere import grid
from tests.helpers import cap, edit_fits, results, write_fits
from tests.test_readers import CAR, TRUTH, WSA_PLANES

GAP = cap(-10, 40, 14)


@pytest.mark.parametrize(
    ("dtype", "fill", "cards"),
    [
        (np.float32, -9999, {}),
        (np.float64, 0, {}),
        (np.float32, -1, {}),
        (np.float32, 1e10, {}),
        (np.float32, -1e31, {}),
        (np.float32, 77.25, {"MISSING": 77.25}),
        (np.uint8, 0, {}),
        (np.int16, 0, {"BLANK": -32768}),
        (np.int16, -32768, {}),
        (np.uint16, 65535, {}),
    ],
)
def test_a_gap_in_euv_is_no_hole(tmp_path, suns, dtype, fill, cards):
    sun = suns[0]
    unseen = GAP | (sun.euv == 0)
    values = np.where(unseen, fill, sun.euv.astype(float)).astype(dtype)
    euv = chdask.read(write_fits(tmp_path / "e.fits", values, **CAR, **cards), "euv")["euv"]
    np.testing.assert_array_equal(euv, np.where(unseen, np.nan, sun.euv))


def test_two_sorts_of_gap_in_a_logarithmic_map(suns):
    values = np.log(suns[0].euv.clip(90) / 160.5) + TRUTH / 1e4
    spoilt = np.where(GAP, 0, np.where(cap(30, 200, 9), -20, values))
    np.testing.assert_array_equal(np.isnan(gaps.marked(spoilt, "euv")), GAP | cap(30, 200, 9))


@given(st.sampled_from(["euv", "magnetogram"]), st.sampled_from([-9999, 0, -1e30]), st.data())
def test_any_block_of_fill_is_found_and_nothing_else(suns, kind, fill, data):
    values = suns[0].br if kind == "magnetogram" else np.exp(suns[0].br / 40)
    top, left = data.draw(st.integers(0, 170)), data.draw(st.integers(0, 359))
    block = np.zeros(values.shape, bool)
    block[top : top + data.draw(st.integers(3, 60)), : data.draw(st.integers(3, 360))] = True
    block = np.roll(block, left, axis=1)
    found = gaps.marked(np.where(block, fill, values), kind)
    lost = np.isnan(found) & ~block
    assert np.isnan(found[block]).all()
    assert lost.sum() <= 30, "only extreme values beside the gap may go with it"
    np.testing.assert_array_equal(found[~np.isnan(found)], values[~np.isnan(found)])


def test_a_fill_that_resampling_has_smeared(suns):
    smeared = ndimage.zoom(np.where(GAP, -9999, suns[0].br), 1.5, order=1)
    assert np.nanmin(gaps.marked(smeared, "magnetogram")) >= suns[0].br.min()


def test_a_clipped_or_rounded_field_has_no_gap(suns):
    for field in (suns[0].br.clip(-20, 20), np.rint(suns[0].br / 4)):
        assert not np.isnan(gaps.marked(field, "magnetogram")).any()
    rounded = np.rint(suns[0].br / 4)
    rounded[-4:] = 0
    assert np.isnan(gaps.marked(rounded, "magnetogram")).any(axis=1).sum() == 4


@pytest.mark.parametrize("fill", [-9999, 255])
def test_a_gap_in_a_mask_is_no_hole(fill):
    mask = np.where(GAP, fill, cap(20, 200, 12))
    array = xr.DataArray(mask, {"lat": grid.latitudes(180), "lon": grid.longitudes(180)})
    found = chdask.read(array, "holes")["hole_mask"]
    np.testing.assert_array_equal(found, np.where(GAP, np.nan, mask))


def test_a_gap_in_a_model_is_not_closed_field(tmp_path):
    planes = np.stack([cap(20, 10, 15) | cap(-20, 200, 15), TRUTH]).astype(np.float32)
    planes[:, -10:] = -9999
    path = write_fits(tmp_path / "w.fits", planes, WSA_PLANES, CARRLONG=0.0)
    assert chdask.read(path)["model_open"].isnull().sum() == 3600
    planes[0, GAP] = -9999
    with pytest.raises(InputError, match="NaN within 60"):
        chdask.read(write_fits(path, planes, WSA_PLANES, CARRLONG=0.0))


def run_with_field(inputs, store, change):
    edit_fits(inputs / "magnetograms/br_20200301.fits", change)
    summary = chdask.run(inputs, store, end="2020-03-01")
    return results(store).isel(time=0) if summary.dates else summary


@pytest.mark.parametrize("fill", [-9999, np.nan, 0])
def test_unseen_poles_take_the_stated_fill(inputs, store, reference, fill):
    polar = np.abs(grid.latitudes(180))[:, None] > 70
    found = run_with_field(inputs, store, lambda br: np.where(polar, fill, br))
    whole = results(reference).isel(time=0)
    assert found["br"].isnull().sum() == 40 * 360
    assert 0.6 < found["open_flux"] / whole["open_flux"] < 1.1
    assert 0.3 < found["flux_coverage"] < 0.7
    assert whole["flux_coverage"] == 1
    np.testing.assert_allclose(found["global_jaccard"], whole["global_jaccard"], atol=0.03)


def test_a_hole_on_unknown_field_has_no_polarity_or_flux_and_is_not_compared(inputs, store):
    found = run_with_field(inputs, store, lambda br: np.where(cap(22, 70, 40), np.nan, br))
    holes = chdask.open_catalogue(store)
    (blind,) = holes[(holes.lon - 70).abs().lt(8) & (holes.lat - 22).abs().lt(8)].itertuples()
    assert (blind.polarity, np.isnan(blind.signed_flux)) == (0, True)
    assert found["hole_polarity"].sel(lat=22.5, lon=70.5).isnull()
    assert found["new_count"][0] == 0
    assert chdask.status(store)["flagged"][0]["flags"] == ["field_gaps"]


def test_a_magnetogram_that_is_mostly_unknown_judges_no_model(inputs, store, reference):
    def mostly_unknown(br):
        return np.where(np.arange(360) < 36, br, np.nan)

    assert "90% of the map" in run_with_field(inputs, store, mostly_unknown).rejected[0]["reason"]
    ds = results(reference).isel(time=0)[["hole_mask", "br", "model_open"]]
    ds["br"].values = mostly_unknown(ds["br"].values)
    assert chdask.classify(chdask.match(ds))[["p_good", "rank"]].isnull().all().to_array().all()


def test_a_users_dataset_gets_the_same_rule(reference):
    ds = results(reference).isel(time=0)[["euv", "br"]]
    filled = ds.assign(euv=ds["euv"].fillna(-9999))
    xr.testing.assert_equal(chdask.segment(filled)["hole_mask"], chdask.segment(ds)["hole_mask"])
