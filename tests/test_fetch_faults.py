"""Downloads when servers fail, users err, or the process is disturbed."""

import asyncio
import gzip
import io
import os
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

from chdask.errors import ChdaskError, UsageError
from chdask.sources import download, payloads, transfer
from chdask.sources.failures import FetchError
from tests.mirror import Mirror, path_for
from tests.sites import (
    DAY,
    IMAGE,
    MINUTE,
    T0,
    names,
    omni,
)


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
