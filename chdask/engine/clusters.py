"""Starting and stopping workers: a local Dask cluster, a scheduler's, or SLURM jobs."""

import contextlib
import logging
import shlex
import shutil
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from chdask import times
from chdask.engine import private
from chdask.engine.pools import Here, OnDask, Pool
from chdask.errors import ChdaskError, require_extra
from chdask.settings import Cluster, Slurm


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
    "distributed.scheduler.allowed-failures": 1,  # the dispatcher tries again, a date at a time
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    # glibc would hand each freed map back to the kernel, and fault it in again for the next.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**28,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
}
