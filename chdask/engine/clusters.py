"""Starting and stopping workers: a local Dask cluster, a scheduler's, or SLURM jobs."""

import contextlib
import logging
import shutil
import sys
import types
from collections.abc import Iterator
from typing import Any

from chdask import times
from chdask.engine import gpus, private
from chdask.engine.pools import Here, OnDask, Pool, Queue
from chdask.engine.slurm import Jobs, slurm_cluster
from chdask.errors import ChdaskError
from chdask.settings import Cluster


@contextlib.contextmanager
def _without_main() -> Iterator[None]:
    """New workers import `__main__` again, which would rerun a script that has no guard."""
    main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _local(workers: int | None, device: str, security: Any) -> Any:
    from dask.system import CPU_COUNT
    from distributed import LocalCluster

    # Ctrl-C reaches every process of a terminal's job. The driver stops its workers itself.
    preload = [private.__name__, "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"]
    # A full collection goes through all of torch and numba, and takes as long as five dates.
    preload += ["import gc; gc.set_threshold(50_000, 10, 100)"]
    return LocalCluster(
        n_workers=workers or CPU_COUNT,
        threads_per_worker=1,
        host="127.0.0.1",
        security=security,
        dashboard_address=private.LOOPBACK,
        scheduler_kwargs={"dashboard": False, "preload": [private.__name__]},
        memory_limit=0,  # the window bounds memory; a paused worker would only stall the run
        silence_logs=logging.CRITICAL,
        preload=preload if device == "cpu" else [*preload, gpus.__name__],
    )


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
        self.enter_context(dask.config.set(_SCHEDULER_CONFIG))
        if slurm:
            if not (shutil.which("sbatch") and shutil.which("squeue")):
                raise ChdaskError(
                    "[cluster.slurm] needs sbatch and squeue. Run chdask on a SLURM login node."
                )
            cluster = self.enter_context(slurm_cluster(slurm))
            jobs = Jobs(slurm, cluster.job_script())
            self.callback(jobs.cancel)
            queue = Queue(
                jobs.supply,
                slurm.cores * slurm.max_jobs,
                times.parse_duration(slurm.queue_timeout).total_seconds(),
            )
            return OnDask(self._join(cluster, timeout), timeout, queue)
        self.enter_context(_without_main())
        self.enter_context(dask.config.set(_LOCAL_CONFIG))
        security = self.enter_context(private.credentials())
        cluster = self.enter_context(_local(settings.workers, settings.device, security))
        return OnDask(self._join(cluster, timeout), timeout, is_complete=True)

    def _join(self, cluster: Any, timeout: float) -> Any:
        """A client of a scheduler in this process, which needs no socket and no encryption."""
        from distributed.comm.inproc import global_manager

        # The address only names this process. Dask would look up its route to the internet for it.
        global_manager._ip = getattr(global_manager, "_ip", None) or "127.0.0.1"
        cluster.sync(cluster.scheduler.listen, "inproc://")
        address = cluster.scheduler.listeners[-1].contact_address
        return self._connect(address, timeout, loop=cluster.loop, security=cluster.security)

    def _connect(self, address: str, timeout: float, **options: Any) -> Any:
        from distributed import Client

        try:
            client = Client(address, timeout=timeout, set_as_default=False, **options)
            return self.enter_context(client)
        except (OSError, ValueError) as error:
            raise ChdaskError(
                f"No Dask scheduler answers at {address} ({error}). Check the address, and that "
                "`dask scheduler` runs there."
            ) from None


_SCHEDULER_CONFIG = {  # for a scheduler in this process, whose dashboard nobody can look at
    "distributed.admin.low-level-log-length": 0,  # the log would keep the tasks' arguments
    "distributed.worker.profile.enabled": False,  # the scheduler obeys this one too
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.tick.interval": "500ms",
}
_LOCAL_CONFIG = {
    "distributed.scheduler.allowed-failures": 1,  # the dispatcher tries again, a date at a time
    # glibc would hand each freed map back to the kernel, and fault it in again for the next.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**28,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
}
