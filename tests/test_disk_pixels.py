"""The pixels of full-disk images: damage, stretches, real instruments and JPEG 2000."""

import io
import struct
from datetime import datetime

import numpy as np
import pytest
from PIL import Image

from chdask.errors import InputError
from chdask.imaging.merge import merge
from chdask.imaging.project import project
from chdask.readers import disks, jpeg2000
from chdask.segmentation.inputs import standardise_euv
from chdask.sphere import grid
from tests.frames import AIA, EIT, JP2, difference, load, view_of


@pytest.fixture(scope="module")
def aia(data):
    header, pixels = load(data / "disks" / AIA)
    return header, pixels, view_of(header, pixels)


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
