"""Where tasks run: in this process, on a local Dask cluster, at a scheduler, or under SLURM."""

import contextlib
import functools
import importlib
import logging
import os
import queue
import shlex
import shutil
import sys
import time
import types
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import threadpoolctl

from chdask import times
from chdask.archive import private
from chdask.errors import ChdaskError, require_extra
from chdask.settings import Cluster, Slurm
from chdask.version import __version__

Tag = TypeVar("Tag")
GPU = "GPU"
_POLL_SECONDS = 1.0
_SAME_VERSION = "Install the same chdask version on the workers as on the driver."


class WorkerDiedError(ChdaskError):
    """A task took down every worker that tried it."""


def _task(name: str) -> Any:
    """A function of `tasks`. Going by name keeps its heavy imports out of the driver."""
    return getattr(importlib.import_module("chdask.archive.tasks"), name)


@functools.cache
def _use_one_thread() -> None:
    """Dask runs a task on each core already. numba's kernels and HiGHS never take more."""
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"  # torch loads later
    threadpoolctl.threadpool_limits(1)


def run_task(version: str, name: str, *arguments: Any) -> Any:
    """What a Dask worker calls."""
    if version != __version__:
        raise ChdaskError(
            f"A worker runs chdask {__version__} and the driver {version}. {_SAME_VERSION}"
        )
    _use_one_thread()
    return _task(name)(*arguments)


class Here:
    """Runs each task at once. For a few dates that is quicker than starting workers."""

    threads = 1
    has_gpu = False

    def submit(self, name: str, *arguments: Any, gpu: bool = False) -> Any:
        """Run a task, and give its result."""
        return _task(name)(*arguments)

    def drain(self, submitted: Iterable[tuple[Tag, Any]]) -> Iterator[tuple[Tag, Any]]:
        """Give each tag with its task's result."""
        yield from submitted


class OnDask:
    """Runs tasks as futures, which keep their resource annotations where fused graphs do not."""

    def __init__(self, client: Any, patience: float, least_threads: int = 1) -> None:
        self.client, self.patience, self.least_threads = client, patience, least_threads
        self._wanted_gpu = False
        self._last_served = time.monotonic()
        self._look()
        self._check_versions()

    def _look(self) -> None:
        """Take stock of the workers, and give up if for too long none could do the work."""
        if self.client.status != "running":
            raise ChdaskError("The connection to the scheduler was lost. Restart it and run again.")
        identity = self.client.sync(
            self.client.scheduler.identity, n_workers=-1, callback_timeout=self.patience
        )
        workers = identity["workers"].values()
        self.threads = max(self.least_threads, sum(worker["nthreads"] for worker in workers))
        self.has_gpu = any(worker["resources"].get(GPU, 0) >= 1 for worker in workers)
        self._looked = time.monotonic()
        if workers and (self.has_gpu or not self._wanted_gpu):
            self._last_served = self._looked
        elif self._looked - self._last_served > self.patience:
            raise ChdaskError(
                f"The scheduler has had no {'GPU ' * bool(workers)}worker for {self.patience:g} s. "
                "Start one with `dask worker ADDRESS`, or raise `timeout` under [cluster]."
            )

    def _check_versions(self) -> None:
        def version() -> str:  # sent by value, so that it also runs where chdask is missing
            try:
                return str(importlib.import_module("chdask.version").__version__)
            except ImportError:
                return "not at all"

        for address, found in self.client.run(version).items():
            if found != __version__:
                raise ChdaskError(
                    f"The worker {address} runs chdask {found} and the driver {__version__}. "
                    + _SAME_VERSION
                )

    def submit(self, name: str, *arguments: Any, gpu: bool = False) -> Any:
        """Start a task, on a worker that declares a GPU if `gpu`, and give its future."""
        self._wanted_gpu |= gpu
        return self.client.submit(
            *(run_task, __version__, name, *arguments),
            key=f"{'segment' if gpu else name}-{os.urandom(12).hex()}",
            resources={GPU: 1} if gpu else None,
        )

    def drain(self, submitted: Iterable[tuple[Tag, Any]]) -> Iterator[tuple[Tag, Any]]:
        """Give each tag with its task's result, or its `WorkerDiedError`, as they come.

        `submitted` is drawn on only as far as keeps the workers busy, so memory stays bounded.
        """
        from distributed import KilledWorker

        running: dict[str, tuple[Tag, Any]] = {}
        source, done = iter(submitted), queue.SimpleQueue[Any]()
        try:
            while True:
                while len(running) < 2 * self.threads + 1 and (item := next(source, None)):
                    running[item[1].key] = item
                    item[1].add_done_callback(done.put)
                if not running:
                    return
                if time.monotonic() - self._looked > _POLL_SECONDS:
                    self._look()
                with contextlib.suppress(queue.Empty):
                    tag, future = running.pop(done.get(timeout=_POLL_SECONDS).key)
                    try:
                        result = future.result(timeout=self.patience)
                    except KilledWorker:
                        result = WorkerDiedError(
                            "each worker that tried it died. Check their logs."
                        )
                    future.release()
                    yield tag, result
        finally:
            for _, future in running.values():
                future.release()


Pool = Here | OnDask


@contextlib.contextmanager
def _without_main() -> Iterator[None]:
    """New workers import `__main__` again, which would rerun a script that has no guard."""
    main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _local(workers: int | None, security: Any) -> Any:
    from dask.system import CPU_COUNT
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=workers or CPU_COUNT,
        threads_per_worker=1,
        host="127.0.0.1",
        security=security,
        dashboard_address=private.LOOPBACK,
        scheduler_kwargs={"dashboard": False, "preload": [private.__name__]},
        memory_limit=0,  # the window bounds memory; a paused worker would only stall the run
        silence_logs=logging.CRITICAL,
        # Ctrl-C reaches every process of a terminal's job. The driver stops its workers itself.
        preload=[private.__name__, "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"],
    )


@contextlib.contextmanager
def slurm_cluster(slurm: Slurm) -> Iterator[Any]:
    """A private dask-jobqueue cluster of single-threaded workers, with no job submitted yet."""
    require_extra("dask_jobqueue", "[cluster.slurm]", "slurm")
    from dask_jobqueue import SLURMCluster

    job = {"cores", "memory", "walltime", "queue", "account", "interface", "log_directory"}
    scheduler = {"dashboard": False, "dashboard_address": private.LOOPBACK}
    with (
        private.credentials(Path(slurm.key_directory).expanduser()) as security,
        SLURMCluster(
            **slurm.model_dump(include=job),
            processes=slurm.cores,
            python=shlex.quote(sys.executable),
            security=security,
            local_directory='"$(mktemp -d)"',
            job_extra_directives=list(slurm.directives),
            job_script_prologue=[
                *slurm.prologue,
                "export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES=[]",
            ],
            worker_extra_args=[
                *("--preload", private.__name__),
                *("--no-dashboard", "--dashboard-address", private.LOOPBACK),
            ],
            scheduler_options=scheduler
            | {"preload": [private.__name__]}
            | ({"host": slurm.host} if slurm.host else {}),
        ) as cluster,
    ):
        yield cluster


class Workers(contextlib.ExitStack):
    """Starts workers when they are first needed, and stops those that it started."""

    def __init__(self, settings: Cluster, client: Any = None) -> None:
        super().__init__()
        self.settings, self.client = settings, client
        self._pool: OnDask | None = None

    def pool(self, small: bool) -> Pool:
        """The pool for a job; a `small` one stays in this process unless told otherwise."""
        settings = self.settings
        if self._pool is None:
            if small and not (
                self.client or settings.workers or settings.scheduler or settings.slurm
            ):
                return Here()
            self._pool = self._start()
        return self._pool

    def _start(self) -> OnDask:
        import dask
        import distributed  # noqa: F401  # its defaults must be there before some are overridden

        settings, slurm = self.settings, self.settings.slurm
        timeout = times.parse_duration(settings.timeout).total_seconds()
        if self.client is not None:
            return OnDask(self.client, timeout)
        if settings.scheduler:
            return OnDask(self._connect(settings.scheduler, timeout), timeout)
        # The scheduler is in this process. Its log of messages would keep the tasks' arguments.
        self.enter_context(dask.config.set({"distributed.admin.low-level-log-length": 0}))
        if slurm:
            if not shutil.which("sbatch"):
                raise ChdaskError("[cluster.slurm] needs sbatch. Run chdask on a SLURM login node.")
            cluster = self.enter_context(slurm_cluster(slurm))
            cluster.adapt(minimum_jobs=slurm.min_jobs, maximum_jobs=slurm.max_jobs)
            patience = times.parse_duration(slurm.queue_timeout).total_seconds()
            return OnDask(self._connect(cluster, timeout), patience, slurm.cores * slurm.max_jobs)
        self.enter_context(_without_main())
        self.enter_context(dask.config.set(_LOCAL_CONFIG))
        cluster = _local(settings.workers, self.enter_context(private.credentials()))
        return OnDask(self._connect(self.enter_context(cluster), timeout), timeout)

    def _connect(self, address: Any, timeout: float) -> Any:
        from distributed import Client

        try:
            return self.enter_context(Client(address, timeout=timeout, set_as_default=False))
        except (OSError, ValueError) as error:
            raise ChdaskError(
                f"No Dask scheduler answers at {address} ({error}). Check the address, and that "
                "`dask scheduler` runs there."
            ) from None


_LOCAL_CONFIG = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    # glibc would hand each freed map back to the kernel, and fault it in again for the next.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**28,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
}
