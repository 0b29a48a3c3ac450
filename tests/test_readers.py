"""Realistic headers over made-up pixels."""

import gzip
import warnings

import h5py
import numpy as np
import pytest
import xarray as xr
from astropy.io import fits
from hypothesis import given, settings
from hypothesis import strategies as st

import chdask
from chdask.errors import InputError
from chdask.readers import container
from chdask.sphere import grid
from tests.helpers import cap, cli, edit_fits, write_fits

CAR = grid.carrington_header(180) | {"DATE-OBS": "2010-07-13T20:00:00"}
CEA = {"CTYPE1": "CRLN-CEA", "CTYPE2": "CRLT-CEA"}
WSA_PLANES = ["Array 1: Open (1) and closed (0) regions", "Array 2: Photospheric Field (G)"]


def pattern(lat, lon):
    """A smooth field with no symmetry."""
    lat, lon = np.radians(lat)[:, None], np.radians(lon)
    return (20 * np.cos(lat) * (np.sin(lon - 1) + np.sin(2 * lon + lat)) + 9 * np.sin(lat)).astype(
        np.float32
    )


def sampled(rows, columns, first, sine=False):
    steps = (np.arange(rows) + 0.5) * 2 / rows - 1
    return pattern(
        np.degrees(np.arcsin(steps)) if sine else 90 * steps,
        first + np.arange(columns) * 360 / columns,
    )


TRUTH = sampled(180, 360, 0.5)
PRODUCTS = {
    "study": (sampled(180, 360, 174.5), {"OBSLON": 354.0, "OBSTIME": "2010/07/13_20:00:00"}),
    "gong": (
        sampled(180, 360, 166.5, True),
        CEA | {"LONG0": 166, "CDELT2": 0.0111111, "DATE-OBS": "2010-07-13", "TIME-OBS": "20:00"},
    ),
    "hmi": (
        sampled(360, 720, 160, True),
        CEA
        | {
            "CRVAL1": 795260.3,
            "CRPIX1": 360.4,
            "CDELT1": -0.5,
            "CDELT2": 0.006944,
            "CUNIT2": "sin(deg)",
            "CRDER1": "nan",
            "T_OBS": "2010.07.13_20:00:34_TAI",
        },
    ),
    "adapt": (
        np.stack([sampled(180, 360, 264.5)] * 3),
        {"CRLNGEDG": 264.0, "MAPLON": 84.0, "LATTYPE": 0, "MAPTIME": "2010-07-13T20:00:00"},
    ),
    "car": (sampled(180, 360, -179.5), CAR | {"CRVAL1": 0.0, "BUNIT": "Gauss"}),
    "tesla": (TRUTH * 1e-4, CAR | {"BUNIT": "T"}),
    "mirrored": (TRUTH[::-1, ::-1], CAR | {"CDELT1": -1.0, "CDELT2": -1.0, "BUNIT": "G"}),
    "nodes": (
        pattern(np.arange(-90, 91), np.arange(361)),
        CAR | {"CRPIX1": 181, "CRPIX2": 91, "BUNIT": "G"},
    ),
    "transposed": (
        TRUTH.T,
        CAR
        | {
            "CTYPE1": "CRLT-CAR",
            "CTYPE2": "CRLN-CAR",
            "CRPIX1": 90.5,
            "CRPIX2": 180.5,
            "CRVAL1": 0.0,
            "CRVAL2": 180.0,
            "BUNIT": "G",
        },
    ),
    "cea": (sampled(180, 360, 0.5, True), CAR | CEA | {"CDELT2": 2 / np.pi, "BUNIT": "Mx/cm^2"}),
    "bare_sine": (sampled(180, 360, 0.5, True), CAR | CEA | {"CDELT2": 1 / 90, "BUNIT": "G"}),
}


def product(folder, name, **changes):
    values, cards = PRODUCTS[name]
    cards = {key: value for key, value in (cards | changes).items() if value is not None}
    return write_fits(folder / f"{name}.fits", values, **cards)


def assert_is_truth(field):
    assert (
        np.abs(np.asarray(field) - TRUTH)[..., 30:150, :].max() < 0.35
    )  # half a degree off is 0.5


@pytest.mark.parametrize("name", PRODUCTS)
def test_each_product_lands_on_the_same_grid(tmp_path, name):
    ds = chdask.read(product(tmp_path, name))
    assert_is_truth(ds["br"])
    assert ds["time"] == np.datetime64("2010-07-13T20:00")
    assert ds["br"].dims == ("realisation", "lat", "lon")[name != "adapt" :]


def test_gzip_tiles_and_letter_case_change_nothing(tmp_path):
    plain = product(tmp_path, "hmi")
    (tmp_path / "A.FTS.GZ").write_bytes(gzip.compress(plain.read_bytes()))
    tiles = fits.CompImageHDU(
        *fits.getdata(plain, header=True), compression_type="GZIP_1", quantize_level=0
    )
    fits.HDUList([fits.PrimaryHDU(), tiles]).writeto(tmp_path / "tiles.Fits")
    for name in ("A.FTS.GZ", "tiles.Fits"):
        xr.testing.assert_equal(chdask.read(tmp_path / name), chdask.read(plain))


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("ghosts", [False, True])
def test_predictive_science_maps(tmp_path, transposed, ghosts):
    colat, lon = (np.arange(n + 1 + ghosts) - 0.5 * ghosts for n in (180, 360))
    values, axes = pattern(90 - colat, lon), [np.radians(lon), np.radians(colat)]
    with h5py.File(tmp_path / "br_cr2218.h5", "w") as file:
        file["Data"] = values.T if transposed else values
        file["dim1"], file["dim2"] = axes[::-1] if transposed else axes
    ds = chdask.read(tmp_path / "br_cr2218.h5", "magnetogram")
    assert_is_truth(ds["br"])
    assert ds["time"].values.astype("M8[D]") == np.datetime64("2019-06-15")


def test_aia_synoptic_maps(tmp_path):
    cards = {
        "CTYPE1": "Carrington Time",
        "CTYPE2": "Latitude",
        "CDELT1": 1.0,
        "CAR_ROT": 2311,
        "WAVELNTH": "193 = Fe XII",
    }
    path = write_fits(
        tmp_path / "CR2311.fits",
        sampled(540, 1800, 0.1) + 100,
        T_OBS="2026.5.12_21:56:1_TAI",
        **cards,
    )
    ds = chdask.read(path)
    assert_is_truth(ds["euv"] - 100)
    assert ds["time"] == np.datetime64("2026-05-12T21:55:24")
    assert "time_coverage_start" in ds.attrs


def test_wsa_goes_by_grid_and_comments(tmp_path):
    opened = cap(20, 10, 15, 90) | cap(-20, 200, 15, 90)
    field = np.where(cap(20, 10, 60, 90), 5.0, -5.0)
    cards = {
        "CARRLONG": 100.0,
        "GRID": 2.0,
        "PROVERS": "WSA_V4.5",
        "OBSER": "gong",
        "RADSS": 2.5,
        "REALIZ": 3,
    }
    ds = chdask.read(
        write_fits(tmp_path / "w.fits", np.stack([3 * opened, field]), WSA_PLANES, **cards)
    )
    assert ds["model"].item() == "wsa4.5-gong-2deg-ss2.50-r003"
    assert (ds["model_open"][0] != cap(20, 110, 15) * 1 - cap(-20, 300, 15)).mean() < 0.003


def test_sunpy_and_xarray_objects(tmp_path):
    import sunpy.map

    with warnings.catch_warnings(action="ignore"):
        assert_is_truth(chdask.read(sunpy.map.Map(product(tmp_path, "cea")))["br"])
    lat, lon = np.arange(89.75, -90, -0.5), np.arange(-179.75, 180, 0.5)
    array = xr.DataArray(pattern(lat, lon), {"Latitude": lat, "Longitude": lon}).T
    assert_is_truth(chdask.read(array, "magnetogram")["br"])
    assert_is_truth(chdask.read(array.to_dataset(name="br"))["br"])


def test_a_time_comes_from_the_file_or_is_asked_for(tmp_path):
    path = product(tmp_path, "car", **{"DATE-OBS": None, "DATE": "2012-01-01"})
    assert np.isnat(chdask.read(path)["time"].values)
    assert chdask.read(path, time="20100713")["time"] == np.datetime64("2010-07-13")
    assert "--time" in chdask.run(path, tmp_path / "s").rejected[0]["reason"]
    assert (
        chdask.run(path, tmp_path / "s", time="CR2099").waiting[0]["time"].startswith("2010-07-27")
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"BUNIT": None}, "--euv, --magnetogram"),
        ({"CRVAL1": None}, "CRVAL1 is missing"),
        ({"CTYPE1": None}, "no longitude origin"),
        ({"CTYPE1": "HPLN-TAN", "CTYPE2": "HPLT-TAN"}, "magnetogram of the disk"),
        ({"CTYPE1": "HGLN-CAR"}, "no Carrington"),
        ({"CDELT1": 0.5}, "partial map"),
        ({"CDELT2": 0.5}, "partial map"),
        ({"CRVAL2": 20.0}, "partial map"),
        ({"PC1_2": 0.1}, "rotated"),
        ({"DATE-OBS": "13/07/10"}, "not a time"),
    ],
)
def test_nothing_is_guessed(tmp_path, changes, message):
    with pytest.raises(InputError, match=f"car.fits: .*{message}"):
        chdask.read(product(tmp_path, "car", **changes))


def test_a_declaration_cannot_turn_a_magnetogram_into_euv(tmp_path):
    with pytest.raises(InputError, match="its header says magnetogram"):
        chdask.read(product(tmp_path, "gong"), "euv")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: b"", "empty"),
        (lambda content: b"<html>Not found</html>", "neither FITS nor HDF5"),
        (lambda content: content[:500], "truncated"),
        (lambda content: content[: len(content) // 2], "truncated"),
        (lambda content: gzip.compress(content)[:9000], "gzip is truncated"),
        (lambda content: content[:99_000].ljust(len(content), b"\0"), "half-copied"),
        (lambda content: content[:2880].ljust(len(content), b"\xff"), "100% of the map is NaN"),
        (
            lambda content: content.replace(
                b"=                  360", b"=           3600000000", 1
            ),
            "past the limit",
        ),
    ],
)
def test_damaged_files_are_refused_by_name(tmp_path, damage, message):
    path = product(tmp_path, "car")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=f"car.fits: .*{message}"):
        chdask.read(path)


@pytest.mark.parametrize("key", ["NAXIS", "ZNAXIS", "TFIELDS"])
def test_a_header_that_claims_a_million_axes_is_refused_unread(tmp_path, key):
    path = product(tmp_path, "car")
    fits.CompImageHDU(*fits.getdata(path, header=True, memmap=False)).writeto(path, overwrite=True)
    content = path.read_bytes()
    at = content.rindex(f"{key:8}= ".encode()) + 10
    path.write_bytes(content[:at] + b"%20d" % 10**6 + content[at + 20 :])
    with pytest.raises(InputError, match="claims 1,000,000 axes"):
        chdask.read(path)


def test_a_gzip_bomb_is_refused_before_memory_is_spent(tmp_path):
    import tracemalloc

    path, block = tmp_path / "bomb.fits.gz", gzip.compress(bytes(2**24))
    path.write_bytes(gzip.compress(product(tmp_path, "car").read_bytes()) + block * 200)
    tracemalloc.start()
    with pytest.raises(InputError, match="expands past"):
        chdask.read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < container.MAX_BYTES / 8


@pytest.mark.parametrize(
    ("plane", "value", "message"),
    [(1, 0, "open nowhere"), (1, 1, "open everywhere"), (1, np.nan, "NaN"), (0, 0, "NaN or zero")],
)
def test_invalid_models_are_refused(inputs, plane, value, message):
    def spoil(planes):
        planes[plane] = value
        return planes

    with pytest.raises(InputError, match=message):
        chdask.read(edit_fits(next(inputs.glob("models/*")), spoil))


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (cap(0, 0, 9) * 1.0 - cap(0, 90, 9), "-1 in a mask"),
        (TRUTH, "no hole mask"),
        (np.indices((180, 360)).prod(axis=0) % 2 * 1.0, "speckle"),
    ],
)
def test_doubtful_masks_are_refused(tmp_path, mask, message):
    with pytest.raises(InputError, match=message):
        chdask.read(write_fits(tmp_path / "m.fits", mask, **CAR), "holes")


@settings(max_examples=250)
@given(st.sampled_from(sorted(PRODUCTS)), st.data())
def test_fuzzed_headers_give_a_map_or_a_refusal(tmp_path_factory, name, data):
    path = product(tmp_path_factory.getbasetemp(), name)
    content = bytearray(path.read_bytes())
    values = st.one_of(
        st.integers(-(10**12), 10**12).map(str),
        st.floats().map(str),
        st.sampled_from(["0", "1", "-1", "T", "''", "'nan'", "(1, 2)", "1E999", "'9999-99-99'"]),
        st.text(max_size=12).map(repr),
    )
    for card in data.draw(
        st.lists(st.integers(0, content.index(b"END  ") // 80), min_size=1, max_size=3)
    ):
        content[80 * card + 10 : 80 * card + 80] = (
            data.draw(values).encode()[:70].rjust(20).ljust(70)
        )
    path.write_bytes(content)
    try:
        outcome = chdask.read(path)["br"].shape[-2:]
    except InputError as error:
        outcome = str(error).partition(": ")[0]
    assert outcome in ((180, 360), str(path))


def test_inspect(tmp_path):
    found = cli("inspect", product(tmp_path, "hmi"), "--plot", tmp_path / "map.png", "--json").json
    assert (found["product"], found["first_longitude"], found["rows"]) == (
        "hmi",
        160,
        "even in sine latitude",
    )
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
