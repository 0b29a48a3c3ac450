import numpy as np
import pytest

import chdask
from chdask import pfss
from chdask.readers import standard
from chdask.readers.load import load
from chdask.sphere import grid, regrid
from tests.helpers import assert_same, computed, edit_fits, results, write_fits
from tests.oracles import traced_by_library


def area_iou(first, second):
    return grid.area((first == second) & (first != 0)) / grid.area((first != 0) | (second != 0))


@pytest.mark.parametrize("height", [1.8, 2.5])
def test_a_dipole_opens_its_analytic_caps(height):
    field = np.sin(np.radians(grid.latitudes(180)))[:, None] * np.ones(360)
    opened = pfss.open_field(pfss.solve(field, height), 180)
    seed = pfss.SEED_RADIUS  # field lines keep sin(colatitude)**2 * (2 / r + r**2 / height**3)
    edge = np.degrees(np.arccos(np.sqrt(3 / height / (2 / seed + seed**2 / height**3))))
    lat = grid.latitudes(180)
    clear = np.abs(np.abs(lat) - edge) > 1
    assert (opened[clear] == (np.sign(lat) * (np.abs(lat) > edge))[clear, None]).all()


def test_the_boundary_is_filled_and_balanced(suns):
    br = suns[0].br + 1
    br[-8:] = np.nan
    field = pfss.boundary_field(br)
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
    assert computed(again) == dict.fromkeys(["pfss", "match", "classify", "catalogue", "check"], 1)
    ds = results(store).isel(time=0).dropna("model", subset=["rank"])
    assert ds.equals(results(tmp_path / "both").isel(time=0))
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


def test_against_wsa(data, study):
    scores = []
    for example in study.test:
        source = load(next(data.glob(f"study/Data/WSA/*{example.time:%Y%m%d}*R001*")))
        field = pfss.boundary_field(regrid.to_standard(source.model_field, source.geometry, 180))
        scores.append(
            area_iou(pfss.open_field(pfss.solve(field, 2.51), 180), standard.planes(source, 180))
        )
    print(f"figure: PFSS against WSA's open plane, median area IoU {np.median(scores):.3f}")
    assert np.median(scores) >= 0.8


def test_against_predictive_science_and_plain_tracing(data):
    br = chdask.read(data / "outside/br_r0.h5", "magnetogram")["br"].values
    solution = pfss.solve(pfss.boundary_field(br), 2.5)
    opened, theirs = (
        pfss.open_field(solution, 180),
        chdask.read(data / "outside/ofm_r0.h5", "model"),
    )
    scores = (
        area_iou(opened, theirs["model_open"].values[0]),
        area_iou(opened, traced_by_library(solution)),
    )
    print(
        "figure: PFSS area IoU {:.3f} with ofm_r0.h5 and {:.3f} with plain tracing".format(*scores)
    )
    assert scores[0] >= 0.9
    assert scores[1] >= 0.98
