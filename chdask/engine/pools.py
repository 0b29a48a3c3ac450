"""Where tasks run: in this process, or as futures on a Dask client."""

import contextlib
import functools
import importlib
import os
import pickle
import queue
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import threadpoolctl

from chdask.engine.recipe import Recipe
from chdask.errors import ChdaskError
from chdask.version import __version__

Tag = TypeVar("Tag")
GPU = "GPU"
_POLL_SECONDS = 1.0
_SAME_VERSION = "Install the same chdask version on the workers as on the driver."


class WorkerDiedError(ChdaskError):
    """A task took down every worker that tried it."""


@functools.cache
def _use_one_thread() -> None:
    """Dask runs a task on each core already. numba's kernels and HiGHS never take more."""
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"  # torch loads later
    threadpoolctl.threadpool_limits(1)


@functools.lru_cache(maxsize=2)
def _received(recipe: bytes) -> Recipe:
    """A recipe, as this machine finds its weights. It travels as bytes, to be unpacked once."""
    found: Recipe = pickle.loads(recipe)
    return replace(found, parts={name: part.here() for name, part in found.parts.items()})


def run_task(version: str, task: Callable[..., Any], recipe: bytes, *arguments: Any) -> Any:
    """What a Dask worker calls."""
    if version != __version__:
        raise ChdaskError(
            f"A worker runs chdask {__version__} and the driver {version}. {_SAME_VERSION}"
        )
    _use_one_thread()
    return task(_received(recipe), *arguments)


class Here:
    """Runs each task at once. For a few dates that is quicker than starting workers."""

    threads = 1
    has_gpu = False

    def submit(
        self, task: Callable[..., Any], recipe: Recipe, *arguments: Any, gpu: bool = False
    ) -> Any:
        """Run a task, and give its result."""
        return task(recipe, *arguments)

    def drain(self, submitted: Iterable[tuple[Tag, Any]]) -> Iterator[tuple[Tag, Any]]:
        """Give each tag with its task's result."""
        yield from submitted


class OnDask:
    """Runs tasks as futures, which keep their resource annotations where fused graphs do not."""

    def __init__(self, client: Any, patience: float, least_threads: int = 1) -> None:
        self.client, self.patience, self.least_threads = client, patience, least_threads
        self._wanted_gpu = False
        self._recipe: tuple[Recipe | None, Any] = None, None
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

    def submit(
        self, task: Callable[..., Any], recipe: Recipe, *arguments: Any, gpu: bool = False
    ) -> Any:
        """Start a task, on a worker that declares a GPU if `gpu`, and give its future."""
        self._wanted_gpu |= gpu
        return self.client.submit(
            *(run_task, __version__, task, self._sendable(recipe), *arguments),
            key=f"{'on_gpu' if gpu else task.__name__}-{os.urandom(12).hex()}",
            resources={GPU: 1} if gpu else None,
        )

    def _sendable(self, recipe: Recipe) -> Any:
        """A recipe goes with each task, unless it carries weights: then to each worker once."""
        import cloudpickle

        if self._recipe[0] is not recipe:
            content = cloudpickle.dumps(recipe)
            if any(part.content for part in recipe.parts.values()):
                content = self.client.submit(bytes, content, pure=False)
            self._recipe = recipe, content
        return self._recipe[1]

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
