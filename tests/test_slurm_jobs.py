"""Jobs that expire are replaced, and jobs that cannot work end the run."""

import os
import signal

import dask
import pytest

import chdask
from chdask.engine import pools, slurm
from chdask.errors import ChdaskError
from tests import slurm_commands
from tests.helpers import assert_same, wait_for


@pytest.fixture
def queue(tmp_path, monkeypatch):
    folder = tmp_path / "slurm"
    slurm_commands.install(folder)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setattr(slurm, "QUEUE_SECONDS", 0.2)
    monkeypatch.setattr(pools, "_POLL_SECONDS", 0.2)
    yield folder
    slurm_commands.end(folder, slurm_commands.submitted(folder))


def run(files, store, extra=""):
    config = store.with_name("slurm.toml")
    config.write_text(
        "[cluster.slurm]\ncores = 2\nmax_jobs = 1\ninterface = 'lo'\nqueue_timeout = '2min'\n"
        f"key_directory = '{store.parent}'\n{extra}"
    )
    return chdask.run(files, store, config=config)


def test_a_job_of_several_workers_that_expires_is_replaced(
    queue, files, store, reference, monkeypatch
):
    """The first is told to stop while it reads. The second is killed with a result unfetched."""
    fetch, endings = pools.OnDask._result, {"read_files": signal.SIGTERM, "finish": signal.SIGKILL}

    async def expire_first(pool, future):
        if how := endings.pop(future.key.partition("-")[0], None):
            slurm_commands.end(queue, slurm_commands.submitted(queue), how)
        return await fetch(pool, future)

    monkeypatch.setattr(pools.OnDask, "_result", expire_first)
    with dask.config.set({"distributed.comm.timeouts.connect": "3s"}):  # to the killed worker
        assert run(files, store).exit_code == 0
    assert_same(store, reference)
    assert len(slurm_commands.submitted(queue)) == 3
    wait_for(lambda: not slurm_commands.running(queue))


@pytest.mark.parametrize(
    ("setting", "message", "jobs"),
    [
        ("queue = 'nowhere'", "refused the job.*invalid partition", 0),
        ("prologue = ['exit 1']", "3 SLURM jobs in a row ended", 3),
    ],
)
def test_jobs_that_cannot_work_end_the_run(queue, files, store, setting, message, jobs):
    with pytest.raises(ChdaskError, match=message):
        run(files, store, setting)
    assert len(slurm_commands.submitted(queue)) == jobs
