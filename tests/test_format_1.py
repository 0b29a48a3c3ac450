"""A store that chdask 0.1.0 wrote opens whole, and is carried forward without its files."""

import json
import shutil

import numpy as np
import pytest

import chdask
from tests import buckets
from tests.helpers import DAYS, ROOT, cli, golden_store, results, snapshot

READ = ["euv", "br", "model_open", "model_br", "br_offset", "model_offset"]


@pytest.fixture
def golden(tmp_path):
    return golden_store(1, tmp_path / "golden")


def assert_inputs_kept(store, before):
    after = results(store).sel(time=before["time"], model=before["model"])
    for name in READ:
        np.testing.assert_array_equal(after[name], before[name])
    assert after["rank"].notnull().all()
    assert chdask.status(store, verify=True)["damaged"] == []


def test_it_opens_whole_and_is_not_written_to(golden, tmp_path):
    before, expected = (
        snapshot(golden),
        json.loads((ROOT / "tests/golden/store-1.json").read_text()),
    )
    ds = results(golden)
    assert {name: float(ds[name].sum(dtype=float)) for name in expected} == pytest.approx(
        expected, rel=1e-6
    )
    found = chdask.status(golden, verify=True)
    assert (found["dates"], found["damaged"]) == (1, [])
    assert [each["reason"] for each in found["stale"]] == ["made by an older chdask"]
    assert chdask.run(store=golden, dry_run=True).computed["segment"] == 1
    for command in (
        "rank",
        f"report --out {tmp_path}/r",
        f"export --out {tmp_path}/h.csv --table holes",
    ):
        assert cli(*command.split()[:1], golden, *command.split()[1:]).code == 0
    assert snapshot(golden) == before


def test_a_run_carries_it_forward_without_its_files(golden, files):
    before = results(golden)
    assert chdask.run(store=golden).exit_code == 0
    assert_inputs_kept(golden, before)
    assert not (golden / "ledger/state.json").exists()
    assert chdask.run(files, golden).dates == DAYS + 1


def test_in_a_bucket_too(golden, bucket):
    assert chdask.run(store=buckets.upload(golden, bucket)).exit_code == 0
    assert_inputs_kept(bucket, results(golden))


def test_a_commit_that_was_cut_short_is_completed_first(golden):
    before, staging = results(golden), golden / "ledger/staging"
    staging.mkdir()
    shutil.move(golden / "br/c.0.0.0", staging / "1")
    (staging / "renames").write_text(json.dumps(["euv/c.0.0.0", "br/c.0.0.0"]))
    chdask.run(store=golden)
    assert_inputs_kept(golden, before)


def test_a_date_whose_provenance_a_power_cut_took_is_kept(golden):
    before = results(golden)
    (golden / "provenance/c.0").write_bytes(b"")
    assert chdask.status(golden, verify=True)["damaged"][0]["variables"] == ["provenance"]
    chdask.run(store=golden)
    assert_inputs_kept(golden, before)
