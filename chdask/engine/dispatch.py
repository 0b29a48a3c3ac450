"""Sending jobs to the workers, and committing their results as they come back."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from chdask import progress, times
from chdask.engine import cubes, tasks, updates
from chdask.engine.clusters import Workers
from chdask.engine.plan import Job, Planner
from chdask.engine.pools import Pool, WorkerDiedError
from chdask.engine.stage import Resource, Scope, Stage
from chdask.engine.work import UNFETCHED, Lost, Work, fetch, gather
from chdask.store import commit, layout, packs
from chdask.store.commit import Update
from chdask.store.reading import Store
from chdask.variables import Member

TASK_MILLISECONDS = 600
"""Enough work in one task to hide what Dask spends on it."""
DATES_PER_TASK = 12
FEW_MILLISECONDS = 4000
"""Up to about this much work is done sooner than a cluster starts."""
COMMIT_SECONDS = (2.0, 10.0)
"""Each commit rewrites some 70 tables. So the time between commits grows as a run goes on."""
COMMIT_DATES, COMMIT_BYTES = 256, 32 * 2**20


class Dispatcher:
    """Carries out jobs. `done` and `failed` are up to date whenever it stops, for any reason."""

    def __init__(self, store: Store, planner: Planner, first_new_slot: int) -> None:
        self.store, self.planner, self.recipe = store, planner, planner.recipe
        self._first_new_slot = first_new_slot
        self._workers_fetch = store.backend.shared() is not None
        """Until one of them cannot. Then the driver fetches for them, and sees what is lost."""
        self._ready: list[Update] = []
        self._ready_bytes = 0
        self._started = self._committed = time.monotonic()
        self.done = Counter[str]()
        """The number of dates for each group of stages."""
        self.failed: list[dict[str, str]] = []

    def run(self, jobs: Sequence[Job], workers: Workers, show_progress: bool) -> None:
        """Compute and commit `jobs`."""
        try:
            for job in jobs:
                if not job.inputs:
                    self._keep(job, Update(job.slot))
                elif not job.reason:
                    old = self.store.document("provenance", job.slot)
                    self._keep(job, updates.update(self.recipe, Work(job, [], provenance=old)))
            if jobs := [job for job in jobs if job.inputs and job.reason]:
                pool = workers.pool(small=sum(map(self._cost, jobs)) <= FEW_MILLISECONDS)
                with progress.bar("Computing", "date", len(jobs), show_progress) as bar:
                    self._compute(pool, jobs, bar)
        finally:  # what is computed is kept, also after Ctrl-C or a lost cluster
            self._commit()

    def _compute(self, pool: Pool, jobs: Sequence[Job], bar: Any, alone: bool = False) -> None:
        """`alone` is for one job that was on a worker when it died, and can now be blamed."""
        suspects, unfetched = list[Job](), []
        gathered = (self._gather(batch) for batch in self._batches(jobs, pool))
        submitted = (
            ([w.job for w in works], self._submit(pool, works)) for works in gathered if works
        )
        for batch, results in pool.drain(submitted):
            if isinstance(results, WorkerDiedError):
                if not alone:
                    suspects += batch
                    continue
                results = [str(results)]
            for job, result in zip(batch, results, strict=True):
                if result == UNFETCHED:
                    self._workers_fetch = False
                    unfetched.append(job)
                    continue
                if isinstance(result, str):
                    self._fail(job, result)
                else:
                    self._keep(job, result)
                bar.update()
        if unfetched:
            self._compute(pool, unfetched, bar, alone)
        for job in suspects:
            self._compute(pool, [job], bar, alone=True)

    def _fail(self, job: Job, reason: str) -> None:
        self.failed.append({"time": times.stamp(job.time), "reason": reason})

    def _keep(self, job: Job, update: Update) -> None:
        if job.from_scratch and job.slot < self._first_new_slot:
            self._clear_the_rest(update)
        self._ready.append(update)
        self.done.update(update.ran)
        self._ready_bytes += sum(len(c) for c in update.cubes.values() if isinstance(c, bytes))
        shortest, longest = COMMIT_SECONDS
        pause = min(max((self._committed - self._started) / 2, shortest), longest)
        is_late = time.monotonic() - self._committed > pause
        if is_late or len(self._ready) >= COMMIT_DATES or self._ready_bytes > COMMIT_BYTES:
            self._commit()

    def _clear_the_rest(self, update: Update) -> None:
        """What a slot held before is not known, so all that the update does not write goes."""
        for variable in self.store.variables.values():
            if variable.is_cube:
                for block in self.store.blocks(variable):
                    update.cubes.setdefault(layout.chunk_name(variable, update.slot, block), None)
            elif variable.dims[0] == "time" and variable.name not in ("time", *commit.STATE):
                update.values.setdefault(variable.name, None)

    def _commit(self) -> None:
        ready, self._ready, self._ready_bytes = self._ready, [], 0
        commit.commit(self.store, ready)
        self._committed = time.monotonic()

    def _gather(self, jobs: Sequence[Job]) -> list[Work]:
        """What to send for those of `jobs` that can be done."""
        works = [gather(self.store, job, self.recipe) for job in jobs]
        if self._workers_fetch:
            return works
        sendable = []
        for job, found in zip(jobs, fetch(works, self.store.backend), strict=True):
            sendable += self._after_loss(job, found) if isinstance(found, Lost) else [found]
        return sendable

    def _after_loss(self, job: Job, lost: Lost) -> list[Work]:
        if not lost.inputs:  # a result is damaged, and the inputs will give it again
            job.from_scratch = True
            old = self.store.document("provenance", job.slot)
            return self._gather([self.planner.worked_out(job, old)])
        if any(each.kept for each in lost.inputs):
            packs.mark_lost(self.store.manifest, lost.inputs)
            commit.save_manifest(self.store)
        self._fail(
            job,
            f"the store's copy of {lost.inputs[0].file} is damaged. Run again to have that "
            "file read anew. If it is gone, restore it, or drop it with `chdask forget --input`.",
        )
        return []

    def _cost(self, job: Job, scope: Scope | None = None) -> float:
        """About how many milliseconds the job takes, or its stages of one scope."""
        due = [(self.recipe.stages[name], members) for name, members in job.due.items()]
        return (
            sum(
                stage.milliseconds * (len(members) if stage.scope is Scope.MEMBER else 1)
                for stage, members in due
                if scope in (None, stage.scope)
            )
            / self.recipe.settings.resolution**2
        )

    def _batches(self, jobs: Sequence[Job], pool: Pool) -> Iterator[list[Job]]:
        batch, cost = list[Job](), 0.0
        for number, job in enumerate(jobs):
            # Batches shrink towards the end, so that all workers finish together.
            most = min(DATES_PER_TASK, (len(jobs) - number) // (2 * pool.threads))
            more = self._cost(job)
            if batch and (len(batch) >= most or cost + more > TASK_MILLISECONDS):
                yield batch
                batch, cost = [], 0.0
            batch.append(job)
            cost += more
        yield batch

    def _shares(self, work: Work) -> list[list[Member]]:
        """The blocks of members that have work to do, in shares that are each worth a task."""
        job, stages = work.job, self.recipe.stages
        due = {m for name in job.due if stages[name].scope is Scope.MEMBER for m in job.due[name]}
        blocks = list(cubes.blocks(work, due).values())
        count = min(len(blocks), int(2 * self._cost(job, Scope.MEMBER) / TASK_MILLISECONDS))
        return [[m for block in blocks[n::count] for m in block.values()] for n in range(count)]

    def _submit(self, pool: Pool, works: list[Work]) -> Any:
        """One task for everything, except that a GPU's stages go there and many members spread."""
        shares = self._shares(works[0]) if len(works) == 1 else []

        def place(stage: Stage) -> str:
            if stage.resource is Resource.GPU and pool.uses_gpu(self.recipe.device):
                return "gpu"
            return "spread" if stage.scope is Scope.MEMBER and len(shares) > 1 else "together"

        due = [s for s in self.recipe.stages.values() if any(s.name in w.job.due for w in works)]
        legs = [
            (where, [s.name for s in stages]) for where, stages in itertools.groupby(due, place)
        ]
        last = legs.pop()[1] if legs and legs[-1][0] == "together" else []
        dates: Any = works
        parts: list[Any] = []
        for where, names in legs:
            due = due[len(names) :]
            if where == "spread":
                if dates is works:  # so that the date travels to each worker once
                    dates = pool.submit(tasks.advance, self.recipe, dates, [])
                later = {name for stage in due for name in (*stage.reads, *stage.made)}
                parts = [
                    pool.submit(tasks.advance_members, self.recipe, dates, names, share, later)
                    for share in shares
                ]
            else:
                dates = pool.submit(
                    tasks.advance, self.recipe, dates, names, parts, gpu=where == "gpu"
                )
                parts = []
        return pool.submit(tasks.finish, self.recipe, dates, last, parts)
