"""Reading full-disk images: geometry against sunpy, instruments, and what is refused."""

import io
import struct
import subprocess
import sys
import warnings
from datetime import datetime

import astropy.units as u
import numpy as np
import pytest
import sunpy.map
from astropy.io import fits
from astropy.utils import iers
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sunpy.coordinates import HeliographicCarrington

from chdask import demo
from chdask.demo_disks import disk_image
from chdask.errors import InputError
from chdask.imaging.merge import merge
from chdask.imaging.project import project
from chdask.imaging.resample import cell_means
from chdask.readers import disks, jpeg2000
from chdask.segmentation.inputs import standardise_euv
from chdask.sphere import filters, grid
from tests.helpers import ROOT, iou

AIA = "aia/AIA20170103_2300_0193.fits"
EIT = "other/eit_l1_20020625_100011.fits.gz"
JP2 = "other/2013_06_24__17_31_30_84__SDO_AIA_AIA_193.jp2"
SUVI = "headers/dr_suvi-l2-ci195_g16_s20190403T093200Z_e20190403T093600Z_v1-0-0_rebinned.header"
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


def load(path):
    """A real file's cards and pixels; a bare header has none."""
    with warnings.catch_warnings(action="ignore"):
        if path.suffix == ".header":
            pixels, header = None, fits.Header.fromtextfile(path)
        else:
            pixels, header = fits.getdata(path, header=True, memmap=False)
        for card in header.cards:
            card.verify("silentfix")
        return {card.keyword: card.value for card in header.cards}, pixels


def view_of(header, pixels, rows=180):
    return project(disks.read(header, pixels), rows)


def difference(first, second):
    """The root mean square difference of two views, where both see well."""
    both = (first.mu > 0.4) & (second.mu > 0.4)
    return np.sqrt(np.mean((first.intensity - second.intensity)[both] ** 2))


@pytest.fixture(scope="module")
def sun():
    return demo.synthetic_sun()


@pytest.fixture(scope="module")
def frame(sun):
    """A synthetic header and pixels, which no test may change."""
    pixels, header = disk_image(sun.euv, sun.time, 256, longitude=100)
    pixels.flags.writeable = False
    return header, pixels


@pytest.fixture(scope="module")
def aia(data):
    header, pixels = load(data / "disks" / AIA)
    return header, pixels, view_of(header, pixels)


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


def shaded(pixels, by):
    return pixels * np.where(np.arange(len(pixels)) > 0.7 * len(pixels), by, 1)[:, None]


def noise(pixels):
    return np.random.default_rng(0).normal(0, 3, pixels.shape)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda pixels: shaded(pixels, 0), "partial"),
        (lambda pixels: shaded(pixels, np.nan), "partial"),
        (lambda pixels: pixels[:, :150], "partial"),
        (lambda pixels: pixels * np.nan, "partial"),
        (lambda pixels: shaded(pixels, 0.01) + noise(pixels) / 3, "eclipsed"),
        (noise, "noise"),
        (lambda pixels: 700 + noise(pixels), "noise"),
        (lambda pixels: np.full(pixels.shape, 9, np.uint8), "blank"),
        (lambda pixels: pixels[None], "not an image"),
    ],
)
def test_bad_pixels_are_refused_with_the_reason(frame, damage, reason):
    header, pixels = frame
    with pytest.raises(InputError, match=reason):
        disks.read(header, damage(pixels))


def as_bytes(pixels, black=45):
    return (np.log10(np.maximum(pixels, black) / black) * 120).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("convert", "fill"),
    [(np.array, 0), (np.array, np.nan), (np.int16, -32768), (as_bytes, 0)],
)
def test_a_lost_block_is_unobserved_and_never_dark(frame, convert, fill):
    header, pixels = frame
    damaged = convert(pixels)
    whole = view_of(header, damaged)
    damaged[96:128, 112:144] = fill
    view = view_of(header, damaged)
    lost = np.isnan(view.intensity) & (whole.mu > 0)
    assert 250 < lost.sum() < 450
    assert not view.mu[lost].any()
    assert np.nanmin(view.intensity - whole.intensity) > -0.1


def test_holes_that_a_stretch_clips_to_black_stay_observed(aia):
    header, pixels, view = aia
    picture = as_bytes(pixels, black=60)
    assert (picture[300:700, 300:700] == 0).mean() > 0.05
    assert (np.isnan(view_of(header, picture).intensity) & (view.mu > 0)).sum() == 0


@pytest.mark.parametrize(
    ("stretch", "limit"),
    [
        (lambda pixels: pixels / 20, 0.001),
        (lambda pixels: np.log10(pixels), 0.04),
        (lambda pixels: np.log(pixels / 200), 0.04),
        (lambda pixels: np.sqrt(pixels), 0.04),
        (lambda pixels: pixels**0.25, 0.06),
        (lambda pixels: as_bytes(pixels, black=10), 0.04),
        (lambda pixels: as_bytes(pixels, black=10) / 255, 0.04),
        (lambda pixels: (4 * np.sqrt(pixels)).clip(0, 255).astype(np.uint8), 0.04),
    ],
)
def test_stretches_of_a_real_image_give_the_same_view(aia, stretch, limit):
    header, pixels, view = aia
    assert np.nanstd(view.intensity[view.mu > 0.4]) > 0.25
    assert difference(view_of(header, stretch(pixels.clip(1))), view) < limit


def test_a_rotation_of_real_images(data):
    images = [disks.read(*load(path)) for path in sorted((data / "disks/aia").iterdir())[:28]]
    assert images[0].time == datetime(2017, 1, 3, 23, 0, 4)
    views = [project(image, 180) for image in images]
    band = np.abs(grid.latitudes(180))[:, None] < 45
    for low in (0.15, 0.35, 0.55, 0.75):
        ring = [np.median(v.intensity[band & (v.mu > low) & (v.mu < low + 0.2)]) for v in views]
        assert abs(np.mean(ring)) < 0.04
    merged = merge(views, [(images[-1].time - d.time).total_seconds() / 3600 for d in images])
    assert np.isfinite(merged.euv[15:165]).all()
    assert not merged.age[views[-1].mu > 0.41].any()
    steps = np.abs(merged.euv - np.roll(merged.euv, 1, axis=1))[30:150].mean(axis=0)
    assert steps.max() < 1.2 * steps[views[-1].mu[90] > 0.5].max()
    # The segmentation must take the map as it is, and not stretch it again.
    assert np.corrcoef(standardise_euv(merged.euv)[30], merged.euv[30])[0, 1] > 0.99999


def test_three_spacecraft_agree_where_they_overlap(data):
    earth, ahead, behind = (view_of(*load(p)) for p in sorted((data / "disks/triplet").iterdir()))
    for other in (ahead, behind):
        blended = (earth.mu > 0.3) & (other.mu > 0.3)
        assert abs(np.median((earth.intensity - other.intensity)[blended])) < 0.05
        both = (earth.mu > 0.5) & (other.mu > 0.5)
        assert np.corrcoef(earth.intensity[both], other.intensity[both])[0, 1] > 0.6


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("other/hmi.M_720s_nrt.20180820_090000_TAI.fits", "magnetogram"),
        ("half_year/aia_20170712_2038_0193.fits", "manoeuvre"),
    ],
)
def test_real_files_that_are_refused(data, name, reason):
    with pytest.raises(InputError, match=reason):
        disks.read(*load(data / "disks" / name))


@pytest.mark.parametrize("name", [EIT, "other/swap_lv1_20120101_001607.fits.gz"])
def test_other_instruments_have_aia_s_scale(data, aia, name):
    view = view_of(*load(data / "disks" / name))
    assert (np.isfinite(view.intensity).sum()) == pytest.approx((aia[2].mu > 0).sum(), rel=0.05)
    low, median, high = np.quantile(view.intensity[view.mu > 0.4], (0.25, 0.5, 0.75))
    assert abs(median) < 0.06
    assert 0.2 < high - low < 0.45


def jp2(pixels, header, prologue=""):
    stream = io.BytesIO()
    Image.fromarray(pixels[::-1]).save(stream, "JPEG2000")
    content = stream.getvalue()
    cards = "".join(f"<{key}>{value}</{key}>" for key, value in header.items())
    xml = f"{prologue}<meta><fits>{cards}</fits></meta>\0".encode()
    at = content.index(b"jp2c") - 4
    return content[:at] + struct.pack(">I4s", len(xml) + 8, b"xml ") + xml + content[at:]


def test_jpeg2000_returns_what_was_written(frame):
    header, pixels = frame[0], as_bytes(frame[1])
    content = jp2(pixels, header)
    assert content.startswith(jpeg2000.SIGNATURE)
    found_header, found = jpeg2000.read(content)
    assert found_header == header
    np.testing.assert_array_equal(found, pixels)


def test_bad_jpeg2000_is_refused(frame):
    header, pixels = frame[0], as_bytes(frame[1])
    content = jp2(pixels, header)
    size = content.index(b"jp2c") + 12
    for damaged, reason in (
        (content[:-2000], "truncated"),
        (content[:14], "no FITS header"),
        (content.replace(b"</fits>", b"<<fits>"), "damaged"),
        (content.replace(b"xml ", b"free"), "no FITS header"),
        (jp2(pixels, header, "<!DOCTYPE meta>"), "no FITS header"),
        (jp2(np.dstack([pixels] * 3), header), "colour"),
        (content[:size] + struct.pack(">II", 60_000, 60_000) + content[size + 8 :], "limit"),
    ):
        with pytest.raises(InputError, match=reason):
            jpeg2000.read(damaged)


def test_a_real_helioviewer_file(data):
    disk = disks.read(*jpeg2000.read((data / "disks" / JP2).read_bytes()))
    assert (disk.instrument, disk.wavelength, disk.stretched) == ("aia", 193, True)
    view = project(disk, 180)
    # That day's large hole lay north-east of the disk's centre.
    assert view.intensity[100:108, 162:170].mean() < -0.3 < view.intensity[72:80, 162:170].mean()
    assert np.isfinite(view.intensity[40:140, 130:230]).all()
