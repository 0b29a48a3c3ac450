"""Taking dates, members and inputs out of a store, and letting them in again."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

from chdask import times
from chdask.engine import runner, session
from chdask.engine.clusters import Workers
from chdask.engine.recipe import Graph
from chdask.errors import UsageError
from chdask.settings import Cluster, absolute
from chdask.store import backend as backends
from chdask.store import commit
from chdask.store.manifest import Forgotten, Manifest
from chdask.store.reading import Store, require_store


@dataclass
class Forgetting:
    """What `forget` did or would do."""

    store: str
    what: list[str]
    """Each thing that is forgotten, or remembered again."""
    dates: list[dict[str, Any]] = field(default_factory=list)
    """The `time`, `stages` and `reason` of each date that is withdrawn or computed again."""
    failed: list[dict[str, str]] = field(default_factory=list)


def described(rules: Iterable[Forgotten]) -> list[str]:
    """Rules in words, and those of one file once."""
    return list(dict.fromkeys(map(_in_words, rules)))


def _in_words(rule: Forgotten) -> str:
    if rule.file:
        return f"the content of {rule.file}" if rule.sha256 else f"the path {rule.file}"
    span = ""
    if rule.start is not None and rule.stop is not None:
        span = f"the dates from {times.stamp(rule.start)} to {times.stamp(rule.stop - 1)}"
    return " on ".join(filter(None, [rule.member and f"the member {rule.member}", span]))


def _lies_in(file: str, path: str) -> bool:
    return PurePath(file).is_relative_to(path) or PurePath(file).match(path)


def _input_rules(manifest: Manifest, asked: Forgotten) -> list[Forgotten]:
    """A rule for the content of each file under a path, and for each watched path there."""
    path = str(asked.file)
    given = {k for p, file in manifest.files.items() if _lies_in(p, path) for k in file.inputs}
    rules = [
        Forgotten(file=each.file if _lies_in(each.file, path) else path, sha256=each.sha256)
        for key, each in manifest.inputs.items()
        if (key in given or _lies_in(each.file, path)) and asked.covers(each.time)
    ]
    if asked.start is None:
        watched = manifest.watched.items()
        rules += [Forgotten(file=p, kind=kind) for p, kind in watched if _lies_in(p, path)]
    return rules


def _new_rules(manifest: Manifest, asked: Forgotten) -> list[Forgotten]:
    if asked.file:
        if not (rules := _input_rules(manifest, asked)):
            raise UsageError(
                f"The store has no input from {asked.file}. Check the path and the date."
            )
        return rules
    names = [member.name for member in manifest.members]
    if asked.member and asked.member not in names:
        raise UsageError(f"There is no member {asked.member!r}. The store has: {', '.join(names)}.")
    if not any(asked.covers(60 * minute) for minute in manifest.slots):
        raise UsageError(
            "The store has no date in that selection. `chdask status` shows its dates."
        )
    return [asked]


def _undone_rules(manifest: Manifest, asked: Forgotten) -> list[Forgotten]:
    def is_meant(rule: Forgotten) -> bool:
        if asked.file or rule.file:
            return bool(asked.file and rule.file and _lies_in(rule.file, asked.file))
        if asked.start is None or rule.start is None or rule.stop is None:
            return asked.member == rule.member and asked.start is None
        return (
            asked.member == rule.member and asked.covers(rule.start) and asked.covers(rule.stop - 1)
        )

    if not (rules := list(filter(is_meant, manifest.forgotten))):
        listed = "; ".join(described(manifest.forgotten)[:20]) or "nothing"
        raise UsageError(f"That is not forgotten as such. The store has forgotten: {listed}.")
    return rules


def _change(manifest: Manifest, asked: Forgotten, undo: bool) -> list[Forgotten]:
    if undo:
        rules = _undone_rules(manifest, asked)
        undone = set(rules)
        manifest.forgotten = [rule for rule in manifest.forgotten if rule not in undone]
    else:
        rules = list(dict.fromkeys(_new_rules(manifest, asked)))
        manifest.forgotten = list(dict.fromkeys([*manifest.forgotten, *rules]))
    for rule in rules:
        if rule.file and not rule.sha256 and undo:
            manifest.watched.setdefault(rule.file, rule.kind)
        elif rule.file and not rule.sha256:
            del manifest.watched[rule.file]
    return rules


def _asked(date: str | None, member: str | None, path: str | Path | None) -> Forgotten:
    if not (date or member or path) or (member and path):
        raise UsageError("Give --date, --member or --input. --date may go with one of the others.")
    start, stop = map(times.to_seconds, times.parse_span(date)) if date else (None, None)
    return Forgotten(start, stop, member, absolute(path) if path else None)


def forget(
    graph: Graph,
    location: str | Path,
    date: str | None,
    member: str | None,
    path: str | Path | None,
    undo: bool,
    dry_run: bool,
    progress: bool = False,
) -> Forgetting:
    """Change what the store forgets, and bring the dates that this affects up to date."""
    backend, asked = backends.at(location), _asked(date, member, path)
    require_store(backend)
    if dry_run:
        return _forget(session.load(backend, writable=False), graph, asked, undo, None, progress)
    with session.writing(backend) as store, Workers(Cluster()) as workers:
        return _forget(store, graph, asked, undo, workers, progress)


def _forget(
    store: Store,
    graph: Graph,
    asked: Forgotten,
    undo: bool,
    workers: Workers | None,
    progress: bool,
) -> Forgetting:
    recipe = session.recipe_for(store, graph, {})
    commit.add_variables(store, recipe.variables.values())
    stale = session.plan(store, session.planner_for(store, recipe))
    before = {job.time // 60: job.fingerprint for job in stale}
    done = Forgetting(store.backend.name, described(_change(store.manifest, asked, undo)))
    if workers is not None:
        commit.lay_out(store, {})
    damaged = {} if workers is None else runner.mend_tables(store)
    planner = session.planner_for(store, recipe)
    jobs = session.plan(store, planner, damaged)
    chosen = [job for job in jobs if before.get(job.time // 60) != job.fingerprint]
    done.dates = runner.described(chosen, recipe)
    if workers is not None:
        done.failed = runner.carry_out(store, planner, jobs, chosen, workers, progress).failed
    return done
