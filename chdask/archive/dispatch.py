"""Sending planned dates to the workers, and committing their results as they come back."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from chdask import progress
from chdask.archive import writer
from chdask.archive.clusters import Pool, WorkerDiedError
from chdask.archive.plan import Job, Planner
from chdask.archive.records import stamp
from chdask.archive.store import Store
from chdask.archive.verify import Inspector
from chdask.archive.work import Work, gather
from chdask.recipe import STAGES, Recipe

MAPS_PER_TASK = 112
"""Eight dates of twelve members at 1 degree: enough to hide Dask's cost for a task."""
MODELS_PER_TASK = 3
COMMIT_SECONDS, COMMIT_DATES = 2.0, 64
_AFTER_SEGMENT = tuple(STAGES)[tuple(STAGES).index("segment") + 1 :]


class Dispatcher:
    """Computes jobs. `done` and `failed` are up to date whenever it stops, for whatever reason."""

    def __init__(self, store: Store, planner: Planner, recipe: Recipe, pool: Pool) -> None:
        self.store, self.planner, self.recipe, self.pool = store, planner, recipe, pool
        self.done = dict.fromkeys(STAGES, 0)
        self.failed: list[dict[str, str]] = []

    def run(self, jobs: Sequence[Job], show_progress: bool) -> None:
        """Compute and commit `jobs`."""
        ready: list[writer.Result] = []
        committed = time.monotonic()
        try:
            with progress.bar("Computing", "date", len(jobs), show_progress) as bar:
                for batch, results in self.pool.drain(self._tasks(jobs)):
                    if isinstance(results, WorkerDiedError):
                        results = [str(results)] * len(batch)
                    for job, result in zip(batch, results, strict=True):
                        if isinstance(result, str):
                            self._fail(job, result)
                            continue
                        ready.append(result)
                        for stage in job.stages:
                            self.done[stage] += 1
                    bar.update(len(batch))
                    if len(ready) >= COMMIT_DATES or time.monotonic() - committed > COMMIT_SECONDS:
                        full, ready = ready, []
                        writer.write(self.store, full)
                        committed = time.monotonic()
        finally:  # what is computed is kept, also after Ctrl-C or a lost cluster
            self.store.forget()
            writer.write(self.store, ready)

    def _fail(self, job: Job, reason: str) -> None:
        self.failed.append({"time": stamp(job.record.anchor.time), "reason": reason})

    def _gather(self, job: Job) -> Work | None:
        """A job's work, planned anew as a repair if the store turns out to be damaged."""
        if work := gather(self.store, job):
            return work
        old = self.store.record(job.slot)
        damaged = Inspector(self.store, cubes=True).damaged(job.slot, old)
        repair = self.planner.job(job.slot, job.record.sources, old, damaged)
        blocker = self.planner.blocker(repair)
        work = None if blocker else gather(self.store, repair)
        if work is None:
            self._fail(job, blocker or "its stored data is damaged. Run `chdask status --verify`.")
        return work

    def _tasks(self, jobs: Sequence[Job]) -> Iterator[tuple[list[Job], Any]]:
        start = 0
        while start < len(jobs):
            maps = (len(jobs[start].record.members) + 2) / self.recipe.settings.resolution**2
            slow = jobs[start].pfss or self.recipe.settings.method == "paper"
            # Batches shrink towards the end, so that all workers finish together.
            share = (len(jobs) - start) // (3 * self.pool.threads)
            size = 1 if slow else max(1, min(int(MAPS_PER_TASK / max(maps, 7)), share))
            works = [work for job in jobs[start : start + size] if (work := self._gather(job))]
            start += size
            if works:
                yield [work.job for work in works], self._submit(works)

    def _submit(self, works: list[Work]) -> Any:
        """One task for everything, unless PFSS fans out or a GPU worker takes the network."""
        pool, recipe = self.pool, self.recipe
        on_gpu = pool.has_gpu and any("segment" in work.job.stages for work in works)
        if not (on_gpu or any(work.job.pfss for work in works)):
            return pool.submit("finish", works, ("read", "segment", *_AFTER_SEGMENT), recipe)
        read = pool.submit("advance", works, ("read",), recipe)
        models = [
            pool.submit("make_models", read, index, members, recipe.settings.rows)
            for index, work in enumerate(works)
            for start in range(0, len(work.job.pfss), MODELS_PER_TASK)
            for members in [work.job.pfss[start : start + MODELS_PER_TASK]]
        ]
        segmented = pool.submit("advance", read, ("segment",), recipe, gpu=on_gpu)
        return pool.submit("finish", segmented, _AFTER_SEGMENT, recipe, models)
