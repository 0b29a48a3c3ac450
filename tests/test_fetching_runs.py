"""Runs that download their own inputs, from a loopback mirror of real files."""

import gzip
import shutil
from datetime import datetime

import pytest

import chdask
from chdask.sources import following
from tests.helpers import ROOT, cli, results
from tests.mirror import Mirror, path_for


def publish(mirror, data, day):
    time = datetime(2017, 1, day, 23)
    image = data / f"disks/aia/AIA{time:%Y%m%d_%H%M}_0193.fits"
    mirror.put(path_for("aia", time), image.read_bytes())
    # No GONG map of 2017 is at hand, so one of 2018 gets that date.
    field = gzip.compress(redated(data / "outside/mrzqs181106t0004c2210_166.fits", time))
    mirror.put(path_for("gong", time), field)


def redated(path, time):
    return (
        path.read_bytes()
        .replace(b"2018-11-06", f"{time:%Y-%m-%d}".encode())
        .replace(b"00:04", f"{time:%H:%M}".encode())
    )


@pytest.fixture
def mirror(data, tmp_path, monkeypatch):
    monkeypatch.setattr(following, "now", lambda: datetime(2017, 1, 5))
    monkeypatch.setattr("chdask.sources.transfer.PAUSES_SECONDS", (0,))
    monkeypatch.setenv("no_proxy", "*")
    with Mirror(tmp_path / "mirror") as served:
        for day in (3, 4):
            publish(served, data, day)
        for year in (2016, 2017):
            wind = gzip.decompress((data / f"wind/omni/omni2_{year}.dat.gz").read_bytes())
            served.put(path_for("omni", datetime(year, 1, 1)), wind)
        yield served


def first_run(mirror, store):
    options = ["--start", "2017-01-03", "--pfss", "2.0,2.5", "--mirror", mirror.url]
    return cli("run", "--fetch", "aia,gong,omni", *options, "--store", store, "--json")


def test_a_timer_needs_only_the_store(mirror, data, store, monkeypatch):
    result = first_run(mirror, store)
    assert (result.code, result.json["dates"], result.json["unfetched"]) == (0, 2, [])
    assert results(store)["wind_score"].notnull().all()
    publish(mirror, data, 5)
    monkeypatch.setattr(following, "now", lambda: datetime(2017, 1, 6))
    shutil.rmtree(f"{store}.downloads")
    mirror.mend()
    result = cli("run", "--store", store, "--json")
    assert (result.code, result.json["dates"], result.json["computed"]["segment"]) == (0, 3, 1)
    assert {request.path[-26:] for request in mirror.asked(r"AIA.*fits")} == {
        "AIA20170105_2300_0193.fits"
    }


def test_a_centre_that_is_down_delays_only_its_own_files(mirror, store):
    mirror.fail("/omni/", 503)
    result = first_run(mirror, store)
    assert (result.code, result.json["dates"]) == (3, 2)
    assert {problem["source"] for problem in result.json["unfetched"]} == {"omni"}
    mirror.mend()
    result = cli("run", "--store", store, "--json")
    assert (result.code, result.json["computed"]["segment"]) == (0, 0)
    assert results(store)["wind_score"].notnull().all()


def test_fetch_fills_a_folder(mirror, tmp_path):
    arguments = ["fetch", "aia", tmp_path / "d", "--start", "2017-01-03", "--mirror", mirror.url]
    assert len(cli(*arguments, "--json").json["files"]) == 2
    assert "0 are new" in cli(*arguments).out
    assert cli("fetch", "soho", tmp_path / "d", "--start", "2017-01-03").code == 2


@pytest.mark.parametrize("name", ["today", "rotation"])
def test_the_pipelines(mirror, data, store, name):
    for rotation in (2185, 2186):
        chart = (data / f"wind/hmi/hmi.Synoptic_Mr_small.{rotation}.fits").read_bytes()
        mirror.put(path_for("hmi", datetime(2017, 1, 1), rotation=rotation), chart)
    summary = chdask.run(store=store, config=ROOT / f"pipelines/{name}.toml", mirror=mirror.url)
    assert (summary.dates, summary.rejected) == (2, [])
    assert results(store)["rank"].notnull().sum() == 2 * 4
