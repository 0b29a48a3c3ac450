"""Kill a run with SIGKILL at a seeded moment, and check what is left.

`python -m tests.kills 200` is the soak test.
"""

import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr

import chdask
from chdask import demo
from tests.helpers import assert_same, results

SCENES = ("create", "append", "reprocess")
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "chdask.api",
        "chdask.archive.tasks",
        "chdask.segmentation.inference",
        "sunpy.coordinates",
        "zarr",
    ]
)


def _run(store, options, fatal, changes):
    """Count the changes to the store's files, and die at the `fatal` one."""

    def watch(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in ("os.rename", "os.mkdir", "os.rmdir")) and str(store) in str(
            arguments[0]
        ):
            changes.value += 1
            if changes.value == fatal:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    chdask.run(store=store, **options)


class Scene:
    """A run to disturb, with the stores before and after it."""

    def __init__(self, name, folder):
        self.store, self.before, self.after = (
            folder / each for each in ("store", "before", "after")
        )
        inputs = folder / "inputs"
        for day in range(3):
            demo.write_sun(demo.synthetic_sun(day), inputs)
        self.options = {"inputs": inputs} | ({"threshold": 0.4} if name == "reprocess" else {})
        if name == "append":  # an earlier date, a later one and a new member are still to come
            first = [path for path in inputs.glob("*/*0302*") if not path.name.endswith("_01.fits")]
            chdask.run(first, self.before)
        elif name == "reprocess":
            chdask.run(inputs, self.before)
            shutil.rmtree(inputs)
        code, self.changes = self._attempt(fatal=0, workers=None)
        assert code == 0
        self.store.rename(self.after)

    def _attempt(self, fatal, workers):
        shutil.rmtree(self.store, ignore_errors=True)
        if self.before.exists():
            shutil.copytree(self.before, self.store)
        changes = _CONTEXT.Value("i", 0, lock=False)
        process = _CONTEXT.Process(
            target=_run, args=(self.store, self.options | {"workers": workers}, fatal, changes)
        )
        process.start()
        process.join(180)
        process.kill()
        return process.exitcode, changes.value

    def kill_and_check(self, seed, workers=None):
        fatal = int(np.random.default_rng(seed).integers(1, self.changes + 1))
        assert self._attempt(fatal, workers)[0] == -signal.SIGKILL
        if self.before.exists() or (self.store / "zarr.json").exists():
            xr.open_zarr(self.store)["p_good"].load()
        if self.store.exists() and any(self.store.iterdir()):
            versions = [results(each) for each in (self.before, self.after) if each.exists()]
            left = results(self.store)
            for time in left["time"].values:
                dates = [
                    each.sel(time=time).dropna("model", subset=["rank"])
                    for each in (left, *versions)
                    if time in each["time"]
                ]
                assert any(dates[0].equals(each) for each in dates[1:]), f"{time} is wrong"
        assert chdask.run(store=self.store, **self.options).exit_code == 0
        assert_same(self.store, self.after)


if __name__ == "__main__":
    from tests import kills

    with tempfile.TemporaryDirectory() as folder:
        scenes = [kills.Scene(name, Path(folder, name)) for name in SCENES]
        for seed in range(int(sys.argv[1])):
            scenes[seed % len(scenes)].kill_and_check(seed, workers=2 if seed % 25 == 24 else None)
            print(f"kill {seed + 1}: no date was wrong, and the rerun ended equal", flush=True)
