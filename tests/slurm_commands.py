"""Stands in for sbatch, squeue and scancel. A job is a process group, and its id that group's."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil


def install(folder):
    """Make the commands in `folder`. Each job leaves a file named by its id in `folder/jobs`."""
    (folder / "jobs").mkdir(parents=True)
    for name in ("sbatch", "squeue", "scancel"):
        (folder / name).write_text(
            f'#!/bin/sh\nexec "{sys.executable}" -P "{__file__}" "{folder}" {name} "$@"\n'
        )
        (folder / name).chmod(0o755)


def submitted(folder):
    return {int(path.name) for path in (folder / "jobs").iterdir()}


def running(folder):
    """A job is known by its environment, so that an id that has been used again is not taken."""
    found = set()
    for job in submitted(folder):
        with contextlib.suppress(psutil.Error):
            if psutil.Process(job).environ().get("JOB_OF") == str(folder):
                found.add(job)
    return found


def end(folder, jobs, how=signal.SIGKILL):
    for job in running(folder) & set(jobs):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(job, how)


def _submit(folder, script):
    if "#SBATCH -p nowhere" in script:
        sys.exit("sbatch: error: invalid partition specified: nowhere")
    job = subprocess.Popen(
        ["bash", "-c", f"export SLURM_JOB_ID=$$\n{script}"],
        env=os.environ | {"JOB_OF": str(folder)},
        start_new_session=True,
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL),
    )
    (folder / f"jobs/{job.pid}").touch()
    return job.pid


if __name__ == "__main__":
    home, command, *arguments = sys.argv[1:]
    if command == "sbatch":
        sys.stdout.write(f"{_submit(Path(home), sys.stdin.read())};cluster\n")
    elif command == "squeue":
        sys.stdout.writelines(f"{job}\n" for job in running(Path(home)))
    else:
        end(Path(home), map(int, arguments))
