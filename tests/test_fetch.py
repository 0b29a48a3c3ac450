"""Which files are fetched, from a loopback mirror with the centres' layouts."""

import gzip
import os
from datetime import UTC, datetime

import pytest

from chdask.sources import download, picking
from chdask.sources.centres import CENTRES
from chdask.times import rotation_span
from tests.mirror import path_for
from tests.sites import CONTENT, DAY, HOUR, IMAGE, MINUTE, T0, good_quality, image, names, omni


def test_real_names_at_real_paths(site):
    paths = {
        "aia": "data/aia/synoptic/2023/03/26/H2300/AIA20230326_2302_0193.fits",
        "euvi": "data/ins_data/secchi/L0/a/img/euvi/20230326/20230326_000530_n4euA.fts",
        "suvi": "platforms/solar-space-observing-satellites/goes/goes18/l2/data/suvi-l2-ci195/2023/"
        "03/26/dr_suvi-l2-ci195_g18_s20230326T000000Z_e20230326T000400Z_v1-0-2.fits",
        "gong": "oQR/zqs/202303/mrzqs230326/mrzqs230326t0004c2269_340.fits.gz",
        "adapt": "adapt/maps/gong/2023/adapt40311_03k012_202303260200_i00013600n1.fts.gz",
        "hmi": "data/hmi/synoptic/hmi.Synoptic_Mr_small.2269.fits",
        "omni": "pub/data/omni/low_res_omni/omni2_2023.dat",
    }
    assert list(paths) == list(CENTRES)
    files = {name: site.put(path, CONTENT.get(name, IMAGE)) for name, path in paths.items()}
    got = site.fetch(" ".join(paths), datetime(2023, 3, 26))
    assert got.files == got.new == [site.cache / n / "2023" / f.name for n, f in files.items()]
    assert [path.read_bytes() for path in got.files] == [f.read_bytes() for f in files.values()]
    assert (got.problems, site.visible()) == ([], sorted(got.files))

    site.mend()
    again = site.fetch(" ".join(paths), datetime(2023, 3, 26))
    assert (again.files, again.new) == (got.files, [])
    assert [(r.path, r.status) for r in site.requests] == [("/" + paths["omni"], 304)]


def test_steps_count_from_1970_and_stay_within_the_span(site):
    assert (T0 - datetime(1970, 1, 1)) % (7 * HOUR) == HOUR  # steps begin at 6, 13 and 20 h
    files = {hour: site.add("aia", T0 + hour * HOUR) for hour in (0, 1, 2, 6, 7, 14, 15, 21)}
    site.put(path_for("aia", T0 + 13 * HOUR).replace("0193", "0171"), IMAGE)
    got = site.fetch("aia", T0 + HOUR, 20 * HOUR, 7 * HOUR)
    assert names(got.files) == names([files[1], files[6], files[14]])
    assert len(site.asked("fits")) == 3


@pytest.mark.parametrize("ranges", [True, False])
def test_euvi_gives_195_from_each_spacecraft(site, ranges):
    site.ranges = ranges
    other = image(256, WAVELNTH=171)
    passed = site.add("euvi", T0, other)
    ahead = site.add("euvi", T0 + 5 * MINUTE)
    later = site.add("euvi", T0 + 10 * MINUTE)
    behind = site.add("euvi", T0 + 6 * MINUTE, spacecraft="b")
    assert names(site.fetch("euvi").files) == names(site.visible()) == names([ahead, behind])
    (peek,) = site.asked(passed.name)
    assert (peek.sent < len(other) / 5) == ranges
    assert not site.asked(later.name)


def test_the_search_for_a_wavelength_is_bounded(site, monkeypatch):
    monkeypatch.setattr(picking, "MOST_HEADERS", 3)
    for minute in range(5):
        site.add("euvi", T0 + minute * MINUTE, image(WAVELNTH=304))
    assert site.fetch("euvi") == download.Fetched()
    assert len(site.asked("fts")) == 3


def test_suvi_comes_from_one_satellite_in_service(site):
    day = datetime(2025, 4, 5)
    site.add("suvi", day, goes=18)
    wanted = [site.add("suvi", day + n * DAY, goes=goes) for n, goes in enumerate((16, 18, 19))]
    assert names(site.fetch("suvi", day, 3 * DAY).files) == names(wanted)


def test_adapt_is_carrington_fixed_and_of_the_newest_version(site):
    site.add("adapt", T0, frame=1)
    versions = {v: site.add("adapt", T0 + 2 * HOUR, version=v) for v in ("03k", "04a", "044")}
    next_day = site.add("adapt", T0 + DAY, version="03k")
    assert names(site.fetch("adapt", span=9 * DAY).files) == names([next_day, versions["044"]])
    assert len(site.asked("/$")) == 1


def test_hmi_gives_the_rotations_that_overlap(site):
    files = {rotation: site.add("hmi", T0, rotation=rotation) for rotation in range(2185, 2188)}
    start, stop = rotation_span(2186)
    assert names(site.fetch("hmi", start, stop - start).files) == [files[2186].name]
    got = site.fetch("hmi", start - MINUTE, 60 * DAY)
    assert (names(got.files), got.problems) == (names(files.values()), [])
    assert len(site.asked("2188")) == 1


def test_omni_is_refreshed_and_survives_an_outage(site):
    source = site.add("omni", T0)
    os.utime(source, (1e9, 1e9))
    site.add("omni", datetime(2018, 1, 1))
    year = datetime(2017, 1, 1), 365 * DAY
    (path,) = site.fetch("omni", *year).new
    source.write_bytes(omni(5))
    assert site.fetch("omni", *year, have=[path.name]).new == [path]
    os.utime(source, (4e9, 4e9))
    assert site.fetch("omni", *year).new == []
    site.fail("omni", "html")
    got = site.fetch("omni", *year)
    assert (got.files, len(got.problems), path.read_bytes()) == ([path], 1, omni(5))
    site.mend()
    path.unlink()
    assert site.fetch("omni", *year, have=[path.name]).new == [path]


def test_a_bad_frame_gives_way_to_the_next(site):
    site.add("aia", T0, image(QUALITY=0x2000))
    good = site.add("aia", T0 + 2 * MINUTE)
    magnetogram = site.add("gong", T0, gzip.compress(image(QUALITY=1)))
    got = site.fetch("aia gong", accept=good_quality)
    assert names(got.files) == names(site.visible()) == names([good, magnetogram])
    assert not list(site.cache.rglob("*.part"))


@pytest.mark.parametrize(("eclipse", "found"), [(72, 1), (1440, 0)])
def test_an_eclipse_costs_few_downloads(site, eclipse, found):
    dark = image(8, QUALITY=0x2000)
    for minute in range(0, 1440, 6):
        site.add("aia", T0 + minute * MINUTE, dark if minute < eclipse else IMAGE)
    got = site.fetch("aia", accept=good_quality)
    assert (len(got.files), got.problems) == (found, [])
    assert len(site.asked("fits")) <= 8


def test_old_gaps_are_cheap_and_asked_about_once(site):
    files = [site.add("aia", T0 + days * DAY + 23 * HOUR) for days in (0, 400)]
    got = site.fetch("aia hmi", T0 - DAY, 1000 * DAY)
    assert (names(got.files), got.problems) == (names(files), [])
    assert len(site.asked("aia")) < 100
    site.mend()
    assert site.fetch("aia hmi", T0 - DAY, 1000 * DAY).files == got.files
    assert site.requests == []


def test_recent_gaps_are_asked_about_again_and_the_future_never(site):
    today = datetime.now(UTC).replace(tzinfo=None, hour=0, minute=0, second=0, microsecond=0)
    assert site.fetch("aia", today + 2 * DAY) == download.Fetched()
    assert site.requests == []
    assert site.fetch("aia", today - 3 * DAY, 9 * DAY) == download.Fetched()
    late = site.add("aia", today - 2 * DAY)
    assert names(site.fetch("aia", today - 3 * DAY, 9 * DAY).new) == [late.name]


def test_a_gap_holds_only_for_the_span_and_mirror_that_were_asked(site):
    file = site.add("aia", T0 + 20 * HOUR)
    assert download.fetch(["aia"], site.cache, T0, T0 + DAY, DAY, site.url + "/typo").files == []
    assert site.fetch("aia", span=12 * HOUR).files == []
    assert names(site.fetch("aia").files) == [file.name]


def test_a_garbled_gap_file_is_rebuilt(site):
    site.fetch("aia")
    (site.cache / "aia/.gaps.json").write_text('{"half')
    file = site.add("aia", T0)
    assert names(site.fetch("aia").files) == [file.name]


def test_files_that_the_store_has_are_not_fetched_again(site):
    taken = [site.add(name, T0) for name in ("aia", "hmi")]
    assert site.fetch("aia hmi", have=names(taken)) == download.Fetched()
    assert site.requests == []
