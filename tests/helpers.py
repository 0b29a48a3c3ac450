import contextlib
import io
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import xarray as xr
from astropy.io import fits

import chdask
from chdask.sphere import grid

DAYS = 3
ROOT = Path(__file__).parent.parent
CHDASK = [sys.executable, "-m", "chdask"]


def cli(*arguments):
    """Run a command in this process."""
    from chdask.cli import main

    out, err, code = io.StringIO(), io.StringIO(), 0
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        mock.patch.object(sys, "argv", ["chdask", *map(str, arguments)]),
        mock.patch.object(signal, "signal"),
        mock.patch("logging.Logger.addHandler"),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    result = SimpleNamespace(code=code, out=out.getvalue(), err=err.getvalue())
    result.json = json.loads(result.out) if "--json" in arguments else None
    return result


def start(*arguments, **options):
    """Start a command as a process of its own."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*CHDASK, *map(str, arguments)], **pipes, **options)


def finish(process, timeout=180):
    try:
        out, err = process.communicate(timeout=timeout)
    finally:
        process.kill()
    return SimpleNamespace(code=process.returncode, out=out, err=err)


def wait_for(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return found


@contextlib.contextmanager
def small_disk(folder, size):
    mount = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def golden_store(number, folder):
    """The store of format `number` that a release wrote, unpacked into `folder`."""
    shutil.unpack_archive(ROOT / f"tests/golden/store-{number}.zip", folder)
    return folder


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def results(store):
    return chdask.open(store).compute(scheduler="sync")


def assert_same(store, reference):
    xr.testing.assert_equal(results(store), results(reference))


def computed(summary):
    return {stage: count for stage, count in summary.computed.items() if count}


def cap(lat, lon, radius, rows=180):
    """The cells within `radius` degrees of a point."""
    cells = grid.unit_vectors(grid.latitudes(rows)[:, None], grid.longitudes(rows))
    return cells @ grid.unit_vectors(np.array(lat), np.array(lon)) >= np.cos(np.radians(radius))


def polarity_map(*holes):
    """An int8 map from (lat, lon, radius, sign) tuples."""
    signed = np.zeros((180, 360), np.int8)
    for *place, sign in holes:
        signed[cap(*place)] = sign
    return signed


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def write_fits(path, values, comments=(), **cards):
    header = fits.Header({key.replace("__", "-"): value for key, value in cards.items()})
    for comment in comments:
        header.add_comment(comment)
    path.parent.mkdir(parents=True, exist_ok=True)
    fits.PrimaryHDU(values, header).writeto(path, overwrite=True)
    return path


def edit_fits(path, change=None, to=None, **cards):
    values, header = fits.getdata(path, header=True, memmap=False)
    header.update({key.replace("__", "-"): value for key, value in cards.items()})
    fits.writeto(to or path, change(values) if change else values, header, overwrite=True)
    return to or path


def best_shift(first, second):
    """The roll of `second`, in cells, at which two fields agree best."""
    a, b = (np.nan_to_num(np.asarray(each)[30:150]).clip(-30, 30) for each in (first, second))
    match = np.fft.irfft((np.fft.rfft(a) * np.fft.rfft(b).conj()).sum(axis=0))
    return (match.argmax() + 180) % 360 - 180
