"""Filling a folder with the files that a span needs from the data centres."""

from __future__ import annotations

import contextlib
import queue
import threading
from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from chdask.errors import ChdaskError, UsageError
from chdask.sources.centres import CENTRES, Stepped, require_known, require_mirror
from chdask.sources.failures import HaltedError

if TYPE_CHECKING:
    from chdask.sources.needs import Order, StepNeed, VolumeNeed
    from chdask.sources.picking import Picker

AT_ONCE = 4
"""Requests to one centre at a time."""
SETTLED = timedelta(days=60)
"""A gap that is older than this will not be filled, and is not asked about again."""
MOST_YEARS = 100
MOST_STEPS = 500_000
_LEAST_CADENCE = timedelta(minutes=1)


@dataclass
class Fetched:
    """What `fetch` found."""

    files: list[Path] = field(default_factory=list)
    """Every local file that the span needs, cached or new."""
    new: list[Path] = field(default_factory=list)
    """Those that this call downloaded, or found revised."""
    problems: list[dict[str, str]] = field(default_factory=list)
    """What could not be had: `source`, `url`, and a `reason` with the remedy."""


def fetch(
    names: Sequence[str],
    folder: Path,
    start: datetime,
    stop: datetime,
    cadence: timedelta,
    mirror: str | None = None,
    show_progress: bool = False,
    *,
    have: Collection[str] = (),
    accept: Callable[[Path], bool] | None = None,
) -> Fetched:
    """Download what `folder` lacks of a span, to ``folder/<name>/<year>/``.

    Parameters
    ----------
    names
        Sources, from `chdask.sources.centres.CENTRES`.
    folder
        The cache. A step whose file is there costs no request.
    start, stop
        A half-open span, in naive UTC.
    cadence
        Each step, counted from 1970, gets its first suitable file from each spacecraft.
    mirror
        A URL that replaces the scheme and host of every centre.
    show_progress
        Whether to draw a bar on standard error.
    have
        Names of files that count as present even if they have left `folder`. OMNI ignores this.
    accept
        Whether a downloaded EUV image is fit for use; if not, a later one of the step is tried.
        It is called from other threads, one at a time, with a temporary name.

    Returns
    -------
    Fetched
        The files, and the problems. A step for which the centre has no file is no problem.

    Raises
    ------
    UsageError
        For an unknown name, or a mirror, span or cadence that cannot be right.
    ChdaskError
        If `folder` cannot be read or written.

    Examples
    --------
    >>> week = datetime(2017, 1, 3), datetime(2017, 1, 10)
    >>> fetch(["aia", "gong"], Path("cache"), *week, timedelta(days=1)).files  # doctest: +SKIP
    """
    _require_sense(names, start, stop, cadence, mirror)
    from chdask.sources.needs import Order

    now = datetime.now(UTC).replace(tzinfo=None)
    if start >= now:
        return Fetched()
    order = Order(start, min(stop, now), cadence, mirror, frozenset(have))
    try:
        return _fetch(names, Path(folder), order, now - SETTLED, _in_turn(accept), show_progress)
    except OSError as error:
        raise ChdaskError(
            f"Could not keep downloads in {folder}: {error}. Check that it is a folder that you "
            "can write to, with room to spare; the files that arrived are kept."
        ) from error


def _require_sense(
    names: Sequence[str], start: datetime, stop: datetime, cadence: timedelta, mirror: str | None
) -> None:
    for name in names:
        require_known(name)
    if mirror is not None:
        require_mirror(mirror)
    if start >= stop:
        raise UsageError(f"The span starts on {start} and ends on {stop}. Check its order.")
    longest = timedelta(days=365.25 * MOST_YEARS)
    if stop - start > longest:
        raise UsageError(f"The span is over {MOST_YEARS} years long. Check its start and its end.")
    if not _LEAST_CADENCE <= cadence <= longest:
        raise UsageError(
            f"The cadence must be from a minute to {MOST_YEARS} years. Give one such as 6h or 1d."
        )
    steps = (stop - start) // cadence
    if steps > MOST_STEPS and any(isinstance(CENTRES[name], Stepped) for name in names):
        raise UsageError(
            f"The span has {steps:,} steps, and the limit is {MOST_STEPS:,}. Give a longer "
            "cadence or a shorter span."
        )


def _in_turn(accept: Callable[[Path], bool] | None) -> Callable[[Path], bool] | None:
    """`accept` for one thread at a time: readers change the warning filters, which are global."""
    if accept is None:
        return None
    lock = threading.Lock()

    def accept_in_turn(path: Path) -> bool:
        with lock:
            return accept(path)

    return accept_in_turn


def _fetch(
    names: Sequence[str],
    folder: Path,
    order: Order,
    settled: datetime,
    accept: Callable[[Path], bool] | None,
    show_progress: bool,
) -> Fetched:
    from chdask.sources.cache import Cache
    from chdask.sources.needs import plan
    from chdask.sources.picking import Picker

    caches = {name: Cache(folder / name) for name in names}
    plans = {name: plan(CENTRES[name], order, cache) for name, cache in caches.items()}
    pickers = {name: Picker(CENTRES[name], order, cache, accept) for name, cache in caches.items()}
    fetched = Fetched()
    try:
        _work({pickers[name]: deque(plans[name].needs) for name in plans}, show_progress)
        for name, picker in pickers.items():
            fetched.files += sorted({*plans[name].cached, *picker.files})
            fetched.new += sorted(picker.new)
            fetched.problems += picker.health.problems(name)
    finally:
        for picker in pickers.values():
            picker.close()
        for name, picker in pickers.items():
            old = [need for need in picker.gaps if need.stop <= settled]
            caches[name].add_gaps([(need.key, (need.start, need.stop)) for need in old])
    return fetched


def _work(backlogs: dict[Picker, deque[StepNeed | VolumeNeed]], show_progress: bool) -> None:
    """Each centre has its own threads. They are daemons, so Ctrl-C waits for no silent server."""
    from chdask import progress

    finished: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    def drain(picker: Picker, backlog: deque[StepNeed | VolumeNeed]) -> None:
        while True:
            try:
                need = backlog.popleft()
            except IndexError:
                return
            try:
                if not picker.health.halted.is_set():
                    with contextlib.suppress(HaltedError):
                        picker.meet(need)
            except BaseException as error:
                finished.put(error)
                return
            finished.put(None)

    total = sum(len(backlog) for backlog in backlogs.values())
    for picker, backlog in backlogs.items():
        for _ in range(min(AT_ONCE, len(backlog))):
            threading.Thread(target=drain, args=(picker, backlog), daemon=True).start()
    with progress.bar("Fetching", "file", total, show_progress and total > 0) as bar:
        for _ in range(total):
            if error := finished.get():
                raise error
            bar.update()
