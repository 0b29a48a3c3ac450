"""Timing calls and commands."""

import contextlib
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.archives import real_archive


@dataclass
class Bench:
    data: Path
    scratch: Path
    dates: int

    def archive(self, dates: int, members: int = 12) -> Path:
        folder = self.scratch / f"archive-{dates}-{members}"
        return (
            folder
            if folder.exists()
            else real_archive(self.data / "study", folder, dates, members=members)
        )

    def fresh(self, name: str = "store") -> Path:
        shutil.rmtree(self.scratch / name, ignore_errors=True)
        return self.scratch / name


def seconds(*calls: Callable[[], object], runs: int = 5, warm: bool = True) -> list[float]:
    """The median time of each call. They take turns, so that a slow minute hits all alike."""
    times = [[] for _ in calls]
    for _ in range(runs + warm):
        for call, found in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            found.append(time.perf_counter() - start)
    return [statistics.median(found[warm:]) for found in times]


def command(*arguments: object) -> None:
    subprocess.run(
        [sys.executable, "-m", "chdask", *map(str, arguments)], check=True, capture_output=True
    )


def watched(*arguments: object) -> tuple[float, float, float, float]:
    """A command's wall seconds, its own CPU seconds, and its and its largest worker's peak MB."""
    start, peaks, cpu = time.perf_counter(), {}, 0.0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen([sys.executable, "-m", "chdask", *map(str, arguments)], **quiet)
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            cpu = sum(process.cpu_times()[:2])
            for each in (process, *process.children()):
                peaks[each.pid] = max(peaks.get(each.pid, 0), each.memory_info().rss / 1e6)
        time.sleep(0.1)
    assert process.returncode == 0
    return time.perf_counter() - start, cpu, peaks.pop(process.pid), max(peaks.values())


def show(label: str, value: float, unit: str, peer: tuple[str, float] | None = None) -> None:
    beside = (
        f"; {peer[0]} {peer[1]:.4g} {unit}; ratio {max(peer[1] / value, value / peer[1]):.2f}"
        if peer
        else ""
    )
    print(f"  {label}: {value:.4g} {unit}{beside}", flush=True)
