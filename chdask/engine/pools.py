"""Where tasks run: in this process, or as futures on a Dask client."""

import asyncio
import functools
import gc
import importlib
import os
import pickle
import queue
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import threadpoolctl

from chdask.engine import gpus
from chdask.engine.recipe import Recipe
from chdask.errors import ChdaskError
from chdask.version import __version__

Tag = TypeVar("Tag")
_POLL_SECONDS = 1.0
_FETCHES = 4
"""How many results may be on their way to the driver."""
_FETCH_SECONDS = 600.0
"""Long after Dask has given up on a silent worker, and has had its results made again."""
_SAME_VERSION = "Install the same chdask version on the workers as on the driver."
_REMEDIES = {  # by what is lacking, and whether a batch system gives the workers
    ("worker", False): "Start one with `dask worker ADDRESS`, or raise `timeout` under [cluster].",
    ("worker", True): "Look at `squeue`, or raise `queue_timeout` under [cluster.slurm].",
    ("GPU worker", False): "Start one with `--resources GPU=1`, or use --device cpu.",
    ("GPU worker", True): "Add --gres=gpu:1 to `directives`, or use --device cpu.",
}


class WorkerDiedError(ChdaskError):
    """A task took down every worker that tried it."""


@functools.cache
def _use_one_thread() -> None:
    """Dask runs a task on each core already. numba's kernels and HiGHS never take more."""
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"  # torch loads later
    threadpoolctl.threadpool_limits(1)


@functools.lru_cache(maxsize=2)
def _received(recipe: bytes, gpu: bool) -> Recipe:
    """A recipe, as this machine finds its weights. It travels as bytes, to be unpacked once."""
    found: Recipe = pickle.loads(recipe)
    parts = {name: part.here() for name, part in found.parts.items()}
    return replace(found, parts=parts, device=found.device if gpu else "cpu")


def _packed(argument: Any) -> Any:
    """Arguments and results travel as bytes, or the scheduler would go through all their parts."""
    from distributed import Future

    first = argument[0] if isinstance(argument, list) and argument else argument
    return argument if isinstance(first, Future) else pickle.dumps(argument, 5)


def _unpacked(packed: bytes | list[bytes]) -> Any:
    return list(map(pickle.loads, packed)) if isinstance(packed, list) else pickle.loads(packed)


def run_task(
    version: str, task: Callable[..., Any], recipe: bytes, gpu: bool, *arguments: Any
) -> bytes:
    """What a Dask worker calls. Only a task that was sent to a GPU's worker may use a GPU."""
    if version != __version__:
        raise ChdaskError(
            f"A worker runs chdask {__version__} and the driver {version}. {_SAME_VERSION}"
        )
    _use_one_thread()
    return pickle.dumps(task(_received(recipe, gpu), *map(_unpacked, arguments)), 5)


class Here:
    """Runs each task at once. For a few dates that is quicker than starting workers."""

    threads = 1

    def uses_gpu(self, device: str) -> bool:
        """There is no other worker to send networks to."""
        return False

    def submit(
        self, task: Callable[..., Any], recipe: Recipe, *arguments: Any, gpu: bool = False
    ) -> Any:
        """Run a task, and give its result."""
        return task(recipe, *arguments)

    def drain(self, submitted: Iterable[tuple[Tag, Any]]) -> Iterator[tuple[Tag, Any]]:
        """Give each tag with its task's result."""
        yield from submitted


@dataclass(frozen=True)
class Queue:
    """A batch system, from which workers have to be asked for."""

    supply: Callable[[int, int], None]
    """Is told the numbers of open tasks and of workers, about once a second."""
    threads: int
    """The most that it will give."""
    timeout: float


class OnDask:
    """Runs tasks as futures, which keep their resource annotations where fused graphs do not.

    A cluster `is_complete` if no further worker can join it.
    """

    def __init__(
        self, client: Any, timeout: float, batch: Queue | None = None, is_complete: bool = False
    ) -> None:
        self.client, self.timeout = client, timeout
        self._batch, self._is_complete = batch, is_complete
        self._wanted_gpu = False
        self._recipe: tuple[Recipe | None, Any] = None, None
        self._lacking, self._since = "", time.monotonic()
        self._look(tasks=0)
        self._check_versions()

    def _look(self, tasks: int) -> None:
        """Take stock of the workers, and give up if for too long none could do the work."""
        if self.client.status != "running":
            raise ChdaskError("The connection to the scheduler was lost. Restart it and run again.")
        identity = self.client.sync(
            self.client.scheduler.identity, n_workers=-1, callback_timeout=self.timeout
        )
        workers, batch = identity["workers"].values(), self._batch
        self.threads = max(batch.threads if batch else 1, sum(w["nthreads"] for w in workers))
        self._has_gpu = any(worker["resources"].get(gpus.RESOURCE, 0) >= 1 for worker in workers)
        if batch:
            batch.supply(tasks, len(workers))
        self._looked = time.monotonic()
        lacking = "GPU worker" if self._wanted_gpu and not self._has_gpu else ""
        lacking = lacking if workers else "worker"
        if lacking != self._lacking:
            self._lacking, self._since = lacking, self._looked
        limit = batch.timeout if batch and not workers else self.timeout
        if lacking and self._looked - self._since > limit:
            raise ChdaskError(
                f"The scheduler has had no {lacking} for {limit:g} s. "
                + _REMEDIES[lacking, batch is not None]
            )

    def uses_gpu(self, device: str) -> bool:
        """Whether networks are to go to the workers that declare a GPU."""
        if device == "cuda" and self._is_complete and not self._has_gpu:
            raise ChdaskError(
                "--device cuda was asked for, but the workers see no GPU here. Use --device auto, "
                "or install a CUDA build of torch."
            )
        return device == "cuda" or (device == "auto" and self._has_gpu)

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
            *(run_task, __version__, task, self._sendable(recipe), gpu, *map(_packed, arguments)),
            key=f"{'on_gpu' if gpu else task.__name__}-{os.urandom(12).hex()}",
            resources={gpus.RESOURCE: 1} if gpu else None,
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
        Results are fetched in the background: one whose worker has gone has to be made again, and
        meanwhile the others are taken, and new workers asked for.
        """
        source, events = iter(submitted), queue.SimpleQueue[Any]()
        running: dict[str, tuple[Tag, Any]] = {}
        finished = deque[Any]()
        fetching: dict[Any, tuple[str, float]] = {}
        gc.freeze()  # or each collection would go through the manifest and all the jobs
        try:
            while True:
                while finished and len(fetching) < _FETCHES:
                    fetch = asyncio.run_coroutine_threadsafe(
                        self._result(finished[0]), self.client.loop.asyncio_loop
                    )
                    fetching[fetch] = finished.popleft().key, time.monotonic()
                    fetch.add_done_callback(events.put)
                while len(running) < 2 * self.threads + 1 and (item := next(source, None)):
                    running[item[1].key] = item
                    item[1].add_done_callback(events.put)
                if not running:
                    return
                if time.monotonic() - self._looked > _POLL_SECONDS:
                    self._look(len(running))
                    self._check_fetches(started for _, started in fetching.values())
                try:
                    event = events.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    continue
                if event in fetching:
                    tag, future = running.pop(fetching.pop(event)[0])
                    future.release()
                    yield tag, event.result()
                else:
                    finished.append(event)
        finally:
            gc.unfreeze()
            for fetch in fetching:
                fetch.cancel()
            for _, future in running.values():
                future.release()

    async def _result(self, future: Any) -> Any:
        from distributed import KilledWorker

        try:
            return _unpacked(await self.client.gather(future, asynchronous=True))
        except KilledWorker:
            return WorkerDiedError("each worker that tried it died. Check their logs.")

    def _check_fetches(self, starts: Iterable[float]) -> None:
        waited = self._looked - max(self._since, min(starts, default=self._looked))
        if not self._lacking and waited > _FETCH_SECONDS:
            raise ChdaskError(
                f"A result has not come from its worker in {_FETCH_SECONDS:g} s. Check that the "
                "scheduler can open connections to the workers."
            )


Pool = Here | OnDask
