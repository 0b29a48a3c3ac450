"""What a store fetches for itself at each run."""

import bisect
import os
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from chdask import times
from chdask.errors import UsageError
from chdask.settings import Config, Settings, absolute
from chdask.sources import download
from chdask.sources.centres import CENTRES, Bound, Stepped, require_known, require_mirror
from chdask.store.backend import is_url
from chdask.store.manifest import digest

_WIND_BEFORE, _WIND_AFTER = timedelta(days=28), timedelta(days=8)


def now() -> datetime:
    """The present, in naive UTC."""
    return datetime.now(UTC).replace(tzinfo=None, microsecond=0)


def updated(remembered: dict[str, Any], config: Config, settings: Settings) -> dict[str, Any]:
    """What a store is to remember of fetching, after a run's options.

    `--fetch` sets the sources together with their span. A new store without `--start` goes back as
    far as it takes to fill today's map.
    """
    following = dict(remembered)
    if config.fetch is not None:
        for name in config.fetch:
            require_known(name)
        start, stop = times.selection(config.start, config.end, config.rotation)
        first = start or (stop or now()) - times.parse_duration(settings.fill_within)
        following["sources"], following["stop"] = list(config.fetch), stop and stop.isoformat()
        following["start"] = (
            first.isoformat() if start else following.get("start", first.isoformat())
        )
    if config.mirror:
        following["mirror"] = None if config.mirror == "none" else config.mirror
        if following["mirror"]:
            require_mirror(config.mirror)
    if config.cache:
        following["cache"] = absolute(config.cache)
    if (config.mirror or config.cache) and "sources" not in following:
        raise UsageError("--mirror and `cache` are for downloads. Give --fetch too.")
    return following


def _default_cache(store: str) -> Path:
    if not is_url(store):
        return Path(f"{store}.downloads")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "chdask", digest(store))


def _is_usable_image(path: Path) -> bool:
    from chdask.readers.load import is_usable_disk

    return is_usable_disk(path)


def fetch_files(
    names: Sequence[str],
    folder: Path,
    span: times.Span,
    cadence: timedelta,
    mirror: str | None,
    show_progress: bool,
    have: Collection[str] = (),
) -> download.Fetched:
    """`download.fetch`, passing over images that their makers have flagged."""
    return download.fetch(
        names, folder, *span, cadence, mirror, show_progress, have=have, accept=_is_usable_image
    )


def _times_in(files: Iterable[str], sources: Sequence[str]) -> list[datetime]:
    centres = [centre for name in sources if isinstance(centre := CENTRES[name], Stepped)]
    archives = [archive for centre in centres for view in centre.views for archive in view]
    return sorted(time for file in files for each in archives if (time := each.time_of(file)))


def fetch_for(
    store: str,
    following: dict[str, Any],
    config: Config,
    settings: Settings,
    have: Collection[str],
    show_progress: bool,
) -> download.Fetched:
    """Fetch what the store follows, within this run's selection. It has the files named `have`."""
    first, last = times.selection(config.start, config.end, config.rotation)
    start = first or datetime.fromisoformat(following["start"])
    stop = last or (datetime.fromisoformat(following["stop"]) if following["stop"] else now())
    folder = Path(following.get("cache") or _default_cache(store))
    cadence, reach = map(times.parse_duration, (settings.cadence, settings.pair_within))
    fetched, names = download.Fetched(), following["sources"]

    def add(sources: Sequence[str], span: times.Span, step: timedelta) -> None:
        if sources and span[0] < span[1]:
            found = fetch_files(
                sources, folder, span, step, following.get("mirror"), show_progress, have
            )
            fetched.files += found.files
            fetched.new += found.new
            fetched.problems += found.problems

    wind = [n for n in names if isinstance(centre := CENTRES[n], Bound) and centre.revised]
    add([name for name in names if name not in wind], (start, stop), cadence)
    add(wind, (start - _WIND_BEFORE, stop + _WIND_AFTER), cadence)
    # An image late in its step is too far from that step's first magnetogram.
    stepped = {n: centre for n in names if isinstance(centre := CENTRES[n], Stepped)}
    down = {problem["source"] for problem in fetched.problems}
    fields = [name for name, centre in stepped.items() if not centre.images and name not in down]
    files = {*have, *(path.name for path in fetched.files)}
    known = _times_in(files, fields)
    for time in _times_in(files, [name for name, centre in stepped.items() if centre.images]):
        near = known[max(bisect.bisect(known, time) - 1, 0) :][:2]
        if start <= time < stop and all(abs(each - time) > reach for each in near):
            before = len(fetched.problems)
            add(fields, (time - reach, time + reach), max(reach, timedelta(hours=1)))
            fields = fields if len(fetched.problems) == before else []
    return fetched
