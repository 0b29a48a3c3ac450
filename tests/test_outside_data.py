"""Real files from other instruments and codes."""

import numpy as np
import pytest
from astropy.io import fits

import chdask
from chdask.errors import InputError
from tests.helpers import ROOT, best_shift, cli, iou

KINDS = {"E11_14days.fits": "euv", "ofm_r0.h5": "model"}


def read(data, pattern):
    path = next((data / "outside").glob(pattern))
    return chdask.read(path, KINDS.get(path.name, "magnetogram" if path.suffix == ".h5" else None))


def test_every_map_reads_or_is_rightly_refused(data):
    refused = {}
    for path in (data / "outside").glob("*"):
        try:
            assert read(data, path.name).sizes["lon"] == 360
        except InputError as error:
            refused[path.name] = str(error)
    assert refused.keys() == {"2022-02-24T22Z.wsa.gong.fits", "mdi_synoptic.header"}
    assert "WSA velocity file" in refused["2022-02-24T22Z.wsa.gong.fits"]


@pytest.mark.parametrize(
    "pair",
    [
        ("hmi.Synoptic*2254*", "mrzqs_c2254*"),
        ("hmi.Synoptic*2254*", "fitsfile.fits"),
        ("hmi.mrdaily*", "mrzqs181106*"),
        ("hmi.Synoptic*2218*", "hmi_synoptic*h5"),
        ("hmi.Synoptic*2218*", "br_r0.h5"),
    ],
)
def test_two_sources_of_one_rotation_line_up(data, pair):
    assert abs(best_shift(*(read(data, each)["br"] for each in pair))) <= 1


def test_the_studys_frame_and_mdis_line_up_with_hmi(data, tmp_path):
    hmi = read(data, "hmi.Synoptic*2099*")["br"]
    assert (
        abs(best_shift(hmi, chdask.read(next(data.glob("study/Data/photomap/*20100803*")))["br"]))
        <= 1
    )
    header = fits.Header.fromtextfile(data / "outside/mdi_synoptic.header")
    fits.writeto(
        tmp_path / "mdi.fits", fits.getdata(next(data.glob("outside/*2099*"))), header, "silentfix"
    )
    mdi = chdask.read(tmp_path / "mdi.fits")
    assert (mdi.attrs["product"], best_shift(hmi, mdi["br"])) == ("mdi", 0)


def test_the_two_adapt_frames_read_equal(data):
    np.testing.assert_array_equal(read(data, "adapt403*")["br"], read(data, "adapt413*")["br"])


def test_another_instruments_euv(data):
    euv = read(data, "E11*")
    gong, hmi = (
        chdask.segment(chdask.combine(euv, read(data, each)))["hole_mask"]
        for each in ("mrzqs_c2254*", "hmi.Synoptic*2254*")
    )
    agreement = iou(gong.values == 1, hmi.values == 1)
    print(f"figure: rotation 2254 with GONG and with HMI, IoU {agreement:.3f}")
    assert agreement >= 0.85
    for mask in (gong, hmi):
        assert mask.sel(lat=slice(-90, -78)).mean() > 0.8
        assert mask.sel(lat=slice(-58, -45), lon=slice(225, 255)).mean() > 0.4
        assert mask.sel(lat=slice(50, 60)).mean() < 0.03
        assert mask.sel(lat=slice(-63, -55), lon=slice(0, 180)).mean() < 0.03


def test_the_public_data_pipeline(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, name in (("euv", "E11_14days.fits"), ("magnetograms", "mrzqs_c2254.fits")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / name).symlink_to(data / "outside" / name)
    assert cli("run", "--config", ROOT / "pipelines/public_data.toml").code == 0
    found = cli("rank", "public.zarr", "--json").json["dates"][0]
    assert sorted(member["model"] for member in found["members"]) == [
        f"pfss-gong-ss{h}" for h in ("1.80", "2.00", "2.50")
    ]
    assert "WSA members only" in found["notes"][-1]
