"""One worker for each GPU, in the clusters that chdask starts.

Dask loads this module into each worker as a preload. The workers of a machine, or of a SLURM job,
are numbered in their names. The first takes the first GPU and declares it, the second the second,
and those that are left see none.
"""

import os
import subprocess
from typing import Any

RESOURCE = "GPU"
_VISIBLE = "CUDA_VISIBLE_DEVICES"


def _listed() -> list[str]:
    """The GPUs that this process may use, found without starting CUDA."""
    if (text := os.environ.get(_VISIBLE)) is None:
        command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        try:
            text = subprocess.check_output(command, text=True, timeout=60)
        except (OSError, subprocess.SubprocessError):
            return []
    return text.replace(",", " ").split()


def _is_usable() -> bool:
    import torch

    return torch.cuda.is_available()


def dask_setup(worker: Any) -> None:
    """Leave this worker its own GPU or none, before it meets the scheduler."""
    last = str(worker.name).rpartition("-")[2]
    number = int(last) if last.isdigit() else 0  # a job's only worker has no number
    own = _listed()[number : number + 1]
    os.environ[_VISIBLE] = "".join(own)
    if own and _is_usable():
        worker.state.total_resources[RESOURCE] = worker.state.available_resources[RESOURCE] = 1
