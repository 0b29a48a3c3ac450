"""From disk images to a ranking: dates, ages, and what a new image redoes."""

import shutil
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
import xarray as xr

import chdask
from chdask import demo
from chdask.variables import flag_names
from tests.helpers import DAYS, assert_same, cli, computed, iou, results


@pytest.fixture
def fields(files):
    return [files / "magnetograms", files / "models"]


@pytest.fixture
def images(suns, tmp_path):
    for sun in suns:
        demo.write_disks(sun, tmp_path / "images")
    return tmp_path / "images"


def test_three_views_find_the_planted_holes_and_order(suns, fields, store, tmp_path):
    demo.write_disks(suns[0], tmp_path / "images", (0, 120, -120))
    assert chdask.run([tmp_path / "images", *fields], store).dates == 1
    date = results(store).isel(time=0)
    seen = (date["euv_mu"].values > 0.4) & (suns[0].euv > 0)
    assert iou((date["hole_mask"].values == 1) & seen, (suns[0].holes != 0) & seen) > 0.8
    assert np.nanmax(date["euv_age"]) == 0
    assert date["rank"].values[0] <= 2
    assert date["rank"].values[2:].tolist() == list(range(3, 13))


def test_a_step_has_one_date_however_many_images_it_has(suns, fields, images, store):
    for minutes in (12, 24, 200):
        later = replace(suns[0], time=suns[0].time + timedelta(minutes=minutes))
        demo.write_disks(later, images)
    assert chdask.run([images, *fields], store).dates == DAYS
    assert chdask.run(store=store, cadence="2h").dates == DAYS + 1
    assert chdask.run(store=store, cadence="1d").dates == DAYS


def test_the_far_side_is_filled_from_the_past_alone(fields, images, store, tmp_path):
    chdask.run([images, *fields], store)
    ds = results(store)
    assert np.nanmax(ds["euv_age"], axis=(1, 2)) == pytest.approx([0, 24, 48], abs=1)
    assert (ds["coverage"].diff("time") > 0.02).all()
    chdask.run([min(images.iterdir()), *fields], tmp_path / "first")
    xr.testing.assert_equal(results(tmp_path / "first"), ds.isel(time=[0]))
    chdask.run(store=store, fill_within="30h")
    assert np.nanmax(results(store)["euv_age"]) == pytest.approx(24, abs=1)


def test_the_order_of_arrival_does_not_matter(fields, images, store, tmp_path):
    chdask.run([images, *fields], tmp_path / "at_once")
    (arrived := tmp_path / "arrived").mkdir()
    merged = []
    for path in np.array(sorted(images.iterdir()))[[2, 0, 1]]:
        shutil.copy(path, arrived)
        merged.append(computed(chdask.run([arrived, *fields], store))["merge"])
    assert merged == [1, 2, 2], "an image redoes its own date and the later ones"
    assert_same(store, tmp_path / "at_once")


def test_an_image_is_projected_once_and_reaches_no_further(suns, fields, images, store, tmp_path):
    first = shutil.move(min(images.iterdir()), tmp_path)
    chdask.run([images, *fields], store, fill_within="30h")
    shutil.rmtree(images)  # so they cannot be read again
    assert computed(chdask.run([first], store))["merge"] == 2
    for sun in suns:
        demo.write_disks(sun, images)
    chdask.run([images, *fields], tmp_path / "fresh", fill_within="30h")
    assert_same(store, tmp_path / "fresh")


def test_lazy_functions_give_the_map_and_mask_of_a_run(files, fields, images, store):
    chdask.run([images, *fields], store)
    paths = [*sorted(images.iterdir()), files / "magnetograms/br_20200303.fits"]
    found, stored = chdask.segment(chdask.combine(*map(chdask.read, paths))), results(store)
    np.testing.assert_allclose(found["euv"], stored["euv"][-1], atol=2e-3)
    assert iou(found["hole_mask"].values == 1, stored["hole_mask"][-1].values == 1) > 0.99


def test_scores_leave_out_what_is_old_or_at_the_limb(reference):
    date = results(reference)[["hole_mask", "br", "model_open"]].isel(time=0, model=[0])
    east = xr.ones_like(date["br"]) * (date["lon"] < 120)
    spoilt = date.assign(model_open=date["model_open"].where(east == 0, 0))
    for poor in (
        {"euv_age": 300 * east, "euv_mu": east * 0 + 1},
        {"euv_age": east * 0, "euv_mu": 1 - 0.9 * east},
    ):
        assert (
            chdask.match(spoilt.assign(poor))["jaccard"]
            == chdask.match(date.assign(poor))["jaccard"]
        )
    assert chdask.match(spoilt)["jaccard"] < chdask.match(date)["jaccard"] - 0.1


def test_the_first_command_on_real_images(data, store):
    folders = [data / "disks/aia", data / "disks/broken", data / "wind/hmi"]
    result = cli("run", *folders, "--pfss", "1.6,2.0,2.5,3.0", "--store", store, "--json")
    assert (result.json["dates"], len(result.json["rejected"])) == (35, 2)
    ds = results(store)
    assert ds["rank"].notnull().all()
    whole = ds.isel(time=slice(20, None))
    assert (whole["coverage"] > 0.95).all()
    assert not [name for bits in whole["flags"].values for name in flag_names(bits)]
    assert "low_coverage" in flag_names(ds["flags"].values[0])
