"""Real maps after the edits that sunpy and common recipes make: the same Sun, or a refusal."""

import functools
import warnings

import astropy.units as u
import numpy as np
import pytest
from astropy.io import fits
from hypothesis import event, example, given, settings
from hypothesis import strategies as st

import chdask
from chdask.errors import InputError
from chdask.sphere import filters
from tests.test_readers import product

MAPS = {
    "gong": "outside/mrzqs181106t0004c2210_166.fits",
    "hmi": "outside/hmi.Synoptic_Mr_small.2254.fits",
    "old hmi": "outside/hmi.Synoptic_Mr_small.2099.fits",
    "daily hmi": "outside/hmi.mrdailysynframe_small_720s.20181106_120000_TAI.data.fits",
    "adapt": "outside/adapt41311_03k012_202212260000_i00005600n1.fts.gz",
    "mdi": "faults/mdi_old_cr1922.fits",
    "euv": "outside/E11_14days.fits",
}


@functools.cache
def original(path):
    """A real header over its pixels, smoothed: sunpy's resample would alias the fine field."""
    with warnings.catch_warnings(action="ignore"), fits.open(path) as hdus:
        hdus.verify("silentfix+ignore")
        values, cards = hdus[0].data, dict(hdus[0].header)
    cards = {key: cards[key] for key in cards if key not in ("COMMENT", "HISTORY", "")}
    values = values[0] if values.ndim == 3 else values
    smooth = filters.gaussian(np.nan_to_num(values, nan=np.nanmedian(values)), len(values) / 180)
    return np.where(np.isnan(values), np.nan, smooth), cards


class Edited:
    """Pixels and keywords, as a sunpy map holds them."""

    def __init__(self, path):
        values, cards = original(path)
        self.data, self.meta, self.mask = values.copy(), dict(cards), None

    def roll(self, columns):
        """Roll the pixels, and move the reference longitude with them."""
        self.data = np.roll(self.data, columns, axis=1)
        degrees = columns * 360 / self.data.shape[1]
        self.meta["CRVAL1"] += degrees if self.meta["CRVAL1"] > 36_000 else -degrees

    def resample(self, rows, columns):
        import sunpy.map

        axes = {"CTYPE1": "CRLN-CAR", "CTYPE2": "CRLT-CAR", "CUNIT1": "deg", "CUNIT2": "deg"}
        kept = [f"{key}{n}" for key in ("CRPIX", "CDELT") for n in (1, 2)]
        with warnings.catch_warnings(action="ignore"):
            plain = sunpy.map.GenericMap(self.data, axes | {key: self.meta[key] for key in kept})
            small = plain.resample([columns, rows] * u.pix)
        self.data = small.data
        self.meta |= {key: small.meta[key] for key in kept}

    def crop(self, axis, share):
        cut = int(share * self.data.shape[-axis])
        self.data = self.data[:, cut:-cut] if axis == 1 else self.data[cut:-cut]
        self.meta[f"CRPIX{axis}"] -= cut

    def flip(self):
        self.data = self.data[::-1]
        self.meta["CRPIX2"] = len(self.data) + 1 - self.meta["CRPIX2"]
        self.meta["CDELT2"] *= -1

    def rescale(self):
        if self.meta.get("BUNIT") != "mT":
            self.data, self.meta["BUNIT"] = self.data / 10, "mT"

    def repair(self):
        """What pfsspy does to make a sine-latitude header standard."""
        if abs(self.meta["CDELT2"]) < 0.05:
            self.meta["CDELT2"] *= 180 / np.pi
        self.meta |= {"CUNIT1": "deg", "CUNIT2": "deg", "CDELT1": abs(self.meta["CDELT1"])}

    def fill(self, value):
        self.data = np.nan_to_num(self.data, nan=value)


def field(edited):
    kind = "euv" if "MJD-OBS" in edited.meta else None
    (values,) = chdask.read(edited, kind).data_vars.values()
    return values.values


def assert_same_sun(found, expected):
    """The large-scale pattern and its strength are kept, and no shift or stretch fits better."""
    seen = np.isfinite(found) & np.isfinite(expected)
    a, b = (filters.gaussian(np.where(seen, each, 0), 2)[10:170] for each in (found, expected))
    errors = {
        shift: np.abs(np.roll(a, shift, (0, 1)) - b).mean()
        for shift in ((0, 0), (0, 2), (0, -2), (2, 0), (-2, 0))
    }
    assert min(errors, key=errors.get) == (0, 0)
    assert errors[0, 0] < 0.3 * np.abs(b).mean()


EDITS = st.one_of(
    st.tuples(st.just("roll"), st.integers(1, 359)),
    st.tuples(st.just("resample"), st.sampled_from([144, 180, 288]), st.sampled_from([240, 360])),
    st.tuples(st.just("crop"), st.sampled_from([1, 2]), st.sampled_from([0.01, 0.067, 0.1, 0.25])),
    st.tuples(st.just("fill"), st.sampled_from([0.0, -9999.0])),
    st.sampled_from([("flip",), ("rescale",), ("repair",)]),
)


@settings(max_examples=300)
@example(
    name="daily hmi", edits=[("resample", 144, 240), ("fill", -9999.0), ("resample", 180, 240)]
)
@given(st.sampled_from(sorted(MAPS)), st.lists(EDITS, min_size=1, max_size=3))
def test_edits_give_the_same_sun_or_a_refusal(data, name, edits):
    edited = Edited(data / MAPS[name])
    expected = field(edited)
    for method, *arguments in edits:
        if (name, method) != ("euv", "rescale"):
            getattr(edited, method)(*arguments)
    try:
        found = field(edited)
    except InputError:
        event("refused")
        return
    event("read")
    assert_same_sun(found, expected)


@pytest.mark.parametrize("name", ["gong", "hmi", "old hmi", "daily hmi", "adapt", "euv"])
def test_resampled_and_repaired_maps_are_read(data, name):
    edited = Edited(data / MAPS[name])
    expected = field(edited)
    edited.resample(90, 180)
    assert_same_sun(field(edited), expected)
    edited.repair()
    assert_same_sun(field(edited), expected)


@pytest.mark.parametrize("name", ["gong", "hmi", "old hmi", "adapt"])
@pytest.mark.filterwarnings("ignore")
def test_sunpys_own_classes_resampled_and_saved(data, tmp_path, name):
    import sunpy.map

    solar_map = sunpy.map.Map(*original(data / MAPS[name])).resample([240, 120] * u.pix)
    solar_map.save(tmp_path / "small.fits")
    for found in (solar_map, tmp_path / "small.fits"):
        assert_same_sun(chdask.read(found)["br"].values, field(Edited(data / MAPS[name])))


@pytest.mark.parametrize(
    ("name", "keyword"), [("gong", "LONG0"), ("adapt", "CRLNGEDG"), ("hmi", "LON_LAST")]
)
def test_a_stale_keyword_is_named_with_the_wcs(data, name, keyword):
    edited = Edited(data / MAPS[name])
    edited.roll(166)
    with pytest.raises(InputError, match=f"{keyword} = .* and the WCS .* different left edges"):
        field(edited)


def test_a_chart_cut_to_60_degrees_is_not_stretched(data):
    edited = Edited(data / MAPS["hmi"])
    edited.repair()
    edited.crop(2, 0.067)
    with pytest.raises(InputError, match="partial map"):
        field(edited)


def test_a_reference_point_off_the_equator_is_refused(tmp_path):
    with pytest.raises(InputError, match="oblique"):
        chdask.read(product(tmp_path, "car", CRPIX2=1, CRVAL2=-89.5))
