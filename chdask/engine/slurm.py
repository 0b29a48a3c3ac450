"""Workers as SLURM jobs, which are replaced when they end.

dask-jobqueue gives the scheduler and the job script. Its own scaling is not used, because it never
notices that a job of several processes has ended (dask/dask-jobqueue#611).
"""

import contextlib
import getpass
import math
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from chdask.engine import gpus, private
from chdask.errors import ChdaskError, require_extra
from chdask.settings import Slurm

QUEUE_SECONDS = 15.0
"""How often SLURM is asked about the jobs."""
_TRIES = 3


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
                'export CUDA_VISIBLE_DEVICES="${CUDA_VISIBLE_DEVICES-}"',  # only what SLURM gave
            ],
            worker_extra_args=[
                *("--name", '"job$SLURM_JOB_ID"'),
                *("--preload", private.__name__, "--preload", gpus.__name__),
                *("--no-dashboard", "--dashboard-address", private.LOOPBACK),
            ],
            scheduler_options=scheduler
            | {"preload": [private.__name__]}
            | ({"host": slurm.host} if slurm.host else {}),
        ) as cluster,
    ):
        yield cluster


def _call(*command: str, text: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


class Jobs:
    """Keeps as many jobs in the queue as there is work for."""

    def __init__(self, slurm: Slurm, script: str) -> None:
        self._slurm, self._script = slurm, script
        self._ids: set[str] = set()
        self._asked = -math.inf
        self._failures = 0
        """Jobs that ended or were refused since there last was a worker."""

    def supply(self, tasks: int, workers: int) -> None:
        """Submit what `tasks` need beyond the jobs that still wait or run."""
        slurm, is_first = self._slurm, self._asked == -math.inf
        if workers:
            self._failures = 0
        if not tasks or time.monotonic() - self._asked < QUEUE_SECONDS:
            return
        self._asked = time.monotonic()
        self._drop_ended()
        if self._failures >= _TRIES * slurm.max_jobs:
            raise ChdaskError(
                f"{self._failures} SLURM jobs in a row ended and left no worker. Check their logs, "
                "and that the compute nodes see this Python and `key_directory`, and reach this "
                "node."
            )
        wanted = min(slurm.max_jobs, max(slurm.min_jobs, math.ceil(tasks / (2 * slurm.cores))))
        while len(self._ids) < wanted:
            answer = _call("sbatch", "--parsable", text=self._script)
            if not answer.returncode:
                self._ids.add(answer.stdout.split()[-1].partition(";")[0])
                continue
            if not self._ids:  # otherwise it is a limit on the user's jobs
                self._failures += 1
                if is_first or self._failures >= _TRIES * slurm.max_jobs:
                    raise ChdaskError(
                        f"SLURM refused the job ({answer.stderr.strip()}). Mend [cluster.slurm]."
                    )
            break

    def _drop_ended(self) -> None:
        if self._ids:
            answer = _call("squeue", "--noheader", "--all", "--format=%i", "-u", getpass.getuser())
            if not answer.returncode:  # a busy controller may not answer
                ended = self._ids - set(answer.stdout.split())
                self._ids -= ended
                self._failures += len(ended)

    def cancel(self) -> None:
        """End all jobs."""
        if self._ids:
            _call("scancel", *sorted(self._ids))
