"""The report's folder: which pages are due, and keeping, mending and removing them."""

import contextlib
import hashlib
import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import xarray as xr

from chdask import progress
from chdask.errors import UsageError
from chdask.report import date_page, day, pages, words
from chdask.report.files import replacing
from chdask.report.index_page import index_page
from chdask.version import __version__

_MANIFEST = "chdask-report.json"
_SIGNATURE = " · chdask</title>".encode()
_RETIRED = ("p_good.png", "hole_area.png")
"""Pictures of version 0.1.0, which no page shows any more."""
_DATES_FOR_WORKERS = 64
Neighbours = tuple[np.datetime64 | None, np.datetime64 | None]


class Written(NamedTuple):
    """How many dates' pages were drawn, kept from outside the selection, and removed."""

    drawn: int
    kept: int
    removed: int


def _write(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace")


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:16]


def _look() -> str:
    """A hash of what draws the pages."""
    files = sorted([*pages.TEMPLATES.glob("*.html"), *Path(__file__).parent.glob("*.py")])
    return _digest(__version__, words.TERMS, [path.read_bytes().hex() for path in files])


def _is_ours(page: Path) -> bool:
    with contextlib.suppress(OSError), page.open("rb") as file:
        return _SIGNATURE in file.read(600)
    return False


def _manifest(out: Path) -> dict[str, Any]:
    """The hash of what each file was made from, and its size. Nothing, if that is damaged."""
    if out.exists() and not (out / _MANIFEST).exists():
        candidates = itertools.chain([out / "index.html"], out.glob("dates/*.html"))
        if not out.is_dir() or (any(out.iterdir()) and not any(map(_is_ours, candidates))):
            raise UsageError(
                f"{out} is not a chdask report, and was left as it is. Give a new or empty folder."
            )
    with contextlib.suppress(OSError, ValueError, TypeError):
        return dict(json.loads((out / _MANIFEST).read_text()))
    return {}


def _size(path: Path) -> int | None:
    return path.stat().st_size if path.is_file() else None


def _draw(ds: xr.Dataset, neighbours: Sequence[Neighbours], out: Path) -> int:
    for each, (before, after) in zip(day.days(ds, date_page.VARIABLES), neighbours, strict=True):
        _write(out / pages.page_name(each["time"]), date_page.date_page(each, before, after))
    return len(neighbours)


def write_report(
    ds: xr.Dataset,
    out: Path,
    workers: int | None = None,
    show_progress: bool = False,
    selected: np.ndarray | None = None,
    waiting: Sequence[dict[str, Any]] = (),
) -> Written:
    """Bring a report up to date, by writing only what has changed or is damaged.

    Parameters
    ----------
    ds
        A whole store with its provenance, which is how a change is seen. The page of a date that
        is no longer in it is removed.
    selected
        The times that must have a page; all by default. Others that have one keep it.
    waiting
        The inputs that have no date yet, as `chdask.status` gives them.
    """
    if not ds.sizes["time"]:
        raise UsageError("There is no finished date to report. See `chdask status`.")
    known, times = _manifest(out), list(ds["time"].values)
    present = {f"dates/{path.name}" for path in out.glob("dates/????-??-??T????.html")}
    is_selected = np.isin(times, times if selected is None else selected)
    is_kept = np.isin([pages.page_name(time) for time in times], [*present, *known]) & ~is_selected
    ds = ds.isel(time=is_selected | is_kept)
    if not (out / _MANIFEST).exists():
        _write(out / _MANIFEST, "{}")  # so that an interrupted report is known as one

    times, look = list(ds["time"].values), _look()
    names = [pages.page_name(time) for time in times]
    neighbours = list(zip([None, *times[:-1]], [*times[1:], None], strict=True))
    shortening = words.shortened(tuple(ds["model"].values.tolist())).key
    stale = ds["stale"].values if "stale" in ds else np.zeros(len(times))
    wanted = {
        name: _digest(look, shortening, *rest)
        for name, *rest in zip(names, neighbours, stale, ds["provenance"].values, strict=True)
    }
    wanted["index.html"] = _digest(wanted, waiting)
    due = {name for name, key in wanted.items() if known.get(name) != [key, _size(out / name)]}
    dates = [n for n, name in enumerate(names) if name in due]
    if due:
        ds = day.loaded(ds)

    size = day.dates_per_read(ds)
    batches = [dates[start : start + size] for start in range(0, len(dates), size)]
    parallel = joblib.Parallel(
        workers or (-1 if len(dates) > _DATES_FOR_WORKERS else 1), return_as="generator"
    )
    with progress.bar("Drawing", "date", len(dates), show_progress and bool(dates)) as bar:
        for count in parallel(
            joblib.delayed(_draw)(ds.isel(time=batch), [neighbours[n] for n in batch], out)
            for batch in batches
        ):
            bar.update(count)
    if "index.html" in due:
        _write(out / "index.html", index_page(ds, waiting))
    _write(out / "style.css", (pages.TEMPLATES / "style.css").read_text(encoding="utf-8"))

    gone = [name for name in present - wanted.keys() if name in known or _is_ours(out / name)]
    for name in (*gone, *_RETIRED):
        (out / name).unlink(missing_ok=True)
    _write(out / _MANIFEST, json.dumps({n: [key, _size(out / n)] for n, key in wanted.items()}))
    return Written(len(dates), int(is_kept.sum()), len(gone))
