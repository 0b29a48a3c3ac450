"""What a span needs from a centre that the cache lacks. This makes no request."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from chdask.sources.cache import Cache
from chdask.sources.centres import Archive, Bound, Stepped, mirrored
from chdask.times import EPOCH


@dataclass(frozen=True)
class Need:
    """One file to get for a span of time. A gap is remembered under `key`."""

    key: str
    start: datetime
    stop: datetime


@dataclass(frozen=True)
class StepNeed(Need):
    archives: tuple[Archive, ...]


@dataclass(frozen=True)
class VolumeNeed(Need):
    url: str
    path: Path


@dataclass(frozen=True)
class Order:
    """What the caller asked for."""

    start: datetime
    stop: datetime
    cadence: timedelta
    mirror: str | None
    have: Collection[str]

    def step(self, time: datetime) -> int:
        return (time - EPOCH) // self.cadence


@dataclass
class Plan:
    """The files that are there already, and the others, newest first."""

    cached: list[Path] = field(default_factory=list)
    needs: list[StepNeed | VolumeNeed] = field(default_factory=list)


def plan(centre: Stepped | Bound, order: Order, cache: Cache) -> Plan:
    """Newest first, so that old files that always fail cannot hold up today's."""
    result = Plan()
    if isinstance(centre, Bound):
        _plan_volumes(centre, order, cache, result)
    else:
        for archives in centre.views:
            _plan_steps(archives, order, cache, result)
    result.needs.sort(key=lambda need: need.start, reverse=True)
    return result


def _plan_volumes(centre: Bound, order: Order, cache: Cache, result: Plan) -> None:
    for volume in centre.volumes(order.start, order.stop):
        url = mirrored(volume.url, order.mirror)
        key, _, name = url.rpartition("/")
        path = cache.path(volume.start, name)
        if path.exists():
            result.cached.append(path)
        if path.exists() or name in order.have:
            wanted = centre.revised
        else:
            wanted = not cache.is_gap(key, volume.start, volume.stop)
        if wanted:
            result.needs.append(VolumeNeed(key, volume.start, volume.stop, url, path))


def _plan_steps(archives: tuple[Archive, ...], order: Order, cache: Cache, result: Plan) -> None:
    years = range(order.start.year, order.stop.year + 1)
    on_disk = {name for year in years for name in cache.names(year)}
    first: dict[int, tuple[datetime, str]] = {}
    for time, name in sorted(_dated(on_disk.union(order.have), archives)):
        if order.start <= time < order.stop:
            first.setdefault(order.step(time), (time, name))
    result.cached += [cache.path(time, name) for time, name in first.values() if name in on_disk]

    # Another mirror may have more, and a finer cadence looks at frames that this one passes over.
    key = f"{mirrored(archives[0].folder, order.mirror)} every {order.cadence}"
    since = max(order.start, min(archive.since for archive in archives))
    for step in range(order.step(since), order.step(order.stop) + 1):
        if step not in first:
            begins = EPOCH + step * order.cadence
            start, stop = max(begins, since), min(begins + order.cadence, order.stop)
            if start < stop and not cache.is_gap(key, start, stop):
                result.needs.append(StepNeed(key, start, stop, archives))


def _dated(names: set[str], archives: tuple[Archive, ...]) -> Iterator[tuple[datetime, str]]:
    for archive in archives:
        for name in names:
            if time := archive.time_of(name):
                yield time, name
