"""Whatever happens to the files, the store ends equal to a simple model of what should count."""

import os
import shutil

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

import chdask
from chdask.engine import forgetting, runner, status
from chdask.engine.stage import Scope, Stage
from chdask.settings import configure
from chdask.sphere import grid
from chdask.stages import files, read
from chdask.variables import SCORE, Variable
from tests import buckets
from tests.helpers import write_fits
from tests.test_readers import WSA_PLANES

NOISE = np.random.default_rng(0).uniform(-0.01, 0.01, (18, 36))
HOURS = (0, 8, 24, 30)
SERIES = ("euv", "euv", "br", "br", 1, 2)


def weigh(given):
    """A result that shows the EUV map, the member's map and the setting that went into it."""
    euv, own = given["euv"].max().round(), given["model_br"].max(axis=(1, 2)) / 8
    return {"weight": 1000 * euv + own + given.setting("level_set_steps") / 4}


WEIGH = Stage(
    "weigh", 1, Scope.MEMBER, weigh, (Variable("weight", SCORE, "float32", "1", "a test"),),
    needs=("euv", "model_br"), settings=("level_set_steps",),
)  # fmt: skip
GRAPH = (files.FILES, read.EARTH, read.EUV, read.FIELD, read.MODELS, WEIGH)


def day_and_time(hour):
    return f"2020-03-{1 + hour // 24:02}T{hour % 24:02}:00"


def member(number):
    return f"wsa-unknown-10deg-ss0.00-r{number:03}"


class History(RuleBasedStateMachine):
    """An observation is (series, hour, number). Its pixels show its number, which is its own."""

    def __init__(self, folder, store):
        super().__init__()
        self.folder, self.store, self.clock = folder, store, 0
        self.on_disk, self.accepted, self.forgotten = {}, {}, []
        self.settings = {"pair_within": "12h", "level_set_steps": 0}

    def teardown(self):
        shutil.rmtree(self.folder)

    def tick(self):
        self.clock += 1
        return self.clock

    def write(self, path, series, hour, number):
        signs = np.where(np.arange(18) < 9, -1, 1)[:, None]
        cards, comments = grid.carrington_header(18) | {"DATE-OBS": day_and_time(hour)}, []
        if series == "euv":
            values, cards = number + NOISE, cards | {"CHKIND": "euv"}
        elif series == "br":
            values, cards = number * signs + NOISE, cards | {"BUNIT": "G"}
        else:
            values, comments = np.stack([NOISE > 0.008, number * signs + 0 * NOISE]), WSA_PLANES
            cards = {"CARRLONG": 0.0, "REALIZ": series, "OBSTIME": day_and_time(hour)}
        write_fits(path, values, comments, **cards, WRITTEN=self.tick())
        os.utime(path, (self.clock, self.clock))
        self.on_disk[path] = series, hour, number
        self.accepted[series, hour, number] = self.clock

    def new_path(self):
        return self.folder / f"{self.tick() % 3}" / f"{self.clock}.fits"

    def a_file(self, data):
        return data.draw(st.sampled_from(sorted(self.on_disk)))

    def forget(self, undo=False, date=None, member=None, path=None):
        forgetting.forget(GRAPH, self.store, date, member, path, undo, dry_run=False)

    @initialize()
    def a_first_date(self):
        for series in ("euv", "br", 1):
            self.write(self.new_path(), series, 8, self.tick())
        self.run()

    @rule(
        arrivals=st.lists(
            st.tuples(st.sampled_from(SERIES), st.sampled_from(HOURS)), min_size=1, max_size=3
        )
    )
    def arrive(self, arrivals):
        for series, hour in arrivals:
            self.write(self.new_path(), series, hour, self.tick())
        self.run()

    @precondition(lambda self: self.on_disk)
    @rule(data=st.data(), hour=st.sampled_from(HOURS))
    def replace(self, data, hour):
        path = self.a_file(data)
        self.write(path, self.on_disk[path][0], hour, self.tick())
        self.run()

    @precondition(lambda self: self.on_disk)
    @rule(data=st.data(), hour=st.sampled_from(HOURS), other=st.sampled_from([1, 2]))
    def correct(self, data, hour, other):
        path = self.a_file(data)
        series, _, number = old = self.on_disk[path]
        if not any(old in covered for _, covered in self.forgotten):
            del self.accepted[old]
            self.write(path, series if isinstance(series, str) else other, hour, number)
        self.run()

    @precondition(lambda self: self.on_disk)
    @rule(data=st.data())
    def move(self, data):
        path, target = self.a_file(data), self.new_path()
        target.parent.mkdir(exist_ok=True)
        shutil.copy(path, target)  # with a new time, as between two disks
        path.unlink()
        self.on_disk[target] = self.on_disk.pop(path)
        self.run()

    @precondition(lambda self: self.on_disk)
    @rule(data=st.data())
    def remove(self, data):
        (path := self.a_file(data)).unlink()
        del self.on_disk[path]
        self.run()

    @rule(within=st.sampled_from(["1h", "12h", "24h"]), steps=st.integers(0, 3))
    def change_settings(self, within, steps):
        self.settings = {"pair_within": within, "level_set_steps": steps}
        self.run()

    @precondition(lambda self: self.on_disk)
    @rule(data=st.data())
    def forget_something(self, data):
        path, dates = self.a_file(data), self.expected()
        choices = [({"date": day_and_time(hour)}, [hour]) for hour in dates]
        choices += [({"member": name}, [name]) for _, members in dates.values() for name in members]
        if all(
            what.get("path") != path and self.on_disk[path] not in c for what, c in self.forgotten
        ):
            given_before = [each for each in self.accepted if self.last_seen[each] == path]
            choices.append(({"path": path}, given_before))
        if choices:
            self.forgotten.append(data.draw(st.sampled_from(choices)))
            self.forget(**self.forgotten[-1][0])
        self.check()

    @precondition(lambda self: self.forgotten)
    @rule()
    def undo(self):
        self.forget(undo=True, **self.forgotten.pop()[0])
        self.check()

    def run(self):
        self.last_seen = getattr(self, "last_seen", {}) | {v: k for k, v in self.on_disk.items()}
        config = configure(inputs=self.folder, store=self.store, **self.settings)
        assert runner.run(GRAPH, config).exit_code == 0
        self.check()

    def expected(self):
        """By hour: the magnetogram's number, and each member's weight."""
        out = [each for _, covered in self.forgotten for each in covered]
        in_order = sorted(self.accepted, key=self.accepted.get)
        counts = {(series, hour): n for series, hour, n in in_order if (series, hour, n) not in out}
        window = int(self.settings["pair_within"][:-1])

        def nearest(series, hour):
            near = [(abs(h - hour), h, n) for (s, h), n in counts.items() if s == series]
            return min(near)[2] if near and min(near)[0] <= window else None

        return {
            hour: (
                nearest("br", hour),
                {
                    member(n): 1000 * euv + nearest(n, hour) + self.settings["level_set_steps"] / 4
                    for n in (1, 2)
                    if nearest(n, hour) and member(n) not in out
                },
            )
            for (series, hour), euv in counts.items()
            if series == "euv" and nearest("br", hour) and hour not in out
        }

    def check(self):
        ds = chdask.open(self.store)[["br", "weight"]].compute(scheduler="sync")
        hours = (ds["time"].values - np.datetime64("2020-03-01")) // np.timedelta64(1, "h")
        found = {
            hour: (round(float(ds["br"][n].max())), ds["weight"][n].to_series().dropna().to_dict())
            for n, hour in enumerate(hours.tolist())
        }
        assert found == self.expected()
        assert set(ds["model"].values) == {name for _, each in found.values() for name in each}


@pytest.mark.parametrize("place", ["folder", "bucket"])
def test_any_history(place, request, tmp_path_factory):
    if place == "bucket":
        request.getfixturevalue("bucket")
    stores = []

    def history():
        folder = tmp_path_factory.mktemp("history")
        stores.append(buckets.new_url() if place == "bucket" else folder / "store.zarr")
        return History(folder / "inputs", stores[-1])

    examples = int(os.environ.get("CHDASK_HISTORIES", 8 if place == "folder" else 2))
    run_state_machine_as_test(
        history, settings=settings(max_examples=examples, stateful_step_count=20)
    )
    for store in stores:
        found = status.status(GRAPH, store, verify=True)
        assert found["damaged"] == found["stale"] == []
