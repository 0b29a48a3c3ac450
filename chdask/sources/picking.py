"""Meeting one need: choosing a step's first suitable file, and bringing it into the cache."""

import filecmp
from collections.abc import Callable
from datetime import timedelta
from enum import Enum, auto
from pathlib import Path

from chdask.sources import payloads
from chdask.sources.cache import Cache, part_of
from chdask.sources.centres import DAY, Archive, Bound, Stepped
from chdask.sources.failures import DamageError, ErrorPageError, FetchError, Health
from chdask.sources.listings import Entry, Listings
from chdask.sources.needs import Order, StepNeed, VolumeNeed
from chdask.sources.transfer import Client

MOST_HEADERS = 100
"""Files in a step that may be passed over for their wavelength, or for a dead link."""
SKIPS = tuple(timedelta(minutes=minutes) for minutes in (0, 0, 10, 30, 60, 120, 240))
"""How far to look ahead after each bad frame, at a cadence of a day. Eclipses last a while."""
_HEADER_BYTES = 12 * payloads.BLOCK


class _Outcome(Enum):
    KEPT = auto()
    PASSED_OVER = auto()
    REJECTED = auto()
    BROKEN = auto()


class Picker:
    """Gets the files of one centre, from any number of threads.

    `files` collects the paths that meet needs, `new` those of them that were written, and `gaps`
    the needs for which the centre has nothing.
    """

    def __init__(
        self,
        centre: Stepped | Bound,
        order: Order,
        cache: Cache,
        accept: Callable[[Path], bool] | None,
    ) -> None:
        self.health = Health()
        self.files: list[Path] = []
        self.new: list[Path] = []
        self.gaps: list[StepNeed | VolumeNeed] = []
        self._cache = cache
        self._client = Client(self.health.halted, one_host=order.mirror is not None)
        self._skips = [skip * min(1, order.cadence / DAY) for skip in SKIPS]
        self._accept = accept if isinstance(centre, Stepped) and centre.images else None
        self._listings = {
            archive: Listings(archive, order.mirror, self._client)
            for archives in (centre.views if isinstance(centre, Stepped) else ())
            for archive in archives
        }

    def close(self) -> None:
        self.health.halted.set()
        self._client.close()

    def meet(self, need: StepNeed | VolumeNeed) -> None:
        """Get the file, or note a gap or a failure."""
        try:
            if isinstance(need, VolumeNeed):
                outcomes = {self._download(need.url, need.path, refresh=True)}
            else:
                outcomes = self._search_view(need)
        except FetchError as error:
            self.health.failed(error)
            return
        if _Outcome.KEPT in outcomes or _Outcome.BROKEN not in outcomes:
            self.health.succeeded()
        if not outcomes & {_Outcome.KEPT, _Outcome.BROKEN}:
            self.gaps.append(need)

    def _search_view(self, need: StepNeed) -> set[_Outcome]:
        outcomes: set[_Outcome] = set()
        for archive in need.archives:
            if _Outcome.KEPT not in outcomes:
                outcomes.update(self._search(archive, need))
        return outcomes

    def _search(self, archive: Archive, need: StepNeed) -> list[_Outcome]:
        """Try the files of a step in order, until one is kept or a bound is reached."""
        outcomes: list[_Outcome] = []
        skips, not_before = list(self._skips), need.start
        for entry in self._listings[archive].entries(need.start, need.stop):
            if entry.time < not_before:
                continue
            outcome = self._try(entry, archive.wavelength)
            outcomes.append(outcome)
            if outcome is _Outcome.KEPT or outcomes.count(_Outcome.PASSED_OVER) >= MOST_HEADERS:
                break
            if outcome is not _Outcome.PASSED_OVER:
                if not skips:
                    break
                not_before = entry.time + skips.pop(0)
        return outcomes

    def _try(self, entry: Entry, wavelength: int | None) -> _Outcome:
        """A broken file gives way to the next. Other failures leave the step for another call."""
        try:
            if wavelength is not None:
                stated = self._client.read(entry.url, payloads.wavelength, _HEADER_BYTES)
                if stated != wavelength:
                    return _Outcome.PASSED_OVER
            return self._download(entry.url, self._cache.path(entry.time, entry.name))
        except (DamageError, ErrorPageError) as error:
            self.health.failed(error)
            return _Outcome.BROKEN

    def _download(self, url: str, path: Path, refresh: bool = False) -> _Outcome:
        part = part_of(path)
        with self._cache.lock(path.name):
            # Another process may have got the file while we waited for the lock.
            wanted = refresh or not path.exists()
            if wanted and self._client.download(url, part, unless_as_old_as=path):
                if self._accept and not self._accept(part):
                    part.unlink()
                    return _Outcome.REJECTED
                unchanged = path.exists() and filecmp.cmp(part, path, shallow=False)
                part.replace(path)
                if not unchanged:
                    self.new.append(path)
        if not path.exists():
            return _Outcome.PASSED_OVER
        self.files.append(path)
        return _Outcome.KEPT
