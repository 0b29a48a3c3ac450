"""One run, from top to bottom: take in the files, plan what is stale, and carry it out."""

import contextlib
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from chdask import times
from chdask.engine import accept, session
from chdask.engine.clusters import Workers
from chdask.engine.dispatch import Dispatcher
from chdask.engine.plan import Job, Planner
from chdask.engine.recipe import Graph, Recipe
from chdask.engine.scanning import Scanner
from chdask.errors import ChdaskError, UsageError
from chdask.settings import Config, Settings
from chdask.sources import folders, following
from chdask.store import backend as backends
from chdask.store import commit, format1, packs, verify
from chdask.store.manifest import File, Manifest
from chdask.store.reading import Store, is_store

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
    withdrawn: int = 0
    """Dates that no longer have what makes a date."""
    deferred: int = 0
    """Stale dates outside the selection."""
    rejected: Rows = field(default_factory=list)
    """The `file` and `reason` of what this run was the first to reject."""
    still_rejected: int = 0
    passed_over: int = 0
    """Files that are not input: tables that hold no wind, and chdask's own exports."""
    superseded: Rows = field(default_factory=list)
    waiting: Rows = field(default_factory=list)
    failed: Rows = field(default_factory=list)
    fetched: int = 0
    """Files that were downloaded."""
    unfetched: Rows = field(default_factory=list)
    """The `source`, `url` and `reason` of what a data centre did not give."""
    missing: list[str] = field(default_factory=list)
    """The paths to look at that do not exist."""
    error: str | None = None
    """Why the run could do nothing at all."""
    planned: Rows = field(default_factory=list)
    """For a dry run, each date's `time`, `stages` and `reason`."""

    @property
    def exit_code(self) -> int:
        """1 if the run or a date failed, else 3 if a file was rejected or not fetched, else 0."""
        return 1 if self.failed or self.error else 3 if self.rejected or self.unfetched else 0


def run(
    graph: Graph,
    config: Config,
    client: Any = None,
    dry_run: bool = False,
    progress: bool = False,
    passing: Sequence[str] = (),
) -> Summary:
    """Bring the store up to date with the inputs and the settings.

    `passing` are paths to read in this run, and not to remember.
    """
    if config.store is None:
        raise UsageError("No store was named. Give --store, or `store` in the configuration.")
    backend = backends.at(config.store)
    _selection(config)
    if not (exists := is_store(backend)):  # mistakes are caught before a store is made
        _prepare(Store(backend, Manifest()), graph, config, passing)
    with contextlib.ExitStack() as stack:
        if dry_run:
            store = session.load(backend, writable=False) if exists else Store(backend, Manifest())
        else:
            store = stack.enter_context(session.writing(backend))
        workers = stack.enter_context(Workers(config.cluster, client))
        recipe, paths = _prepare(store, graph, config, passing)
        _remember(store, recipe, paths, config, dry_run)
        paths = paths | dict.fromkeys(passing)
        return _update(store, recipe, paths, config, workers, progress, dry_run)


def _prepare(
    store: Store, graph: Graph, config: Config, passing: Sequence[str]
) -> tuple[Recipe, dict[str, str | None]]:
    """This run's recipe, and the paths that it looks at with their declared kinds."""
    recipe = session.recipe_for(store, graph, config.given(Settings), config.cluster.device)
    watched, given = store.manifest.watched, config.paths()
    for path in given:
        if path not in watched and not folders.expand(path):
            raise UsageError(f"{path}: no such file or folder. Check the path.")
    fetching = following.updated(store.manifest.fetching, config, recipe.settings)
    if not (given or passing or watched or store.manifest.inputs or fetching.get("sources")):
        raise UsageError(
            f"{store.backend.name} has no inputs yet. Name the files or folders to read."
        )
    return recipe, {path: kind or watched.get(path) for path, kind in given.items()} or watched


def _update(
    store: Store,
    recipe: Recipe,
    paths: Mapping[str, str | None],
    config: Config,
    workers: Workers,
    progress: bool,
    dry_run: bool,
) -> Summary:
    summary = Summary(store.backend.name, dry_run)
    fetched = {} if dry_run else _fetch(store, recipe, config, progress, summary)
    _take_in(store, recipe, fetched | dict(paths), config.time, workers, progress, summary)
    damaged = {} if dry_run else mend_tables(store)
    planner = session.planner_for(store, recipe)
    jobs = session.plan(store, planner, damaged)
    first, last = _selection(config)
    chosen = [job for job in jobs if first <= job.time < last or not job.reason]
    summary.waiting, summary.deferred = planner.pairing.waiting(), len(jobs) - len(chosen)
    summary.missing = [path for path in paths if not folders.expand(path)]
    if (
        paths
        and len(summary.missing) == len(paths)
        and not (jobs or store.manifest.fetching.get("sources"))
    ):
        summary.error = (
            f"No input can be found, so nothing was done: {', '.join(summary.missing[:10])}. Mount "
            "or restore it, or give its new path."
        )
    if dry_run:
        summary.planned = described(chosen, recipe)
        done = Counter(group for row in summary.planned for group in row["stages"])
    else:
        dispatcher = carry_out(store, planner, jobs, chosen, workers, progress)
        done, summary.failed = dispatcher.done, dispatcher.failed
    summary.computed = {stage.group: done[stage.group] for stage in recipe.graph}
    summary.withdrawn = sum(not job.inputs for job in chosen)
    summary.dates = int(store.column("finished").sum())
    return summary


def _selection(config: Config) -> tuple[float, float]:
    start, end = times.selection(config.start, config.end, config.rotation)
    first = times.to_seconds(start) if start else -math.inf
    return first, times.to_seconds(end) if end else math.inf


def _remember(
    store: Store, recipe: Recipe, paths: Mapping[str, str | None], config: Config, dry_run: bool
) -> None:
    """Put this run's settings and paths in the manifest, and give the store its variables."""
    manifest = store.manifest
    before = replace(manifest)
    manifest.fetching = following.updated(manifest.fetching, config, recipe.settings)
    chosen = set(manifest.settings) | set(config.given(Settings))
    manifest.settings = recipe.settings.model_dump(mode="json", include=chosen)
    manifest.watched = manifest.watched | dict(paths)
    commit.add_variables(store, recipe.variables.values())
    if dry_run:
        return
    session.keep_weights(store, recipe)
    if verify.damaged_layout(store):
        commit.lay_out(store, {})
    elif before != manifest or verify.damaged_manifests(store):
        commit.save_manifest(store)


def _fetch(
    store: Store, recipe: Recipe, config: Config, progress: bool, summary: Summary
) -> dict[str, str | None]:
    """Download what the store follows, and give the paths of those files."""
    manifest = store.manifest
    if not manifest.fetching.get("sources"):
        return {}
    have = {each.file.rpartition("/")[2] for each in manifest.inputs.values() if each.kept}
    found = following.fetch_for(
        store.backend.name, manifest.fetching, config, recipe.settings, have, progress
    )
    summary.fetched, summary.unfetched = len(found.new), found.problems
    return dict.fromkeys(map(str, found.files))


def _take_in(
    store: Store,
    recipe: Recipe,
    paths: Mapping[str, str | None],
    time: str | None,
    workers: Workers,
    progress: bool,
    summary: Summary,
) -> None:
    """Read the files that are new or have changed, and say which were rejected or superseded."""
    manifest = store.manifest
    known = dict(manifest.files)
    if manifest.reader != (reader := recipe.fingerprint(recipe.reader)):
        manifest.files = {path: file._replace(stamp="") for path, file in known.items()}
        manifest.reader = reader
    due, gone = folders.survey(manifest, paths, time)
    if due:
        before = {loser.key for loser, _ in accept.counted(manifest)[1]}
        Scanner(store, recipe, gone, summary.dry_run).scan(due, workers, progress)
        summary.superseded = [
            {"file": loser.file, "by": winner.file}
            for loser, winner in accept.counted(manifest)[1]
            if loser.key not in before
            and loser.content != winner.content
            and loser.file != winner.file
        ]
    for path, file in sorted(
        (p, f) for p, f in manifest.files.items() if f.reason and p not in gone
    ):
        old = known.get(path, File(""))
        if file.passed_over:
            summary.passed_over += 1
        elif (old.stamp, old.reason) != (file.stamp, file.reason):
            summary.rejected.append({"file": path, "reason": file.reason})
        else:
            summary.still_rejected += 1
    if not summary.dry_run:
        packs.sweep(store.backend, manifest)
        format1.tidy(store.backend)


def mend_tables(store: Store) -> dict[int, set[str]]:
    """Distrust the dates of any damaged table, before one of its chunks is written again."""
    damaged = verify.damaged_tables(store)
    if damaged:
        commit.distrust(store, damaged)
        unplaced = [slot for slot, names in damaged.items() if names & {"time", "finished"}]
        commit.lay_out(store, {slot: 60 * store.manifest.slots[slot] for slot in unplaced})
    return damaged


def described(jobs: Sequence[Job], recipe: Recipe) -> Rows:
    """Each date whose results would change, with its stages and the reason."""
    return [
        {
            "time": times.stamp(job.time),
            "stages": list(dict.fromkeys(recipe.stages[name].group for name in job.due)),
            "reason": job.reason,
        }
        for job in jobs
        if job.reason
    ]


def carry_out(
    store: Store,
    planner: Planner,
    jobs: Sequence[Job],
    chosen: Sequence[Job],
    workers: Workers,
    progress: bool,
) -> Dispatcher:
    """Mark the dates of all `jobs` as stale, make room for the `chosen` ones, and do those."""
    first_new_slot = len(store.manifest.slots)
    marked, stale = store.column("stale"), {job.slot for job in jobs if job.reason}
    changes = {n: n in stale for n in range(first_new_slot) if bool(marked[n]) != (n in stale)}
    commit.set_state(store, {"stale": changes})
    _make_room(store, chosen)
    dispatcher = Dispatcher(store, planner, first_new_slot)
    dispatcher.run(chosen, workers, progress)
    return dispatcher


def _make_room(store: Store, jobs: Sequence[Job]) -> None:
    manifest = store.manifest
    members = {member.name: member for job in jobs for member in job.members}
    new_members = [members[name] for name in sorted(members.keys() - store.places.keys())]
    if len(manifest.members) + len(new_members) > MAX_MEMBERS:
        raise ChdaskError(
            f"The store would have more than {MAX_MEMBERS} members, such as "
            f"{new_members[-1].name!r}. Name one model's files alike, but for their date or "
            "rotation."
        )
    new_dates = [job for job in jobs if job.slot >= len(manifest.slots)]
    inputs = (each for job in jobs for found in job.inputs.values() for each in found)
    realisations = max((each.facts.get("realisations", 0) for each in inputs), default=0)
    if new_members or new_dates or realisations > manifest.realisations:
        for job in new_dates:
            job.slot = len(manifest.slots)
            manifest.slots.append(job.time // 60)
        manifest.members += new_members
        manifest.realisations = max(manifest.realisations, realisations)
        commit.lay_out(store, {job.slot: job.time for job in new_dates})
