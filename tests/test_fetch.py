"""Downloads, from a loopback mirror with the centres' layouts."""

import asyncio
import gzip
import io
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

from chdask.errors import ChdaskError, UsageError
from chdask.sources import download, payloads, picking, transfer
from chdask.sources.centres import CENTRES
from chdask.sources.failures import FetchError
from chdask.times import rotation_span
from tests.mirror import Mirror, path_for

T0 = datetime(2017, 1, 3)
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


def image(size=64, **cards):
    buffer = io.BytesIO()
    pixels = np.random.default_rng(0).random((size, size), np.float32)
    fits.PrimaryHDU(pixels, fits.Header(cards)).writeto(buffer)
    return buffer.getvalue()


def omni(hours):
    return b"".join(b"2017   1 %2d" % hour + b" 999.9" * 52 + b"\n" for hour in range(hours))


IMAGE = image(WAVELNTH=195, QUALITY=0)
CONTENT = {"gong": gzip.compress(IMAGE), "adapt": gzip.compress(IMAGE), "omni": omni(3)}


def good_quality(path):
    return fits.getval(path, "QUALITY") == 0


class Site(Mirror):
    """A mirror, and a cache to fill from it."""

    def __init__(self, folder):
        super().__init__(folder / "mirror")
        self.cache = folder / "cache"

    def add(self, name, time, content=None, **layout):
        content = CONTENT.get(name, IMAGE) if content is None else content
        return self.put(path_for(name, time, **layout), content)

    def fetch(self, names, start=T0, span=DAY, cadence=DAY, **options):
        return download.fetch(
            names.split(), self.cache, start, start + span, cadence, self.url, **options
        )

    def visible(self):
        return sorted(path for path in self.cache.rglob("[!.]*") if path.is_file())

    def command(self, days):
        script = (
            "import sys, signal, datetime as d; from chdask.sources.download import fetch;"
            "signal.signal(signal.SIGINT, signal.default_int_handler);"
            f"start, day = d.datetime.fromisoformat('{T0}'), d.timedelta(1);"
            f"got = fetch(['aia'], sys.argv[1], start, start + {days} * day, day, '{self.url}');"
            "print(len(got.files), len(got.new), len(got.problems))"
        )
        return [sys.executable, "-c", script, str(self.cache)]


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(transfer, "PAUSES_SECONDS", (0, 0, 0))
    with Site(tmp_path) as site:
        yield site


def names(paths):
    return [path.name for path in paths]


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


@pytest.mark.parametrize("how", [503, 429, "html", "empty", "cut", "short", "drop"])
@pytest.mark.parametrize("what", ["fits$", "H0000/$"])
def test_a_passing_fault_is_retried(site, how, what):
    site.add("aia", T0)
    site.fail(what, how, times=2)
    got = site.fetch("aia")
    assert ([path.read_bytes() for path in got.files], got.problems) == ([IMAGE], [])


@pytest.mark.parametrize("name", ["aia", "euvi", "gong", "hmi", "omni"])
@pytest.mark.parametrize(
    ("how", "cause"), [("html", "HTML"), ("empty", "empty"), ("short", "cut short"), (403, "403")]
)
def test_a_bad_answer_is_neither_data_nor_a_gap(site, name, how, cause):
    file = site.add(name, T0)
    site.fail(file.name, how)
    got = site.fetch(name)
    (problem,) = got.problems
    assert (problem["source"], problem["url"]) == (name, f"{site.url}/{path_for(name, T0)}")
    assert cause in problem["reason"]
    assert got.files == site.visible() == []
    site.mend()
    assert names(site.fetch(name).new) == [file.name]


def test_a_damaged_file_is_reported_and_the_next_is_taken(site):
    damaged = site.add("aia", T0, IMAGE[:5760])
    good = site.add("aia", T0 + 2 * MINUTE)
    got = site.fetch("aia")
    assert names(got.files) == [good.name]
    assert [Path(problem["url"]).name for problem in got.problems] == [damaged.name]


def test_a_compressed_image_cut_anywhere_is_refused():
    buffer = io.BytesIO()
    pixels = np.random.default_rng(0).integers(0, 9999, (128, 128), np.int32)
    fits.CompImageHDU(pixels).writeto(buffer)
    whole = buffer.getvalue()
    payloads.require_whole("a.fits", whole)
    for size in range(0, len(whole) - 2880, 720):
        with pytest.raises(FetchError):
            payloads.require_whole("a.fits", whole[:size])


def test_real_files_pass_and_real_failures_do_not(data):
    for path in [*data.glob("disks/aia/*03_*"), *data.glob("disks/other/*.fits*")]:
        payloads.require_whole(path.name, path.read_bytes())
    table = gzip.decompress((data / "wind/omni/omni2_2017.dat.gz").read_bytes())
    payloads.require_whole("omni2_2017.dat", table)
    for day, cause in (("05", "cut short"), ("23", "HTML")):
        path = data / f"disks/broken/AIA201702{day}_2300_0193.fits"
        with pytest.raises(FetchError, match=cause):
            payloads.require_whole(path.name, path.read_bytes())


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_download_resumes_where_the_server_allows(site, ranges):
    site.ranges = ranges
    site.add("aia", T0)
    site.fail("fits", "cut", times=6 if ranges else 2)
    assert site.fetch("aia").files[0].read_bytes() == IMAGE
    assert (sum(request.sent for request in site.asked("fits")) == len(IMAGE)) == ranges


@pytest.mark.parametrize("revised", [False, True])
def test_a_later_call_resumes_unless_the_file_has_changed(site, revised):
    source = site.add("omni", T0, omni(20))
    os.utime(source, (1e9, 1e9))
    site.fail("omni", "cut", times=1)
    site.fail("omni", 503)
    assert site.fetch("omni").files == site.visible() == []
    site.mend()
    if revised:
        source.write_bytes(omni(20).replace(b"999.9", b"123.4"))
    assert site.fetch("omni").files[0].read_bytes() == source.read_bytes()
    assert [request.status for request in site.requests] == [200 if revised else 206]


@pytest.mark.parametrize(
    ("how", "cause"), [(503, "503"), ("html", "index"), ("drop", "reached"), ("hang", "silent")]
)
def test_a_centre_that_is_down_is_reported_once(site, monkeypatch, how, cause):
    if how == "hang":
        monkeypatch.setattr(transfer, "TIMEOUT_SECONDS", 0.5)
    aia, gong = site.add("aia", T0), site.add("gong", T0)
    site.fail("/aia/", how)
    got = site.fetch("aia gong", span=2000 * DAY)
    (problem,) = got.problems
    assert (problem["source"], names(got.files)) == ("aia", [gong.name])
    assert cause in problem["reason"]
    assert len(site.asked("/aia/")) <= 64
    site.mend()
    assert names(site.fetch("aia").files) == [aia.name]


def test_a_closed_port_is_one_problem(site):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        site.url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        (problem,) = site.fetch("euvi", span=500 * DAY).problems
    assert "refused" in problem["reason"]


def test_a_slow_centre_holds_up_no_other_and_gets_few_requests_at_once(site):
    for day in range(8):
        site.add("aia", T0 + day * DAY)
    site.add("gong", T0)
    everyone = threading.Barrier(download.AT_ONCE + 1, lambda: seen.extend(site.asked("aia")), 10)
    seen = []
    site.fail("/aia/", everyone.wait, times=download.AT_ONCE)
    site.fail("fits.gz", everyone.wait)
    assert len(site.fetch("aia gong", span=8 * DAY).files) == 9
    assert len(seen) == download.AT_ONCE


def test_old_files_that_always_fail_do_not_hold_up_new_ones(site):
    newest = [site.add("aia", T0 + day * DAY) for day in range(29)][-1]
    site.fail(r"AIA201701[012]", 403)
    assert newest.name in names(site.fetch("aia", span=29 * DAY).files)


def test_links_and_redirections_lead_nowhere_else(site, tmp_path):
    with Mirror(tmp_path / "other") as other:
        elsewhere = other.url.replace("127.0.0.1", "localhost")
        file = site.add("aia", T0)
        links = [f"{up}{file.name}" for up in ("../../../", "..%2F..%2F", f"{elsewhere}/", "/")]
        page = "".join(f'<a href="{link}">file</a>' for link in links)
        (file.parent / "index.html").write_text(page)
        site.fail("omni", f"{elsewhere}/omni2_2017.dat")
        got = site.fetch("aia omni")
    assert got.files == [site.cache / "aia/2017" / file.name]
    assert set(tmp_path.rglob("AIA*")) == {file, *got.files}
    assert "another host" in got.problems[0]["reason"]
    assert other.requests == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"names": ["aia", "eit"]}, "Choose from aia, euvi"),
        *(
            ({"mirror": url}, "http or https")
            for url in ("", "127.0.0.1:80", "file:///tmp", "http://", "http://127.0.0.1:port")
        ),
        ({"stop": T0}, "order"),
        ({"stop": datetime(9999, 1, 1)}, "100 years"),
        ({"cadence": timedelta(0)}, "a minute"),
        ({"cadence": MINUTE, "stop": T0 + 400 * DAY}, "500,000"),
    ],
)
def test_usage_errors(site, change, message):
    sound = {"names": ["aia"], "start": T0, "stop": T0 + DAY, "cadence": DAY, "mirror": site.url}
    with pytest.raises(UsageError, match=message):
        download.fetch(folder=site.cache, **sound | change)
    assert site.requests == []


def test_a_password_is_refused_and_not_repeated(site):
    site.url = site.url.replace("//", "//me:hunter2@")
    with pytest.raises(UsageError, match="netrc") as caught:
        site.fetch("aia")
    assert "hunter2" not in str(caught.value)


def test_a_cache_that_cannot_be_written_is_an_error(site):
    site.add("aia", T0)
    (site.cache / "aia").mkdir(parents=True)
    (site.cache / "aia/2017").touch()
    with pytest.raises(ChdaskError, match="Could not keep downloads"):
        site.fetch("aia")


def test_in_an_event_loop_and_in_a_thread(site, capsys):
    site.add("aia", T0)
    site.add("gong", T0)
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]

    async def cell():
        return site.fetch("aia")

    assert len(asyncio.run(cell()).new) == 1
    assert capsys.readouterr() == ("", "")
    with ThreadPoolExecutor() as pool:
        assert len(pool.submit(site.fetch, "gong", show_progress=True).result().new) == 1
    assert "1/1" in capsys.readouterr().err
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == handlers


def test_ctrl_c_keeps_what_has_arrived(site):
    stalled, whole = site.add("aia", T0), site.add("aia", T0 + DAY)
    site.fail(stalled.name, "stall")
    awaited = [site.cache / "aia/2017" / name for name in (whole.name, f".{stalled.name}.part")]
    with subprocess.Popen(site.command(2), stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not all(path.exists() for path in awaited):
            site.closing.wait(0.01)
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate()[1]
    assert names(site.visible()) == [whole.name]
    site.mend()
    assert [path.read_bytes() for path in site.fetch("aia", span=2 * DAY).new] == [IMAGE]


def test_two_processes_share_a_cache(site):
    for day in range(4):
        site.add("aia", T0 + day * DAY)
    site.fail("H0000/$", threading.Barrier(8, timeout=10).wait)
    processes = [subprocess.Popen(site.command(4), stdout=subprocess.PIPE) for _ in range(2)]
    counts = np.array([process.communicate()[0].split() for process in processes], int)
    assert counts.sum(axis=0).tolist() == [8, 4, 0]
    assert [path.read_bytes() for path in site.visible()] == [IMAGE] * 4
    assert len(site.asked("fits")) == 4
