"""Files that are sound, though unlike the usual ones."""

import h5py
import numpy as np
import pytest
import xarray as xr
from astropy.io import fits

import chdask
from chdask import times
from chdask.errors import InputError
from tests.helpers import cap, cli, edit_fits, polarity_map, write_fits
from tests.test_readers import CAR, TRUTH, assert_is_truth, pattern, product, sampled


def test_nasas_aia_maps_with_unquoted_times(tmp_path):
    values = sampled(540, 1800, 0.1).astype(float) + 100
    values[:30], values[30:33:2, ::2] = 0, -3.5
    cards = {"CTYPE1": "Carrington Time", "CTYPE2": "Latitude", "WAVELNTH": "193 = Fe XII"}
    path = write_fits(tmp_path / "CR2311.fits", values, T_OBS="x" * 30, CAR_ROT=2311, **cards)
    unquoted = b"2026.5.26_12:30:59_TAI".ljust(32)
    path.write_bytes(path.read_bytes().replace(b"'" + b"x" * 30 + b"'", unquoted))
    ds = chdask.read(path)
    assert ds["time"] == np.datetime64("2026-05-26T12:30:22")
    assert ds["euv"].isnull().sum() == 3600
    assert ds["euv"].min() > 50


def test_a_model_of_solar_maximum(tmp_path):
    opened = polarity_map((20, 70, 12, 1), (-30, 200, 15, -1))
    path = write_fits(tmp_path / "m.fits", opened.astype(np.float32), **CAR)
    np.testing.assert_array_equal(chdask.read(path, "model")["model_open"][0], opened)


def test_gong_with_its_step_in_degrees(tmp_path):
    wcs = {"CRVAL1": 346, "CRPIX1": 180.5, "CDELT1": 1, "CRVAL2": 0, "CRPIX2": 90.5}
    for cards in ({}, wcs):
        assert_is_truth(chdask.read(product(tmp_path, "gong", CDELT2=2 / np.pi, **cards))["br"])


def test_the_radial_plane_of_a_vector_map(data):
    path = data / "faults/nso_vector_cr2155_4planes.fits"
    ds = chdask.read(path)
    assert (ds["br"].dims, ds["time"]) == (("lat", "lon"), np.datetime64("2014-10-01T08:33:02"))
    assert np.corrcoef(ds["br"][90], fits.getdata(path)[0, 90])[0, 1] > 0.95


def test_gongs_maps_of_a_whole_rotation(data):
    ds = chdask.read(data / "faults/gong_integral_2208.fits")
    assert [ds.attrs[f"time_coverage_{end}"][:10] for end in ("start", "end")] == [
        "2018-09-02",
        "2018-09-29",
    ]
    assert "time_coverage_start" not in chdask.read(data / "outside/mrzqs_c2254.fits").attrs


@pytest.mark.filterwarnings("ignore:Invalid 'BLANK'")
def test_an_old_mdi_chart(data):
    path = data / "faults/mdi_old_cr1922.fits"
    ds = chdask.read(path)
    assert (ds.attrs["product"], ds.attrs["kind"]) == ("mdi", "magnetogram")
    xr.testing.assert_equal(ds, chdask.read(path, "magnetogram"))
    at_30_north = fits.getdata(path)[135]  # where the sine is a half
    assert np.corrcoef(ds["br"].sel(lat=30.5), at_30_north)[0, 1] > 0.9


@pytest.mark.parametrize("rotation", [2129, 2140, 2144])
def test_hmi_charts_whose_wcs_is_half_a_cell_off(data, rotation):
    path = data / f"wind/hmi/hmi.Synoptic_Mr_small.{rotation}.fits"
    assert cli("inspect", path, "--json").json["first_longitude"] == 0.5


def write_hdf5(path, values, *axes, **attributes):
    with h5py.File(path, "w") as file:
        file["Data"] = values
        file.update({f"dim{n}": axis for n, axis in enumerate(axes, 1)})
        file.attrs.update(attributes)
    return path


def test_hipft_realisations_but_no_coronal_cube(tmp_path):
    colat, lon = np.arange(181), np.arange(361)
    values = np.stack([pattern(90 - colat, lon) * factor for factor in (1, 2)])
    axes = np.radians(lon), np.radians(colat)
    ds = chdask.read(write_hdf5(tmp_path / "a.h5", values, *axes, [1.0, 2.0]), "magnetogram")
    assert_is_truth(ds["br"] / ds["realisation"])
    with pytest.raises(InputError, match="two-dimensional"):
        chdask.read(write_hdf5(tmp_path / "b.h5", values, *axes, [1.0, 1.3]), "magnetogram")


def test_chmap_maps(tmp_path):
    sine, lon = np.linspace(-1, 1, 400), np.linspace(0, 360, 1200)
    values = pattern(np.degrees(np.arcsin(sine)), lon) + 100
    values[-20:] = 42
    path = write_hdf5(tmp_path / "c.h5", values, np.radians(lon), sine, no_data_val=42.0)
    euv = chdask.read(path, "euv")["euv"]
    assert_is_truth(euv - 100)
    assert euv.isnull().all("lon").values.tolist() == [False] * 154 + [True] * 26


@pytest.mark.parametrize("engine", ["h5netcdf", "scipy"])
def test_netcdf_of_what_read_gave(files, tmp_path, engine):
    paths = [*sorted(files.glob("*/*20200301*"))[:3], product(tmp_path, "adapt")]
    paths.append(product(tmp_path, "hmi", T_START="2010-07-01", T_STOP="2010-07-28"))
    for number, path in enumerate(paths):
        first = chdask.read(path)
        first.to_netcdf(tmp_path / f"{number}.nc", engine=engine)
        again = chdask.read(tmp_path / f"{number}.nc")
        xr.testing.assert_equal(again, first)
        assert again.attrs == first.attrs
    assert chdask.run(tmp_path / "[012].nc", tmp_path / "store").computed["classify"] == 1


def test_hdf5_that_points_to_another_file_is_refused(tmp_path):
    with h5py.File(tmp_path / "link.nc", "w") as file:
        file["br"] = h5py.ExternalLink(write_hdf5(tmp_path / "other.h5", TRUTH), "Data")
    with pytest.raises(InputError, match="does not hold its own numbers"):
        chdask.read(tmp_path / "link.nc")


@pytest.mark.parametrize(
    "date",
    [
        *("20100713", "2010-07-13", "2010_07_13", "2010.07.13", "100713t2004", "13.07.2010"),
        *("100713t2004c2099_166", "2010-07-13T20-04-00", "2010_07_13_2004", "13Jul2010", "cr2099"),
    ],
)
def test_a_date_in_a_models_name_is_not_part_of_the_member(tmp_path, date):
    opened = (cap(20, 70, 12) * 1.0 - cap(60, 200, 15)).astype(np.float32)
    path = write_fits(tmp_path / f"open_ss2.5_r01_{date}.fits", opened, **CAR)
    assert chdask.read(path, "model")["model"].item() == "wcs-open_ss2.5_r01"
    assert times.without_dates(f"a_{date.lower()}_r02") == "a__r02"


def test_a_declaration_is_remembered_for_new_files(inputs, store, tmp_path):
    plain = tmp_path / "plain"
    plain.mkdir()
    for number, path in enumerate(sorted(inputs.glob("euv/*"))[:2]):
        edit_fits(path, to=plain / path.name, WAVELNTH="")
        given = {"inputs": plain} if number else {"inputs": inputs / "magnetograms", "euv": plain}
        summary = chdask.run(store=store, **given)
        assert (summary.rejected, summary.dates) == ([], number + 1)
