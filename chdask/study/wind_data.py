"""Files for fitting and scoring the wind: charts, WSA maps, measured series and ICMEs."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from pathlib import Path

import numpy as np

from chdask import times, wind
from chdask.corona import pfss
from chdask.corona.boundary import boundary_field
from chdask.errors import InputError
from chdask.readers import container, wind_series
from chdask.readers.load import load
from chdask.sphere import grid, regrid
from chdask.study import tables
from chdask.study.wind_fit import Sample

TRANSIT = timedelta(days=4)
"""About how long after a longitude faces the Earth its wind arrives."""


def files_in(folder: Path) -> list[Path]:
    """The files of a folder that are not hidden, by name."""
    paths = sorted(path for path in folder.glob("[!.]*") if path.is_file())
    if not paths:
        raise InputError(f"{folder} holds no files. Check the path.")
    return paths


def read_series(paths: Iterable[Path]) -> wind.Series:
    """The measured wind of all `paths`."""
    parts = []
    for path in paths:
        try:
            parts.append(wind_series.read(container.read_bytes(path), path.name))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    return wind.join(parts)


def read_icmes(path: Path) -> np.ndarray:
    """(n, 2) seconds since 1970, from a table's `disturbance` and `end` columns."""
    try:
        return _intervals(tables.read_rows(path, ["disturbance"]))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _intervals(rows: list[list[str]]) -> np.ndarray:
    top = tables.header_row(rows, ["disturbance"])
    headings = [] if top is None else [cell.lower() for cell in rows[top]]
    if top is None or "end" not in headings:
        raise InputError("it is no table of ICMEs. Give it the columns `disturbance` and `end`.")
    filled = {
        number: dict(zip(headings, row, strict=False))
        for number, row in enumerate(rows[top + 1 :], top + 2)
        if any(row) and row != rows[top] and not row[0].startswith("#")
    }
    starts, ends = (
        tables.spans({number: row.get(name, "") for number, row in filled.items()})
        for name in ("disturbance", "end")
    )
    for number in filled:
        if ends[number][0] < starts[number][0]:
            raise InputError(f"row {number}: it ends before its disturbance. Correct that.")
    seconds = [[times.to_seconds(side[number][0]) for side in (starts, ends)] for number in filled]
    return np.array(seconds, np.int64).reshape(-1, 2)


def chart_samples(paths: Iterable[Path], heights: Sequence[float]) -> Iterator[Sample]:
    """PFSS above whole-rotation charts. Each answers for the wind that left in its rotation."""
    for path in paths:
        chart = load(path, "magnetogram")
        if chart.span is None or chart.time is None:
            raise InputError(
                f"{path} is not a chart of a whole rotation. Move it out of the folder."
            )
        field = boundary_field(regrid.to_standard(chart.data, chart.geometry, grid.STANDARD_ROWS))
        span = chart.span[0] + TRANSIT, chart.span[1] + TRANSIT
        coronas = pfss.extrapolate_heights(field, heights, grid.STANDARD_ROWS)
        for height, corona in zip(heights, coronas, strict=True):
            yield Sample(corona.outer, "pfss", height, chart.time, span)


def wsa_samples(paths: Iterable[Path]) -> Iterator[Sample]:
    """The WSA files among `paths` that have their outer planes."""
    for source in (load(path, "model") for path in paths):
        if source.outer and source.time and source.member:
            outer = wind.regrid_outer(source.outer, source.geometry)
            yield Sample(outer, "wsa", source.member.source_surface, source.time)
