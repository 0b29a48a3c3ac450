"""What a run computes can be had from a user's own dataset, and every example in the help runs."""

import doctest
import inspect
from pathlib import Path

import astropy.units as u
import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib import pyplot

import chdask
from tests.helpers import cli, results

PUBLIC = {name: getattr(chdask, name) for name in chdask.__all__}
PUBLIC |= {f"plot.{name}": getattr(chdask.plot, name) for name in chdask.plot.__all__}
FUNCTIONS = {name: each for name, each in PUBLIC.items() if inspect.isfunction(each)}


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert cli("demo").code == 0
    return folder


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_public_function_has_an_example_that_runs(name, demo_folder, monkeypatch):
    monkeypatch.chdir(demo_folder)
    text = inspect.getdoc(FUNCTIONS[name])
    assert "Parameters\n---" in text
    names = {"chdask": chdask, "ds": chdask.open("chdask-demo/store.zarr"), "Path": Path, "np": np}
    example = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    outcome = doctest.DocTestRunner().run(example)
    pyplot.close("all")
    assert outcome.attempted
    assert not outcome.failed


def refuse(*arguments, **options):
    raise AssertionError("something was computed")


def test_describe_is_lazy_and_gives_the_catalogue_of_a_run(reference):
    stored, ds = results(reference), chdask.open(reference)
    with dask.config.set(scheduler=refuse):
        found = chdask.describe(chdask.segment(ds[["euv", "br", "model_open", "model_br"]]))
    found = found.compute()
    assert {"hole_area", "open_flux_uncertainty", "flags", "model_area"} <= set(found.data_vars)
    xr.testing.assert_equal(found, stored[list(found.data_vars)])
    pd.testing.assert_frame_equal(chdask.open_catalogue(found), chdask.open_catalogue(reference))


def test_a_run_from_a_dataset_gives_the_numbers_of_a_run_from_files(reference, store):
    stored = results(reference)
    own = stored[["euv", "br", "model_open", "model_br"]]
    chdask.run(own, store)
    names = ["hole_mask", "hole_area", "open_flux", "score", "p_good", "rank", "model_open_flux"]
    xr.testing.assert_equal(results(store)[names], stored[names])
    assert not any(chdask.run(own, store).computed.values())
    assert not any(chdask.run(store=store).computed.values()), "the store has kept the maps"
    assert chdask.open(store).sizes["time"] == stored.sizes["time"]


def test_a_cube_on_another_grid_is_read_lazily(reference):
    euv = chdask.open(reference)["euv"]
    turned = euv.isel(lat=slice(None, None, -1)).roll(lon=180, roll_coords=True)
    turned = turned.assign_coords(lon=(turned["lon"] + 180) % 360 - 180)
    found = chdask.read(turned)
    assert found["euv"].chunks
    np.testing.assert_array_equal(found["time"], euv["time"])
    np.testing.assert_allclose(found["euv"], euv, rtol=1e-5)


def test_to_map_keeps_positions_units_and_time(reference):
    br = results(reference)["br"].isel(time=1)
    solar = chdask.to_map(br)
    place = solar.pixel_to_world(70 * u.pix, 112 * u.pix)
    assert (place.lon.deg, place.lat.deg) == pytest.approx((70.5, 22.5))
    assert (solar.unit, solar.date.isot[:16]) == (u.G, "2020-03-02T12:00")
    np.testing.assert_allclose(chdask.read(solar)["br"], br, atol=1e-4)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda ds: chdask.segment(ds["euv"]), "`ds`"),
        (lambda ds: chdask.segment(ds, treshold=0.5), "treshold"),
        (lambda ds: chdask.segment(ds, threshold=7), "threshold"),
        (lambda ds: chdask.segment(ds, device="gpu0"), "device"),
        (lambda ds: chdask.match(ds, threshold=0.5), "threshold"),
        (lambda ds: chdask.describe(ds[["euv"]]), "hole_mask"),
        (lambda ds: chdask.extrapolate(ds, heights=[0.5]), "heights"),
        (lambda ds: chdask.extrapolate(ds, heights=[]), "heights"),
        (lambda ds: chdask.verify(ds, "no_such_wind.csv"), "no_such_wind.csv"),
        (lambda ds: chdask.verify(ds, 3), "wind"),
        (lambda ds: chdask.apply(ds, len), "`stage`"),
        (lambda ds: chdask.to_map(ds), "`array`"),
        (lambda ds: chdask.to_map(ds["br"]), "Select one date"),
        (lambda ds: chdask.read(3), "int"),
        (lambda ds: chdask.read(ds["br"], "magnet"), "magnet"),
        (lambda ds: chdask.read(ds["br"], resolution=-1), "resolution"),
        (lambda ds: chdask.combine("a.fits"), "`maps`"),
        (lambda ds: chdask.open_catalogue(ds[["euv"]]), "chdask.describe"),
        (lambda ds: chdask.open_catalogue(ds["hole_table"]), "store"),
        (lambda ds: chdask.open(3), "store"),
        (lambda ds: chdask.status(None), "store"),
        (lambda ds: chdask.compare(ds["score"]), "DataArray"),
        (lambda ds: chdask.run(ds[["jaccard"]], "never.zarr"), "euv"),
        (lambda ds: chdask.run(ds), "store"),
        (lambda ds: chdask.run("a.fits", "never.zarr", wrkers=2), "wrkers"),
    ],
)
def test_a_wrong_argument_is_named(reference, tmp_path, monkeypatch, call, named):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(chdask.ChdaskError, match=named):
        call(chdask.open(reference))
