"""A driver, a scheduler and two workers on hosts of their own, with the store in a bucket."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from distributed import Client

import chdask
from chdask.engine import pools
from tests import buckets
from tests.clusters import DASK, QUIET, Processes
from tests.helpers import ROOT, assert_same, wait_for
from tests.networks import Host, star

QUICK_TO_GIVE_UP = {
    "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "5s",
    "DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "11s",
}
RESTARTED = ["sh", "-c", 'while true; do "$@"; sleep 1; done', "sh"]
"""A worker that has lost its scheduler ends. SLURM or Kubernetes would start another."""


def test_a_run_outlasts_cut_links(files, reference, tmp_path):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's `weed` is not on the PATH")
    subprocess.run([ROOT / "deploy/dask/make-keys", tmp_path / "keys"], check=True)
    env = QUICK_TO_GIVE_UP | {"DASK_CONFIG": str(tmp_path / "keys/tls.yaml")}
    with Processes() as processes:
        head, *hosts = (Host(processes) for _ in range(4))
        _, *addresses = star(head, hosts)
        address = f"tls://{addresses[0]}:8786"
        processes.start(*hosts[0].prefix, DASK, "scheduler", "--host", address, *QUIET, env=env)
        for number in (1, 2):
            worker = [DASK, "worker", address, "--host", addresses[number], "--nthreads", 1, *QUIET]
            worker += ["--name", f"link{number}"]
            processes.start(*hosts[number].prefix, *RESTARTED, *worker, env=env)
        command = [*head.prefix, sys.executable, "-m", __name__, address, files, reference]
        driver = processes.start(*command, env=env, cwd=ROOT, log=tmp_path / "log")
        assert driver.wait(timeout=600) == 0, (tmp_path / "log").read_text()


def link(name, state):
    subprocess.run(["ip", "link", "set", name, state], check=True)


def drive(address, files, reference):
    """Run in the namespace of the bridge, and twice cut off the worker whose result is due.

    The first cut is mended at once. The second lasts until the scheduler has given the worker up.
    """
    fetch, cuts, mending = pools.OnDask._result, {"read_files": False, "finish": True}, []

    async def workers():
        return (await client.scheduler.identity())["workers"]

    async def mend(name, holder, is_long):
        await asyncio.sleep(1)
        while is_long and holder in await workers():
            await asyncio.sleep(0.2)
        link(name, "up")

    async def cut_first(pool, future):
        if (is_long := cuts.pop(future.key.partition("-")[0], None)) is not None:
            (holder,) = (await client.scheduler.who_has(keys=[future.key]))[future.key]
            link(name := (await workers())[holder]["name"], "down")
            mending.append(asyncio.create_task(mend(name, holder, is_long)))
        return await fetch(pool, future)

    with (
        tempfile.TemporaryDirectory() as folder,
        buckets.server(Path(folder)) as environment,
        mock.patch.dict(os.environ, environment),
        mock.patch.object(pools.OnDask, "_result", cut_first),
        Client(address, timeout=60, set_as_default=False) as client,
    ):
        wait_for(lambda: len(client.nthreads()) == 2)
        before, store = set(client.nthreads()), buckets.new_url()
        assert chdask.run(files, store, client, timeout="8s").exit_code == 0
        assert_same(store, reference)
        assert chdask.status(store, verify=True)["damaged"] == []
        wait_for(lambda: [each.done() for each in mending] == [True, True])
        wait_for(lambda: len(now := set(client.nthreads())) == 2 and now != before)


if __name__ == "__main__":
    drive(*sys.argv[1:])
