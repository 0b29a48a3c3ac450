"""Real processes that die, stop, collide and run out of space."""

import os
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest
import xarray as xr

import chdask
from benchmarks.archives import synthetic_archive
from tests.clusters import assert_closed
from tests.helpers import assert_same, cli, finish, results, small_disk, start, wait_for

MANY = 70


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """Enough dates to catch a run in the middle, and the undisturbed store of one worker."""
    folder = tmp_path_factory.mktemp("many")
    synthetic_archive(folder / "inputs", MANY, members=2)
    chdask.run(folder / "inputs", folder / "store", workers=1)
    return folder / "inputs", folder / "store"


def running(many, store, **options):
    """A run that has planned its dates and is computing them, and its worker processes."""
    process = start("run", many[0], "--store", store, "--workers", 2, **options)
    wait_for((store / "time/c.0").exists)
    children = psutil.Process(process.pid).children()
    return process, [child for child in children if "spawn_main" in " ".join(child.cmdline())]


def assert_gone(workers):
    assert len(workers) == 2
    wait_for(
        lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers), 30
    )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_driver_leaves_no_worker_and_no_wrong_date(many, store, stop):
    process, workers = running(many, store, start_new_session=True)
    wait_for(lambda: chdask.status(store)["dates"])
    (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)  # Ctrl-C reaches them all
    result = finish(process)
    assert_gone(workers)
    if stop != signal.SIGKILL:
        assert (result.code, "Stopped" in result.err, "Traceback" in result.err) == (
            1,
            True,
            False,
        ), result.err
    left = results(store)
    xr.testing.assert_equal(left, results(many[1]).sel(time=left["time"]))
    kept = MANY - chdask.run(store=store).computed["read"]
    # SIGKILL can come between the publishing of a date and of its fingerprint.
    assert kept <= left.sizes["time"] if stop == signal.SIGKILL else kept == left.sizes["time"]
    assert_same(store, many[1])


def test_a_killed_worker_a_second_run_and_a_reader_disturb_nothing(many, store):
    process, workers = running(many, store)
    second = cli("run", many[0], "--store", store)
    assert second.code == 4
    assert f"process {process.pid} " in second.err
    wait_for(lambda: chdask.status(store)["dates"])
    workers[0].kill()
    early = results(store)
    assert cli("status", store).code == 0
    assert finish(process).code == 0
    assert_same(store, many[1])
    xr.testing.assert_equal(early, results(store).sel(time=early["time"]))


def test_a_date_that_kills_its_worker_fails_alone(many, store):
    def fatal(given):
        if given["time"] == np.datetime64("2001-01-09", "s").astype(int):
            os.kill(os.getpid(), signal.SIGKILL)
        return {"lived": 1}

    lived = chdask.Variable("lived", ("time",), "int8", "1", "a test")
    stage = chdask.Stage("fatal", 1, chdask.Scope.DATE, fatal, (lived,), needs=("time",))
    options = {"method": "henney-harvey", "end": "2001-01-18", "workers": 2}
    summary = chdask.run(many[0], store, stages=[stage], **options)
    assert ([each["time"] for each in summary.failed], summary.dates) == (["2001-01-09T00:00"], 17)


def test_a_full_disk(files, reference, tmp_path):
    with small_disk(tmp_path, "20m"):
        store = tmp_path / "store"
        chdask.run(files, store, end="2020-03-01")
        (tmp_path / "filler").write_bytes(bytes(psutil.disk_usage(tmp_path).free - 350_000))
        result = finish(start("run", "--store", store))
        assert (result.code, "No space left" in result.err, "Traceback" in result.err) == (
            1,
            True,
            False,
        )
        xr.testing.assert_equal(results(store), results(reference).isel(time=[0]))
        (tmp_path / "filler").unlink()
        chdask.run(store=store)
        assert_same(store, reference)


def test_every_port_of_a_default_run_turns_strangers_away(many, store, tmp_path):
    script = (
        "import sys, chdask, dask.system; from chdask import progress; dask.system.CPU_COUNT = 2\n"
        "progress.tqdm.update = lambda *_: print(flush=True) or sys.stdin.read()\n"
        f"chdask.run('{many[0]}', '{store}')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], env=env, **pipes) as process:
        try:
            process.stdout.readline()
            assert_closed(process.pid, ports=5)  # the scheduler, two nannies and two workers
            (folder,) = tmp_path.glob(".chdask-cluster-*")
            assert folder.stat().st_mode & 0o077 == 0
        finally:
            process.kill()


def test_a_script_without_a_main_guard_runs_once(files, store, reference, tmp_path):
    (tmp_path / "script.py").write_text(
        f"import chdask\nprint('top')\nchdask.run('{files}', '{store}', workers=2)"
    )
    result = subprocess.run(
        [sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=180
    )
    assert (result.returncode, result.stdout) == (0, "top\n")
    assert_same(store, reference)


def test_workers_that_compile_at_once_share_a_cold_cache(files, store, reference, tmp_path):
    result = finish(
        start(
            "run",
            files,
            "--store",
            store,
            "--workers",
            2,
            env=os.environ | {"TMPDIR": str(tmp_path)},
        ),
        400,
    )
    assert result.code == 0, result.err
    assert list(tmp_path.glob("chdask-numba-*/*/*/*.nbi"))
    assert_same(store, reference)
