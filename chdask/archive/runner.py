"""One run: scan what is new, plan what is stale, compute it, and write it as it comes."""

import errno
import math
import os
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from typing import Any

from chdask import times
from chdask.archive import inventory, journal, layout, pairing, scanning, writer
from chdask.archive.clusters import Workers
from chdask.archive.dispatch import Dispatcher
from chdask.archive.inventory import Inventory
from chdask.archive.plan import Plan, Planner
from chdask.archive.store import Store, check_folder, locked
from chdask.archive.verify import REPAIR_NOTE, damaged_layout
from chdask.errors import ChdaskError, UsageError, require_extra
from chdask.recipe import Recipe
from chdask.settings import Config, Settings, validated

FEW_MAPS = 250
"""Up to about this many maps' worth of work is done sooner than a cluster starts."""
MAX_MEMBERS = 2000
Rows = list[dict[str, Any]]


@dataclass
class Summary:
    """What a run did or, for a dry run, would do."""

    store: str
    dry_run: bool
    computed: dict[str, int] = field(default_factory=dict)
    """The number of dates for each stage."""
    dates: int = 0
    """Finished dates in the store."""
    deferred: int = 0
    """Stale dates outside the selection."""
    rejected: Rows = field(default_factory=list)
    """The `file` and `reason` of what this run was the first to reject."""
    still_rejected: int = 0
    superseded: Rows = field(default_factory=list)
    waiting: Rows = field(default_factory=list)
    failed: Rows = field(default_factory=list)
    planned: Rows = field(default_factory=list)
    """For a dry run, each date's `time`, `stages` and `reason`."""

    @property
    def exit_code(self) -> int:
        """1 if a date failed, else 3 if a file was newly rejected, else 0."""
        return 1 if self.failed else 3 if self.rejected else 0


def _inputs(config: Config) -> dict[str, str | None]:
    groups = [
        (None, config.inputs),
        *((k, getattr(config, k)) for k in ("euv", "magnetogram", "model", "holes")),
    ]
    return {os.path.abspath(path.expanduser()): kind for kind, paths in groups for path in paths}  # noqa: PTH100


def _recipe(config: Config, store: Store) -> Recipe:
    settings = validated(Settings, store.state.settings | config.given(Settings))
    if store.state.dates and settings.rows != store.rows:
        raise UsageError(
            f"{store.root} has a resolution of {180 / store.rows:g} degree, which cannot change. "
            "Run into a new store."
        )
    if settings.pfss:
        require_extra("sunkit_magex", "--pfss", "pfss")
    return Recipe.of(settings, config.cluster.device)


def _selection(config: Config) -> tuple[float, float]:
    start, end = times.selection(config.start, config.end, config.rotation)
    return times.to_seconds(start) if start else -math.inf, times.to_seconds(
        end
    ) if end else math.inf


def run(
    config: Config, client: Any = None, dry_run: bool = False, progress: bool = False
) -> Summary:
    """Bring the store up to date with the inputs and the settings."""
    if config.store is None:
        raise UsageError("No store was named. Give --store, or `store` in the configuration.")
    root, given = config.store.expanduser().absolute(), _inputs(config)
    exists = check_folder(root)
    before = Store(root)  # mistakes are caught before anything is written
    rows = _recipe(config, before).settings.rows
    _selection(config)
    inventory.require_existing(given, before.state.inputs)
    if not (given or before.state.inputs):
        raise UsageError(f"{root} has no inputs yet. Name the files or folders to read.")
    try:
        if dry_run:
            with Workers(config.cluster, client) as workers:
                return Run(config, before, workers, progress, dry_run).update(given)
        if not exists:  # made ahead, so that the new folder is a whole store within milliseconds
            layout.metadata(rows, 0, 0, 0)
        with locked(root), Workers(config.cluster, client) as workers:
            journal.recover(root)
            return Run(config, Store(root), workers, progress, dry_run).update(given)
    except (CancelledError, ConnectionError, TimeoutError) as error:
        raise _lost(error) from error
    except OSError as error:
        if error.errno is None:  # Dask's own errors of communication
            raise _lost(error) from error
        remedy = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Mend that"
        raise ChdaskError(
            f"{error.filename or root}: {error.strerror}. No finished date is harmed. {remedy} "
            "and run again."
        ) from error


def _lost(error: BaseException) -> ChdaskError:
    return ChdaskError(
        f"Contact with the cluster was lost ({type(error).__name__}: {error}). Finished dates are "
        "kept. Check the scheduler and run again."
    )


class Run:
    """The steps of a run, on a store that is locked unless the run is dry."""

    def __init__(
        self, config: Config, store: Store, workers: Workers, progress: bool, dry_run: bool
    ) -> None:
        self.config, self.store, self.workers, self.progress = config, store, workers, progress
        self.recipe = _recipe(config, store)
        self.summary = Summary(str(store.root), dry_run)

    def update(self, given: dict[str, str | None]) -> Summary:
        store, summary, note = self.store, self.summary, self.store.root / REPAIR_NOTE
        if not summary.dry_run:
            settings = self.recipe.settings.model_dump(mode="json")
            inputs = store.state.inputs | {
                k: v or store.state.inputs.get(k) for k, v in given.items()
            }
            state = replace(store.state, settings=settings, inputs=inputs)
            if self.recipe.settings.rows != store.rows or damaged_layout(store):
                self.store = writer.lay_out(store, state, {})
            writer.remember(self.store, state)
        entries = self.take_stock(
            {path: kind or store.state.inputs.get(path) for path, kind in given.items()}
            or store.state.inputs
        )
        planner = Planner(self.store, entries, self.recipe)
        plan = planner.plan(_selection(self.config), check_cubes=note.exists())
        summary.waiting, summary.failed, summary.deferred = plan.waiting, plan.failed, plan.deferred
        summary.computed = plan.counts()
        if summary.dry_run:
            summary.planned = plan.described()
        else:
            self._carry_out(plan, planner)
            if not (summary.failed or summary.deferred):
                note.unlink(missing_ok=True)
        summary.dates = sum(
            int(self.store.value("finished", n)) for n in range(self.store.state.dates)
        )
        return summary

    def take_stock(self, inputs: dict[str, str | None]) -> Inventory:
        root, summary = self.store.root, self.summary
        known = inventory.load(root)
        entries = inventory.refresh(known, inventory.discover(inputs), self.config.time)
        try:
            scanning.scan(entries, self.workers, self.progress)
            summary.superseded = pairing.settle_duplicates(entries)
        finally:  # an interrupted scan is not repeated
            if entries != known and not summary.dry_run:
                inventory.save(root, entries)
        for path, entry in entries.items():
            if (
                entry.reason
                and path in known
                and known[path].stamp == entry.stamp
                and known[path].reason == entry.reason
            ):
                summary.still_rejected += 1
            elif entry.reason:
                summary.rejected.append({"file": path, "reason": entry.reason})
        summary.rejected.sort(key=lambda each: each["file"])
        return entries

    def _carry_out(self, plan: Plan, planner: Planner) -> None:
        state, jobs = self.store.state, [job for job in plan.jobs if job.stages]
        new = [
            member for name, member in sorted(plan.members.items()) if name not in self.store.places
        ]
        if len(state.members) + len(new) > MAX_MEMBERS:
            raise ChdaskError(
                f"The store would have more than {MAX_MEMBERS} members, such as {new[-1][0]!r}. "
                "Name one model's files alike, but for their date or rotation."
            )
        grown = replace(
            state,
            dates=max([state.dates, *(job.slot + 1 for job in jobs)]),
            members=state.members + new,
            realisations=max([state.realisations, *(job.record.realisations for job in jobs)]),
        )
        slot_times = {job.slot: job.record.anchor.time for job in plan.jobs if job.new_time}
        if grown != state or slot_times:
            self.store = writer.lay_out(self.store, grown, slot_times)
        notes = [job for job in plan.jobs if not job.stages]
        writer.write(
            self.store, [writer.Result(j.slot, j.record, finished=not j.retire) for j in notes]
        )
        if jobs:
            maps = sum(len(job.record.members) + 2 + 3 * len(job.pfss) for job in jobs)
            pool = self.workers.pool(
                small=maps <= FEW_MAPS and self.recipe.settings.method != "paper"
            )
            dispatcher = Dispatcher(self.store, planner, self.recipe, pool)
            dispatcher.run(jobs, self.progress)
            self.summary.computed = dispatcher.done
            self.summary.failed += dispatcher.failed
