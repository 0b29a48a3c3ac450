"""The driver and its scheduler, when workers give results as fast as they are taken."""

import contextlib
import functools
import logging
import pickle
import time
from dataclasses import replace
from pathlib import Path
from unittest import mock

import dask

import chdask
from benchmarks.measure import Bench, show
from chdask.engine import private, tasks
from chdask.engine.clusters import Workers
from chdask.engine.dispatch import Dispatcher
from chdask.engine.pools import Here
from chdask.engine.scanning import Scanner
from chdask.settings import Cluster
from chdask.store import commit
from chdask.store.folder import Folder

PROCESSES, WORKERS = 2, 32


async def _add_workers(dask_worker, count):
    """More workers in this one's process, each with connections of its own."""
    from distributed import Worker

    logging.disable()  # each would report the scheduler's end
    options = {"host": "127.0.0.1", "dashboard_address": private.LOOPBACK, "dashboard": False}
    options |= {"security": dask_worker.security, "preload": [private.__name__]}
    dask_worker.others = [
        await Worker(dask_worker.scheduler.address, nthreads=1, memory_limit=0, **options)
        for _ in range(count)
    ]


@functools.cache
def _canned(path):
    return Path(path).read_bytes()


def _replay(path, recipe, works, *_):
    """In place of `tasks.finish`: a real date's results, under each job's own keys."""
    updates = []
    for job in (work.job for work in works):
        update = pickle.loads(_canned(path))
        cubes = {k.replace("/c.0.", f"/c.{job.slot}."): v for k, v in update.cubes.items()}
        updates.append(replace(update, slot=job.slot, fingerprint=job.fingerprint, cubes=cubes))
        updates[-1].values["time"] = job.time
    tasks.leave_as_drafts([each.cubes for each in updates], works[0].disk)
    return updates


def _stop_heartbeats(dask_worker):
    """They cost by the second, not by the date, and so are timed apart."""
    for worker in (dask_worker, *dask_worker.others):
        worker.periodic_callbacks["heartbeat"].stop()


@contextlib.contextmanager
def _processor_time(owner, method, seconds):
    """Note this process's CPU seconds, over all its threads, while a method runs."""
    real = getattr(owner, method)

    def timed(*arguments):
        start = time.process_time()
        real(*arguments)
        seconds[method] = time.process_time() - start

    with mock.patch.object(owner, method, timed):
        yield


def _one_real_date(bench):
    """Keep a date's results in a file. Give that, and one core's seconds for each extra date."""
    taken, path = {}, bench.scratch / "canned"
    for dates in (25, 25, 5):  # the first compiles
        archive, start = bench.archive(dates), time.process_time()
        with (
            mock.patch.object(Workers, "pool", return_value=Here()),
            mock.patch.object(commit, "commit", wraps=commit.commit) as spy,
        ):
            chdask.run(archive, store := bench.fresh())
        taken[dates] = time.process_time() - start
    update = next(call.args[1][0] for call in spy.call_args_list if call.args[1])
    update.cubes = {key: (store / key).read_bytes() for key in update.cubes}
    path.write_bytes(pickle.dumps(update))
    return path, (taken[25] - taken[5]) / 20


def _first_run(bench, pool, replay, dates):
    """This process's CPU milliseconds for a date: in `scan`, in the dispatcher's `run`, and all."""
    archive, seconds = bench.archive(dates), {}
    with (
        mock.patch.object(Workers, "pool", return_value=pool),
        mock.patch.object(tasks, "finish", replay),
        _processor_time(Scanner, "scan", seconds),
        _processor_time(Dispatcher, "run", seconds),
    ):
        store, start = bench.fresh("driver"), time.process_time()
        summary = chdask.run(archive, store)
        seconds["all"] = time.process_time() - start
    assert (summary.dates, pool.threads) == (dates, WORKERS)
    return {name: 1e3 * each / dates for name, each in seconds.items()}


def driver(bench: Bench) -> None:
    """CPU time of the driver and scheduler, with 32 workers that replay a study date's results."""
    canned, real_date = _one_real_date(bench)
    replay = functools.partial(_replay, str(canned))
    replay.__name__ = "finish"
    with (
        dask.config.set({"distributed.scheduler.worker-ttl": None}),
        Workers(Cluster(workers=PROCESSES)) as workers,
    ):
        pool = workers.pool(small=False)
        first = pool.client.run(_add_workers, count=WORKERS // PROCESSES - 1)
        time.sleep(3)
        pool.threads, start = WORKERS, time.process_time()
        time.sleep(5)
        idle = (time.process_time() - start) / 5
        pool.client.run(_stop_heartbeats, workers=list(first))
        shared = _first_run(bench, pool, replay, bench.dates // 2)
        with mock.patch.object(Folder, "shared", return_value=None):
            carried = _first_run(bench, pool, replay, bench.dates // 2)
    show("a date's results", canned.stat().st_size / 1e6, "MB")
    show("32 workers' heartbeats", 1e3 * idle, "ms a second")
    show("a real date on one core", 1e3 * real_date, "ms")
    for label, taken in (("workers see the store", shared), ("they do not", carried)):
        show(f"{label}: taking in a date's 14 files", taken["scan"], "ms")
        show("  sending it and committing its results", taken["run"], "ms")
        show("  all of a first run, a date", taken["all"], "ms")
        show(
            "  one core of the driver feeds", (1 - idle) * 1e3 * real_date / taken["all"], "workers"
        )
