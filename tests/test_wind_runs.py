"""Measured wind in a run: what it redoes, what it may not see, and what is handed on."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from astropy.io import fits

import chdask
from tests.helpers import DAYS, assert_same, best_shift, cli, computed, results

HOURS = pd.date_range("2020-01-25", "2020-03-15", freq="h")
HEIGHTS = [1.6, 2.0, 2.5]


def write_wind(path, speed, hours=HOURS):
    table = pd.DataFrame({"time": HOURS, "speed": speed, "br": np.cos(np.arange(len(HOURS)) / 99)})
    table[table["time"].isin(hours)].to_csv(path, index=False)
    return path


def stream():
    return 450 + 100 * np.sin(np.arange(len(HOURS)) / 50)


@pytest.fixture(scope="module")
def maps(files):
    return [files / "euv", files / "magnetograms"]


@pytest.fixture(scope="module")
def judged(maps, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wind")
    chdask.run([*maps, write_wind(folder / "wind.csv", stream())], folder / "s.zarr", pfss=HEIGHTS)
    return folder / "s.zarr"


def test_errors_against_a_plain_calculation(judged):
    member = results(judged).isel(time=0, model=1)
    date, hour = member["time"].values, pd.Timedelta("1h")
    means = pd.Series(stream(), HOURS).resample("6h").mean()
    middles = (means.index - date) / hour + 3
    given = np.interp(middles, member["lead"].values / hour, member["wind_speed"])
    squares = pd.Series((given - means.values) ** 2, middles)
    for name, (first, last) in {
        "before": (-27, 0),
        "recurring": (-27, -20),
        "after": (0, 7),
    }.items():
        expected = np.sqrt(squares.loc[24 * first : 24 * last].mean())
        assert member[f"speed_error_{name}"] == pytest.approx(expected, rel=1e-3)


def test_a_growing_file_redoes_only_the_scores_that_it_touches(maps, judged, store, tmp_path):
    wind = write_wind(tmp_path / "wind.csv", stream(), HOURS[HOURS < "2020-03-10"])
    chdask.run([*maps, wind], store, pfss=HEIGHTS)
    write_wind(wind, stream(), HOURS[HOURS < "2020-03-12"])
    redone = computed(chdask.run(store=store))
    assert set(redone) <= {"verify", "classify"}
    assert 0 < redone["verify"] < DAYS
    write_wind(wind, stream())
    assert not computed(chdask.run(store=store))
    assert_same(store, judged)


def test_nothing_later_than_the_date_reaches_its_score(maps, judged, store, tmp_path):
    other = np.where(HOURS > "2020-03-01 12:00", 800, stream())
    chdask.run([*maps, write_wind(tmp_path / "wind.csv", other)], store, pfss=HEIGHTS)
    changed, first = results(store).isel(time=0), results(judged).isel(time=0)
    xr.testing.assert_equal(changed[["score", "rank"]], first[["score", "rank"]])
    assert (changed["speed_error_after"] > first["speed_error_after"] + 100).all()


def test_the_member_whose_wind_came_moves_up(maps, judged, store, tmp_path):
    date = results(judged).isel(time=0)
    last = date.sel(model=date["hole_score"].idxmin("model").item())
    table = {"speed": last["wind_speed"].values, "br": last["wind_polarity"].values}
    own = pd.DataFrame(table, pd.Index(date["time"].values + date["lead"].values, name="time"))
    own.resample("h").nearest().to_csv(tmp_path / "wind.csv")
    chdask.run([*maps, tmp_path / "wind.csv"], store, pfss=HEIGHTS)
    found = results(store).isel(time=0).sel(model=last["model"].item())
    assert found["wind_score"] == results(store)["wind_score"][0].max() > 0.97
    assert found["rank"] < len(HEIGHTS), "by the holes alone it is last"


def test_lazy_functions_give_the_numbers_of_a_run(judged):
    stored = results(judged)
    ds = chdask.extrapolate(chdask.open(judged)[["euv", "br"]], HEIGHTS)
    ds = chdask.verify(chdask.propagate(ds), judged.parent / "wind.csv")
    found = chdask.classify(chdask.match(chdask.segment(ds)))
    assert found["wind_speed"].chunks
    for name in ("model_open", "wind_speed", "speed_error_before", "score", "rank", "tier"):
        np.testing.assert_array_equal(found[name], stored[name], name)


def test_a_table_that_is_no_wind_is_passed_over(inputs, store):
    (inputs / "notes.csv").write_text("name,comment\nJo,checked\n")
    summary = chdask.run(inputs, store)
    assert (summary.exit_code, summary.passed_over) == (0, 1)


def test_omni_is_recognised_by_its_content(data, tmp_path, store):
    (tmp_path / "latest.txt").write_bytes(
        gzip.decompress((data / "wind/omni/omni2_2017.dat.gz").read_bytes())
    )
    inputs = [max((data / "disks/aia").iterdir()), *data.glob("wind/hmi/*2187*")]
    chdask.run([*inputs, tmp_path / "latest.txt"], store, pfss=[2.5])
    assert 50 < results(store)["speed_error_before"].item() < 150


def test_the_winner_is_handed_on(judged, tmp_path):
    date = results(judged).isel(time=-1)
    best = date.sel(model=date["rank"].idxmin("model").item())
    assert cli("rank", judged, "--best", "--date", "2020-03-03").out.endswith("br_20200303.fits\n")
    for form in ("magnetogram", "huxt"):
        written = cli(
            "export", judged, "--format", form, "--out", tmp_path / f"{form}.fits", "--json"
        )
        assert written.json["model"] == best["model"].item()
    field = chdask.read(tmp_path / "magnetogram.fits")
    assert field["time"] == date["time"]
    assert best_shift(field["br"], date["br"]) == 0
    np.testing.assert_allclose(field["br"], date["br"], atol=1e-3)
    speeds = fits.getdata(tmp_path / "huxt.fits")[1]
    assert 150 < speeds.min() < speeds.max() < 1000
    wrong = cli("export", judged, "--format", "huxt", "--member", "x", "--out", tmp_path / "x.fits")
    assert (wrong.code, "pfss-wcs-ss2.50" in wrong.err) == (2, True)


def test_compare_from_the_command_line(judged):
    found = cli("compare", judged, "--by", "source_surface", "--json").json
    assert found == json.loads(json.dumps(chdask.compare(chdask.open(judged), "source_surface")))
    assert {row["name"] for row in found["speed"]} == {"1.6", "2", "2.5", "persistence", "mean"}
    assert "persistence" in cli("compare", judged).out
