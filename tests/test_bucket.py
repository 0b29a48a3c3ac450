"""Stores on a real S3 server."""

import json
import os
import signal
import time

import pytest
import xarray as xr
from obstore.store import S3Store
from zarr.storage import ObjectStore

import chdask
from chdask.errors import ChdaskError, StoreBusyError
from chdask.store import backend, lease
from tests import buckets
from tests.helpers import DAYS, assert_same, cli, finish, results, start, wait_for


def test_every_command_takes_a_bucket(files, reference, bucket, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("run", files, "--store", bucket).code == 0
    assert_same(bucket, reference)
    for command in ("status --verify", "rank", "report --out r", "export --out s.csv"):
        name, *options = command.split()
        assert cli(name, bucket, *options).code == 0
    assert cli("forget", bucket, "--date", "20200301", "--yes").code == 0
    assert len(chdask.open_catalogue(bucket)["time"].unique()) == DAYS - 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["r", "s.csv"]


def test_plain_xarray_reads_a_bucket(reference, bucket):
    plain = xr.open_zarr(
        ObjectStore(buckets.objects(buckets.upload(reference, bucket)), read_only=True)
    )
    xr.testing.assert_equal(plain["hole_mask"].compute(), results(reference)["hole_mask"])


def test_mistakes_are_named_and_make_no_folder(files, bucket, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    buckets.objects(bucket).put("notes.txt", b"mine")
    for store, code, message in (
        ("gs://bucket/sun.zarr", 2, "s3://bucket/path"),
        (bucket, 2, "not a chdask store"),
    ):
        result = cli("run", files, "--store", store)
        assert (result.code, message in result.err) == (code, True), result.err
    assert "no store at" in cli("rank", buckets.new_url()).err
    assert "only a store may" in cli("export", bucket, "--out", f"{bucket}.csv").err
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "AWS_SECRET_ACCESS_KEY" in cli("run", files, "--store", buckets.new_url()).err
    assert not list(tmp_path.iterdir())


@pytest.fixture
def short_term(monkeypatch):
    monkeypatch.setattr(lease, "TERM_SECONDS", 2.0)


def test_a_second_writer_is_turned_away(files, bucket, short_term):
    with backend.at(bucket).locked():
        result = cli("run", files, "--store", bucket)
    assert (result.code, f"process {os.getpid()} " in result.err) == (4, True)
    assert chdask.run(files, bucket, end="20200301").dates == 1


def test_a_lease_from_another_host_runs_out(files, bucket):
    theirs = {"holder": "process 1 on elsewhere", "pid": 1, "space": "elsewhere", "term": 0.5}
    buckets.objects(bucket).put(lease.KEY, json.dumps(theirs).encode())
    assert chdask.run(files, bucket, end="20200301").dates == 1


def test_of_two_writers_that_start_together_one_wins(bucket, monkeypatch):
    monkeypatch.setattr(lease.Lease, "_wait_for_vacancy", lambda self: (None, ""))
    with backend.at(bucket).locked(), pytest.raises(StoreBusyError), backend.at(bucket).locked():
        pass


def test_a_write_that_was_held_up_cannot_undo_a_newer_one(bucket):
    writer = backend.at(bucket)
    with writer.locked():
        writer.write({"table": b"first"})
        writer.get(["table"])
        buckets.objects(bucket).put("table", b"the next writer's")
        with pytest.raises(ChdaskError, match="lost its lease"):
            writer.write({"table": b"late"})
    assert writer.get(["table"]) == [b"the next writer's"]


def test_a_writer_that_has_lost_its_lease_stops(files, reference, bucket):
    first = start("run", files, "--store", bucket, "--method", "henney-harvey")
    store = backend.at(bucket)
    wait_for(lambda: store.get(["zarr.json"])[0])
    first.send_signal(signal.SIGSTOP)
    try:
        time.sleep(0.3)  # for requests that are already on their way
        buckets.objects(bucket).put(lease.KEY, b'{"term": 0}')  # as when its term has run out
        assert chdask.run(files, bucket, method="compact").exit_code == 0
    finally:
        first.send_signal(signal.SIGCONT)
    result = finish(first)
    assert (result.code, "lost its lease" in result.err) == (1, True), result.err
    assert_same(bucket, reference)
    assert chdask.status(bucket, verify=True)["damaged"] == []


def test_puts_that_arrive_twice_do_no_harm(files, reference, bucket, monkeypatch):
    put = S3Store.put

    def sent_again(*arguments, **options):
        put(*arguments, **options)
        return put(*arguments, **options)

    monkeypatch.setattr(S3Store, "put", sent_again)
    chdask.run(files, bucket)
    assert_same(bucket, reference)


def test_a_slow_first_answer_does_not_cost_the_lease(bucket, monkeypatch):
    put, delays = S3Store.put, [3]
    monkeypatch.setattr(lease, "TERM_SECONDS", 4.0)

    def slow_at_first(*arguments, **options):
        time.sleep(delays.pop() if delays else 0)
        return put(*arguments, **options)

    monkeypatch.setattr(S3Store, "put", slow_at_first)
    with (objects := backend.at(bucket)).locked():
        objects.write({"note": b"written"})
    assert objects.get(["note"]) == [b"written"]
