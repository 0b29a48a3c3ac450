"""Kills and power cuts cost at most the dates in flight, and damage is found and mended."""

import errno
import fcntl
import os
import shutil

import pytest

import chdask
from chdask.errors import ChdaskError
from chdask.store import folder
from tests import kills
from tests.helpers import DAYS, assert_same, cli, results


@pytest.fixture(scope="module", params=kills.SCENES)
def scene(request, tmp_path_factory):
    return kills.Scene(request.param, tmp_path_factory.mktemp(request.param))


def test_a_power_cut_at_each_step(scene):
    for seed, moment in enumerate(scene.disk.steps()):
        scene.cut_and_check(moment, seed)


def test_seeded_kills(scene):
    for seed in range(2):
        scene.kill_and_check(seed)


def test_a_seeded_kill_in_a_bucket(scene, bucket):
    scene.kill_and_check(0, on_s3=True)


def test_the_power_cut_would_catch_a_store_that_forces_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "_force_to_disk", lambda paths: None)
    scene = kills.Scene("append", tmp_path)
    with pytest.raises(AssertionError):
        scene.cut_and_check(len(scene.disk.log), seed=0)


@pytest.mark.parametrize(
    "key",
    [
        *("euv/c.1.0.0", "hole_mask/c.0.0.0", "model_open/c.2.0.0.0", "p_good/c.0.0", "time/c.0"),
        *("finished/c.0", "provenance/c.0", "checksums/c.0", "model/c.0", "zarr.json"),
        *("euv/zarr.json", "ledger/manifest", "ledger/inputs/*"),
    ],
)
@pytest.mark.parametrize(
    "damage", [os.remove, lambda path: os.truncate(path, 0)], ids=["missing", "empty"]
)
def test_verify_finds_damage_and_the_next_run_repairs_it(done, reference, key, damage):
    damage(next(done.glob(key)))
    for _ in range(2):
        found = cli("status", done, "--verify", "--json")
        assert found.code == 1
        assert ("the copy of" if "*" in key else key.partition("/")[0]) in str(
            found.json["damaged"]
        )
    assert chdask.run(store=done).exit_code == 0
    assert chdask.status(done, verify=True)["damaged"] == []
    assert_same(done, reference)


def test_a_chunk_of_an_earlier_version_is_damage(done, inputs):
    earlier = {
        path: path.read_bytes() for path in (done / "jaccard/c.0.0", done / "hole_mask/c.0.0.0")
    }
    chdask.run(store=done, threshold=0.7)
    for path, content in earlier.items():
        path.write_bytes(content)
    damaged = chdask.status(done, verify=True)["damaged"]
    assert [each["variables"] for each in damaged] == [["hole_mask", "jaccard"], *[["jaccard"]] * 2]


def test_a_shared_chunk_that_a_partial_run_rewrites_is_still_repaired(done, reference):
    os.truncate(done / "p_good/c.0.0", 0)
    assert chdask.run(store=done, start="2020-03-03").deferred == DAYS - 1
    assert results(done)["stale"].values.tolist() == [1, 1, 0]
    assert len(chdask.status(done, verify=True)["damaged"]) == DAYS - 1
    chdask.run(store=done)
    assert_same(done, reference)


@pytest.mark.parametrize("key", ["hole_mask/c.0.0.0", "p_good/c.0.0"])
def test_a_lost_chunk_is_never_read_as_blank_and_needs_no_file(done, inputs, files, key, tmp_path):
    shutil.rmtree(inputs)
    (done / key).unlink()
    with pytest.raises(ChdaskError, match=f"{key} is damaged"):
        results(done)
    assert chdask.run(store=done, level_set_steps=0).exit_code == 0
    chdask.run(files, tmp_path / "fresh", level_set_steps=0)
    assert_same(done, tmp_path / "fresh")


def test_a_lost_input_whose_file_is_gone_fails_only_what_needs_it(done, inputs, reference):
    shutil.rmtree(inputs)
    shutil.rmtree(done / "ledger/inputs")
    (done / "euv/c.0.0.0").unlink()
    assert chdask.status(done, verify=True)["damaged"]
    (failed,) = chdask.run(store=done).failed
    assert "restore it, or drop it" in failed["reason"]
    assert chdask.open(done)["p_good"].equals(chdask.open(reference)["p_good"])


def test_a_store_without_its_manifest_opens_but_is_not_written_to(done, reference):
    for path in done.glob("ledger/manifest*"):
        path.unlink()
    assert "missing or damaged" in cli("run", "--store", done).err
    assert cli("status", done, "--verify").code == 1
    assert_same(done, reference)


def test_a_file_system_without_locks(files, store, monkeypatch):
    def unsupported(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    result = cli("run", files, "--store", store)
    assert (result.code, "gives no locks" in result.err) == (1, True)
