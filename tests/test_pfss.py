import numpy as np
import xarray as xr

import chdask
from chdask.corona.boundary import boundary_field
from chdask.sphere import grid
from tests.helpers import assert_same, computed, edit_fits, results, write_fits


def test_the_boundary_is_filled_and_balanced(suns):
    br = suns[0].br + 1
    br[-8:] = np.nan
    field = boundary_field(br)
    assert abs(grid.area(field)) < 1e-4 * grid.area(np.abs(field))
    assert (field[-8:] > 0).all()
    assert (np.sign(field[:-8]) == np.sign(br[:-8])).all()


def test_a_field_with_a_wide_gap_gives_no_member(inputs, store):
    edit_fits(inputs / "magnetograms/br_20200302.fits", lambda br: br * (np.arange(360) < 200))
    chdask.run(inputs, store, pfss=2.5, start="2020-03-02")
    assert results(store)["rank"].sel(model="pfss-wcs-ss2.50").isnull().values.tolist() == [1, 0]
    assert "field_gaps" in chdask.status(store)["flagged"][0]["flags"]


def test_a_member_for_each_height_and_realisation(inputs, suns, store, tmp_path):
    cards = {"CRLNGEDG": 0.0, "LATTYPE": 0, "MAPTIME": suns[0].time.isoformat()}
    adapt = write_fits(
        tmp_path / "adapt.fts", np.stack([suns[0].br, np.roll(suns[0].br, 60, 1)]), **cards
    )
    paths = [inputs / "euv/euv_20200301.fits", adapt]
    chdask.run(paths, tmp_path / "both", pfss="2.0,2.5", workers=2)
    chdask.run(paths, store, pfss=[2.5, 3])
    adapt.unlink()
    again = chdask.run(store=store, pfss=[2, 2.5])
    redone = ["pfss", "match", "propagate", "classify", "catalogue", "check"]
    assert computed(again) == dict.fromkeys(redone, 1)
    ds = results(store).isel(time=0).dropna("model", subset=["rank"])
    xr.testing.assert_equal(ds, results(tmp_path / "both").isel(time=0))
    assert ds["source_surface"].values.tolist() == [2, 2, 2.5, 2.5]
    assert ds["realisation"][ds["rank"].argmin("model")] == 1
    assert (ds["model_area"].values[:2] > ds["model_area"].values[2:]).all()
    np.testing.assert_allclose(ds["br_realisations"].mean("br_realisation"), ds["br"], atol=1e-4)


def test_switching_pfss_off_restores_the_ranking(done, reference):
    chdask.run(store=done, pfss=2.5, end="2020-03-01")
    assert results(done)["rank"].max() == 13
    chdask.run(store=done, pfss="none")
    assert_same(done, reference)
    assert len(chdask.status(done)["members"]) == 12
