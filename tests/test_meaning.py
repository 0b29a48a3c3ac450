"""Units, components, channels and times: what a map is, and whether maps belong together."""

import logging

import numpy as np
import pytest
import xarray as xr

import chdask
from chdask import quality
from chdask.errors import InputError, UsageError
from chdask.sphere import grid
from chdask.study.verdicts import place_verdicts
from tests.helpers import assert_same, cli, computed, edit_fits, results, write_fits
from tests.test_readers import CAR, TRUTH, assert_is_truth, product
from tests.test_typed_input import DATES, MEMBERS

GAUSS_IN = {"uT": 0.01, "mG": 1e-3, "kG": 1e3, "Wb/m2": 1e4, "T": 1e4, "TESLA": 1e4, "MT": 10}
GAUSS_IN |= {"nT": 1e-5, "Mx cm-2": 1, "MX/CM^2": 1, "microtesla": 0.01, "gauss": 1}
AXES = {"lat": grid.latitudes(180), "lon": grid.longitudes(180)}


@pytest.mark.parametrize("unit", GAUSS_IN)
def test_units_in_every_product(tmp_path, unit):
    for name in ("gong", "hmi", "adapt", "study", "car"):
        path = product(tmp_path, name, BUNIT=unit)
        assert_is_truth(chdask.read(edit_fits(path, lambda br: br / GAUSS_IN[unit]))["br"])
    assert_is_truth(chdask.read(edit_fits(path, CHKIND="magnetogram"))["br"])
    array = xr.DataArray(TRUTH / GAUSS_IN[unit], AXES, attrs={"units": unit})
    assert_is_truth(chdask.read(array)["br"])


@pytest.mark.parametrize(
    ("unit", "message"), [("DN", "no unit of magnetic field"), ("T", "the Sun's cannot be")]
)
def test_an_unknown_or_impossible_unit_is_refused(tmp_path, unit, message):
    with pytest.raises(InputError, match=message):
        chdask.read(product(tmp_path, "gong", BUNIT=unit))
    with pytest.raises(InputError, match=message):
        chdask.read(xr.DataArray(TRUTH, AXES, name="br", attrs={"units": unit}))


def test_xarray_coordinates_with_units():
    axes = {name: (name, np.radians(axis), {"units": "radians"}) for name, axis in AXES.items()}
    time = xr.Variable((), 17841, {"units": "days since 1970-01-01"})
    array = xr.DataArray(TRUTH, axes, ("lat", "lon"), name="br")
    found = chdask.read(array.assign_coords(time=time))
    assert_is_truth(found["br"])
    assert found["time"] == np.datetime64("2018-11-06")
    with pytest.raises(InputError, match="bare number"):
        chdask.read(array.assign_coords(time=17841))


@pytest.mark.parametrize("content", ["Synoptic Chart Of Bl Field", "Line-of-Sight", "MAP (Ml)"])
def test_a_line_of_sight_chart_is_made_radial(tmp_path, content):
    cosine = np.sqrt(1 - ((np.arange(360) + 0.5) / 180 - 1) ** 2)[:, None]
    path = edit_fits(product(tmp_path, "hmi"), lambda br: br * cosine, CONTENT=content)
    assert_is_truth(chdask.read(path)["br"])


@pytest.mark.parametrize("component", ["Bt", "Bp", "B_theta", "Br error"])
def test_other_components_are_refused(tmp_path, component):
    with pytest.raises(InputError, match="not the radial field"):
        chdask.read(product(tmp_path, "hmi", CONTENT=f"Synoptic Chart Of {component} Field"))


def test_a_header_of_two_kinds_is_refused_until_the_user_says(tmp_path):
    path = product(tmp_path, "car", WAVELNTH=193)
    with pytest.raises(InputError, match="BUNIT = 'Gauss', and an EUV map by WAVELNTH = '193'"):
        chdask.read(path)
    assert "br" in chdask.read(path, "magnetogram")
    assert "euv" in chdask.read(product(tmp_path, "study"), "euv"), "that reader only guesses"


def test_a_model_under_a_magnetograms_header_is_no_magnetogram(tmp_path):
    path = edit_fits(product(tmp_path, "gong"), lambda br: np.sign(br) + np.float32(0))
    with pytest.raises(InputError, match="only -1, 0 and"):
        chdask.read(path)


def test_a_stated_time_wins_over_a_name(tmp_path):
    path = write_fits(tmp_path / "run_c_2019/e.fits", TRUTH, **CAR | {"DATE-OBS": "", "BUNIT": "G"})
    assert np.isnat(chdask.read(path)["time"].values)
    path = path.rename(tmp_path / "e_cr2019.fits")
    assert chdask.run(path, tmp_path / "s").waiting[0]["time"].startswith("2004-08-04")
    (waiting,) = chdask.run(path, tmp_path / "s", time="2019-06-10").waiting
    assert waiting["time"] == "2019-06-10T00:00"


@pytest.mark.parametrize("cards", [{"WAVELNTH": 304}, {"WAVELNTH": 17.1, "WAVEUNIT": "nm"}])
def test_another_channel_is_rejected_or_flagged_and_never_wins(inputs, store, reference, cards):
    good = inputs / "euv/euv_20200301.fits"
    other = edit_fits(good, lambda euv: np.roll(euv, 1, 0), to=inputs / "other.fits", **cards)
    assert "193, 195 or 211" in chdask.run(inputs, store).rejected[0]["reason"]
    chdask.run(inputs, store, euv=other)
    assert_same(store, reference)
    chdask.run(inputs / "magnetograms", store.with_name("alone"), euv=other)
    assert chdask.status(store.with_name("alone"))["flagged"][0]["flags"] == ["odd_channel"]


def test_a_turned_map_is_flagged(inputs, store):
    edit_fits(inputs / "euv/euv_20200302.fits", CRVAL1=0.0)
    chdask.run(inputs, store)
    assert chdask.status(store)["flagged"] == [
        {"time": "2020-03-02T12:00", "flags": ["maps_disagree"]}
    ]


def test_real_maps_are_flagged_only_if_they_are_of_two_suns(study, data):
    def share(pairs):
        return np.mean([quality.maps_disagree(*quality.alignment(*pair)) for pair in pairs])

    dates = study.examples
    later = chdask.read(data / "outside/mrzqs_c2254.fits")["br"].values
    shares = (
        share((each.euv, each.br) for each in dates),
        share((np.roll(each.euv, 180, axis=1), each.br) for each in dates),
        share((each.euv, later) for each in dates),
        share((a.euv, b.br) for a in dates for b in dates[::7] if a.time.year != b.time.year),
    )
    print("figure: flagged as given, turned, with 2022's field, half a year off:", shares)
    assert shares[:3] == (0, 1, 1)
    assert shares[3] > 0.8


def test_a_model_of_0_and_1_is_signed_by_the_field(reference):
    ds = results(reference).isel(time=0, model=[0])[["hole_mask", "br", "model_open"]]
    unsigned = chdask.match(ds.assign(model_open=abs(ds["model_open"])))
    np.testing.assert_allclose(unsigned["jaccard"], chdask.match(ds)["jaccard"])
    with pytest.raises(InputError, match="'hole_mask' must hold only"):
        chdask.match(ds.assign(hole_mask=ds["hole_mask"] * 2))


def test_maps_of_different_years_and_unused_options_are_refused(files, tmp_path):
    euv, br = (chdask.read(path) for path in sorted(files.glob("[em]*/[eb]*0301*")))
    with pytest.raises(InputError, match="2010-07-13 and another of 2020-03-01"):
        chdask.combine(euv, chdask.read(product(tmp_path, "gong")))
    for options in ({"resolution": 0.5}, {"pfss": 2.5}):
        with pytest.raises(UsageError, match=f"does not use '{next(iter(options))}'"):
            chdask.segment(chdask.combine(euv, br), **options)


def test_exports_are_input_only_when_declared(done, inputs, reference):
    for arguments in (["masks", "--format", "fits"], ["masks.nc", "--variables", "hole_mask"]):
        cli("export", done, "--date", "20200301", "--out", inputs / arguments[0], *arguments[1:])
    assert computed(chdask.run(inputs, done)) == {}
    assert_same(done, reference)
    assert chdask.run(store=done, holes=inputs / "masks").computed["segment"] == 1


def test_a_verdict_is_on_one_day_and_a_stray_row_is_reported(tmp_path, caplog):
    table = tmp_path / "v.csv"
    table.write_text("date,model1\nCR2099,1\n")
    with pytest.raises(InputError, match="row 2 covers 2 dates"):
        place_verdicts(table, DATES, MEMBERS)
    table.write_text("date,model1\n2010-07-13,1\n2011-07-13,0\n")
    with caplog.at_level(logging.WARNING):
        assert place_verdicts(table, DATES, MEMBERS) == {(0, "a-r001"): True}
    assert "match no map, and are not used: rows 3." in caplog.text
