"""The headers of full-disk images: geometry against sunpy, instruments, and what is refused."""

import subprocess
import sys
import warnings

import astropy.units as u
import numpy as np
import pytest
import sunpy.map
from astropy.utils import iers
from hypothesis import given
from hypothesis import strategies as st
from sunpy.coordinates import HeliographicCarrington

from chdask.demo_disks import disk_image
from chdask.errors import InputError
from chdask.imaging.merge import merge
from chdask.imaging.project import project
from chdask.imaging.resample import cell_means
from chdask.readers import disks
from chdask.sphere import filters, grid
from tests.frames import AIA, EIT, SUVI, difference, load, view_of
from tests.helpers import ROOT, iou

CARDS = (
    *(
        "CDELT1",
        "CRPIX2",
        "CRVAL1",
        "CROTA2",
        "PC1_1",
        "CUNIT1",
        "DSUN_OBS",
        "CRLT_OBS",
        "CRLN_OBS",
    ),
    *("RSUN_REF", "EXPTIME", "WAVELNTH", "WAVEUNIT", "QUALITY", "BIASMEAN", "BLANK", "T_OBS"),
)
CELLS = grid.unit_vectors(grid.latitudes(180)[:, None], grid.longitudes(180))


def worst_misplacement(header, size):
    """Paint each pixel with the place that sunpy says it shows; degrees by which a cell is off."""
    with warnings.catch_warnings(action="ignore"), iers.conf.set_temp("auto_download", False):
        image = sunpy.map.Map(np.zeros((size, size)), header)
        carrington = HeliographicCarrington(
            observer=image.observer_coordinate, obstime=image.reference_date
        )
        places = sunpy.map.all_coordinates_from_map(image).transform_to(carrington)
    painted = places.cartesian.xyz.to_value(u.m) / image.rsun_meters.to_value(u.m)
    found = []
    for component in painted:
        disk = disks.read(header, np.nan_to_num(1000 + 500 * component, nan=1))
        means, mu = cell_means(disk, 180)
        assert not disk.stretched
        found.append((means * exposure(header) - 1000) / 500)
    found = np.stack(found, axis=-1)[mu > 0.3]
    assert len(found) > 15_000
    found /= np.linalg.norm(found, axis=-1, keepdims=True)
    return np.degrees(np.linalg.norm(found - CELLS[mu > 0.3], axis=-1).max())


def exposure(header):
    return header.get("XPOSURE") or header.get("EXPTIME", 1)


def resized(header, size):
    """The header of the same field of view with `size` pixels along a side."""
    factor = size / header["NAXIS1"]
    cards = {"NAXIS1": size, "NAXIS2": size}
    for axis in (1, 2):
        cards[f"CDELT{axis}"] = header[f"CDELT{axis}"] / factor
        cards[f"CRPIX{axis}"] = (header[f"CRPIX{axis}"] - 0.5) * factor + 0.5
    if "SOLAR_R" in header:
        cards["SOLAR_R"] = header["SOLAR_R"] * factor
    return header | cards


@pytest.mark.parametrize(
    ("name", "instrument", "wavelength"),
    [
        (AIA, "aia", 193),
        (EIT, "eit", 195),
        (SUVI, "suvi-g16", 195),
        ("triplet/aia_171_level1.fits", "aia", 171),
        ("triplet/secchi_l0_b.fits", "euvi-b", 171),
        ("headers/euvi_20090615_000900_n4euA_s.header", "euvi-a", 171),
        ("headers/SOHO_EIT_195_20070601T121346_L1.header", "eit", 195),
        (
            "headers/solo_L1_eui-fsi304-image_20201021T145510206_V03.header",
            "eui-solar-orbiter",
            304,
        ),
    ],
)
def test_real_headers_place_cells_where_sunpy_does(data, name, instrument, wavelength):
    header, _ = load(data / "disks" / name)
    size = 768 if "solo" in name else 256  # its disk fills a seventh of the frame
    header = resized(header, size)
    assert worst_misplacement(header, size) < 0.1
    disk = disks.read(header, np.tile(np.arange(size) + 1000.0, (size, 1)))
    assert (disk.instrument, disk.wavelength) == (instrument, wavelength)


@pytest.mark.parametrize("flip", [1, -1])
def test_a_near_rolled_and_off_centre_observer(flip):
    header = {
        **{"CTYPE1": "HPLN-TAN", "CTYPE2": "HPLT-TAN", "CUNIT1": "deg", "CUNIT2": "deg"},
        **{"CDELT1": flip * 0.011, "CDELT2": 0.012, "CRVAL1": 359.7, "CRVAL2": 0.2, "CROTA2": 137},
        **{"CRPIX1": 131, "CRPIX2": 122, "DATE-OBS": "2025-03-22T10:00:00"},
        **{"HGLN_OBS": -140.0, "HGLT_OBS": 24.0, "DSUN_OBS": 4.4e10, "RSUN_REF": 6.957e8},
    }
    assert worst_misplacement(header, 256) < 0.1


def test_the_demo_s_holes_return_to_their_places(sun):
    frames = [disk_image(sun.euv, sun.time, 256, lon, 0) for lon in (0, 90, 180, 270)]
    merged = merge([view_of(header, pixels) for pixels, header in frames], [0] * 4)
    seen = (merged.mu > 0.3) & (sun.euv > 0)
    holes = sun.holes != 0
    around = seen & filters.spread(holes, 5)  # further off, the filament is dark too
    assert iou((merged.euv < -0.4) & around, holes & around) > 0.9
    assert np.corrcoef(merged.euv[seen], sun.euv[seen])[0, 1] > 0.97


def test_what_the_header_says_is_reported(frame, sun):
    header, pixels = frame
    disk = disks.read(header, pixels)
    assert (disk.time, disk.longitude, disk.stretched) == (sun.time, 100, False)
    np.testing.assert_allclose(disk.data, pixels / 2)
    assert disks.read(header | {"WAVELNTH": 19.5, "WAVEUNIT": "nm"}, pixels).wavelength == 195
    assert disks.read(header | {"WAVELNTH": "nan"}, pixels).wavelength is None


@pytest.mark.parametrize(
    "cards",
    [
        {"CTYPE1": "Solar-X", "CTYPE2": "solar_y", "CUNIT1": "", "CUNIT2": ""},
        {"DATE-OBS": "2020/03/01", "TIME-OBS": "12:00:00.4"},
        {"DATE-OBS": "2020-03-01", "DATE_OBS": "2020-03-01T12:00:00Z"},
        {"HAEX_OBS": "nan", "HAEY_OBS": "nan", "HAEZ_OBS": "nan"},
        {"QUALITY": 2**30 + 256},
        {"BIASMEAN": 725.0},
        {"RSUN_REF": None},
    ],
    ids=str,
)
def test_quirks_of_headers_change_nothing(frame, sun, cards, capsys):
    header, pixels = frame
    disk = disks.read(header | cards, pixels)
    assert disk.time == sun.time
    np.testing.assert_array_equal(project(disk, 180), view_of(header, pixels))
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("cards", "bias"),
    [
        ({"BIASMEAN": 725.0}, 725),
        ({"BIASMEAN": 725.0}, 2900),
        ({"INSTRUME": "EIT", "TELESCOP": "SOHO"}, 850),
    ],
)
def test_bias_is_taken_out(frame, cards, bias):
    header, pixels = frame
    assert difference(view_of(header | cards, pixels + bias), view_of(header, pixels)) < 0.005


@pytest.mark.parametrize(
    ("cards", "name"),
    [
        ({"TELESCOP": "G18"}, "suvi-g18"),
        ({"OBSGEO-X": -3.1e7, "OBSGEO-Y": -2.9e7}, "suvi-g17"),
        ({"OBSGEO-X": 1.1e7, "OBSGEO-Y": -4.1e7, "DATE-OBS": "2026-01-01T00:00:00"}, "suvi-g19"),
        ({}, "suvi"),
    ],
)
def test_goes_satellites_are_told_apart(frame, cards, name):
    header, pixels = frame
    suvi = {"INSTRUME": "GOES-R Series Solar Ultraviolet Imager", "TELESCOP": "GOES-R"}
    assert disks.read(header | suvi | cards, pixels).instrument == name


def test_eit_s_radius_in_pixels_is_not_trusted_after_binning(frame):
    header, pixels = frame
    eit = {"INSTRUME": "EIT", "RSUN_REF": None, "SOLAR_R": 363.5}
    assert disks.read(header | eit, pixels).radius_in_pixels() == pytest.approx(100.9, abs=0.1)


def test_a_sunpy_map_with_a_mask(frame):
    header, pixels = frame
    mask = np.zeros(pixels.shape, bool)
    mask[100:130, 100:130] = True
    found = project(disks.from_map(sunpy.map.Map(pixels, header, mask=mask)), 180)
    np.testing.assert_array_equal(found, view_of(header, np.where(mask, np.nan, pixels)))
    assert np.isnan(found.intensity).sum() > np.isnan(view_of(header, pixels).intensity).sum()


def test_recognising_is_cheap():
    assert disks.recognises({"CTYPE1": "Solar-X", "CTYPE2": "Solar-Y"})
    assert not disks.recognises(grid.carrington_header(180))
    assert not disks.recognises({})
    code = "import sys, chdask.readers.disks; sys.exit('sunpy.map' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


@pytest.mark.parametrize(
    ("cards", "reason"),
    [
        ({"QUALITY": 0x2000}, "eclipsed"),
        ({"QUALITY": "0x00040000"}, "calibration frame"),
        ({"QUALITY": -(2**31)}, "QUALITY"),
        ({"ECLIPSE": 2}, "eclipsed"),
        ({"EMPTY": True}, "composite"),
        ({"BUNIT": "Gauss", "QUALITY": 1024}, "magnetogram"),
        ({"CRLN_OBS": "nan"}, "where the observer was"),
        ({"DSUN_OBS": 1.0}, "in metres"),
        ({"DATE-OBS": "soon"}, "no time"),
        ({"CDELT1": ""}, "CDELT1"),
        ({"CUNIT1": "deg", "CUNIT2": "deg"}, "radius is"),
        ({"CRPIX1": "left"}, "cannot read its header"),
        ({"CRPIX1": 139.0}, "limb lies 0.1"),
        ({"CTYPE1": "CRLN-CAR"}, "helioprojective"),
    ],
    ids=str,
)
def test_bad_headers_are_refused_with_the_reason(frame, cards, reason):
    header, pixels = frame
    with pytest.raises(InputError, match=reason):
        disks.read(header | cards, pixels)


@given(
    key=st.sampled_from(CARDS),
    value=st.sampled_from([0, -1, 1e300, -1e-300, float("inf"), "x", True, None, 10**30]),
)
def test_any_faulty_card_gives_a_view_or_a_reason(frame, key, value):
    header, pixels = frame
    try:
        view = view_of(header | {key: value}, pixels)
    except InputError:
        return
    assert np.isfinite(view.intensity).mean() > 0.3
