"""Kill a run, or cut its power, at a seeded moment, and check what is left."""

import itertools
import multiprocessing
import os
import shutil
import signal
import sys
from dataclasses import replace

import numpy as np
import xarray as xr

import chdask
from chdask import demo
from chdask.engine import dispatch
from chdask.store.bucket import Bucket
from tests import buckets, power
from tests.helpers import assert_same, golden_store, results

SCENES = ("create", "append", "reprocess", "migrate")
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["chdask.api", "chdask.readers.load", "chdask.segmentation.inference", "tests.kills", "zarr"]
)


def _run(store, options, environment, fatal, changes):
    """Count the changes to the store's files or objects, and die at the `fatal` one."""
    os.environ.update(environment)
    # Commits go by dates, not by the clock, so that each attempt makes the same changes.
    dispatch.COMMIT_SECONDS, dispatch.COMMIT_DATES = (np.inf, np.inf), 2
    count, put = itertools.count(1), Bucket._put

    def change():
        changes.value = number = next(count)
        if number == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    def watch(event, arguments):
        if event in ("os.rename", "os.remove", "os.mkdir") and str(store) in str(arguments[0]):
            change()

    Bucket._put = lambda *arguments: change() or put(*arguments)
    sys.addaudithook(watch)
    chdask.run(store=store, **options)


class Scene:
    """A run to disturb, with the stores before and after it."""

    def __init__(self, name, folder):
        self.local, self.before, self.after = (folder / n for n in ("store", "before", "after"))
        inputs = folder / "inputs"
        for sun in map(demo.synthetic_sun, range(3)):
            demo.write_sun(replace(sun, models=sun.models[:3]), inputs)
        self.options = {"inputs": inputs} | ({"threshold": 0.4} if name == "reprocess" else {})
        if name == "append":  # an earlier date, a later one and a new member are still to come
            first = [path for path in inputs.glob("*/*0302*") if not path.name.endswith("_01.fits")]
            chdask.run(first, self.before)
            for path in first:
                path.unlink()
        elif name == "reprocess":
            chdask.run(inputs, self.before)
            shutil.rmtree(inputs)
        elif name == "migrate":
            golden_store(1, self.before)
            self.options = {}
        self._reset(on_s3=False)
        self.disk = power.Disk(self.local)
        with self.disk.recording():
            chdask.run(store=self.local, **self.options)
        self.local.rename(self.after)
        self.versions = [results(each) for each in (self.before, self.after) if each.exists()]
        self._changes = {}

    def _reset(self, on_s3):
        shutil.rmtree(self.local, ignore_errors=True)
        if on_s3:
            return buckets.upload(self.before, buckets.new_url())
        return shutil.copytree(self.before, self.local) if self.before.exists() else self.local

    def _attempt(self, fatal, on_s3, workers=None):
        store, changes = self._reset(on_s3), _CONTEXT.Value("i", 0, lock=False)
        aws = {key: value for key, value in os.environ.items() if key.startswith("AWS_")}
        options = self.options | {"workers": workers}
        process = _CONTEXT.Process(target=_run, args=(store, options, aws, fatal, changes))
        process.start()
        process.join(180)
        process.kill()
        assert process.exitcode == (-signal.SIGKILL if fatal else 0), process.exitcode
        return store, changes.value

    def kill_and_check(self, seed, on_s3=False, workers=None):
        if on_s3 not in self._changes:
            self._changes[on_s3] = self._attempt(0, on_s3)[1]
        fatal = int(np.random.default_rng(seed).integers(1, self._changes[on_s3]))
        self._check(self._attempt(fatal, on_s3, workers)[0])

    def cut_and_check(self, moment, seed):
        self.disk.cut(moment, np.random.default_rng(seed))
        if moment == len(self.disk.log):  # a run that has ended loses nothing
            assert_same(self.local, self.after)
            assert chdask.status(self.local, verify=True)["damaged"] == []
        self._check(self.local)

    def _check(self, store):
        if store == self.local and (store / "zarr.json").exists():
            assert (xr.open_zarr(store)["time"].dt.year == 2020).all()
        if store != self.local or (store.exists() and any(store.iterdir())):
            left = results(store).drop_vars("stale", errors="ignore")
            for time in left["time"].values:
                date = left.sel(time=time).dropna("model", subset=["rank"])
                wholes = (
                    each.sel(time=time).dropna("model", subset=["rank"])
                    for each in self.versions
                    if time in each["time"]
                )
                assert any(_agree(date, whole) for whole in wholes), f"{time} is wrong"
            if self.before.exists() and not np.isin(self.versions[0]["time"], left["time"]).all():
                assert chdask.status(store, verify=True)["damaged"], "a hidden date is reported"
        summary = chdask.run(store=store, **self.options)
        assert summary.failed == summary.rejected == []
        assert_same(store, self.after)
        assert chdask.status(store, verify=True)["damaged"] == []


def _agree(date, whole):
    """A date that is carried forward has blanks for newer variables until it is redone."""
    return all(
        date[name].equals(whole[name]) if name in whole else date[name].isnull().all()
        for name in date.data_vars
    )
