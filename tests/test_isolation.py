"""One bad folder, date, cache entry or disk costs only itself, and ends in a remedy."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import chdask
from chdask.corona import boundary
from chdask.segmentation import inputs as network_inputs
from tests.helpers import CHDASK, DAYS, ROOT, assert_same, cli, finish, small_disk, start

COUNT_HOLES = "from chdask.matching.cluster import *; m = np.eye(180, 360, 9, 'i1'); m[80] = 0; "
COUNT_HOLES += "print(cluster(m).cluster.max() + 1)"


def test_a_damaged_or_outdated_kernel_cache_is_compiled_again(tmp_path):
    code = shutil.copytree(ROOT / "chdask", tmp_path / "chdask")

    def clusters():
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-c", COUNT_HOLES]
        return int(subprocess.check_output(command, cwd=tmp_path, env=env))

    assert clusters() == 1
    cached = sorted(tmp_path.glob("cache/*/*/*.nb?"))
    for path in cached[::3]:
        path.write_bytes(b"")
    assert clusters() == 1
    assert sum(path.stat().st_size == 0 for path in cached) < len(cached[::3])
    kernels = code / "sphere/run_kernels.py"  # whose `join` a kernel of another file calls
    uniting = "parent[max(first, second)] = min(first, second)"
    kernels.write_text(kernels.read_text().replace(uniting, "pass"))
    assert clusters() > 2


def test_a_folder_that_cannot_be_listed(inputs, store, reference):
    (inputs / "closed").mkdir(mode=0)
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.getuid() == 0)
    result = subprocess.run(
        [*as_a_user, *CHDASK, "run", inputs, "--store", store], capture_output=True, text=True
    )
    assert result.returncode == 3, result.stderr
    assert "closed: it is a folder whose files cannot be listed. Change its mode" in result.stdout
    assert_same(store, reference)


@pytest.mark.parametrize(
    ("module", "function", "error", "remedy"),
    [
        (network_inputs, "channels", MemoryError, "fewer workers"),
        (boundary, "boundary_field", np.linalg.LinAlgError, "Check the date's inputs"),
    ],
)
def test_an_error_on_one_date(files, store, suns, monkeypatch, module, function, error, remedy):
    works = getattr(module, function)

    def fails_once(*maps):
        if np.array_equal(maps[-1], suns[1].br):
            raise error
        return works(*maps)

    monkeypatch.setattr(module, function, fails_once)
    summary = chdask.run(files, store, pfss=[2.5] if module is boundary else [])
    (failed,) = summary.failed
    assert (failed["time"], summary.dates) == ("2020-03-02T12:00", DAYS - 1)
    assert remedy in failed["reason"]


def test_a_full_disk_during_export(reference, tmp_path):
    with small_disk(tmp_path, "200k"):
        result = finish(start("export", reference, "--out", tmp_path / "a.nc", "--variables", "br"))
        assert (result.code, list(tmp_path.iterdir())) == (1, [])
    assert "No space left on device. Check the free space" in result.err
    assert "Traceback" not in result.err


@pytest.mark.parametrize("command", ["rank", "report --out r", "export --out a.nc"])
def test_a_damaged_cube_is_named(done, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    os.truncate(done / f"hole_probability/c.{DAYS - 1}.0.0", 30)
    name, *options = command.split()
    result = cli(name, done, *options)
    assert (result.code, "is damaged" in result.err, "--verify" in result.err) == (1, True, True)


def test_inspect_replaces_a_picture_only_when_told(files, tmp_path):
    (picture := tmp_path / "mine.png").write_text("mine")
    command = ("inspect", files / "euv/euv_20200301.fits", "--plot", picture)
    assert (cli(*command).code, picture.read_text()) == (2, "mine")
    assert cli(*command, "--overwrite").code == 0
    assert picture.read_bytes().startswith(b"\x89PNG")
