"""A file becomes inputs: read, checked and put on the store's grid, once."""

import zlib
from pathlib import Path
from typing import Any

from chdask import times
from chdask.engine.stage import Given, Loaded, Scope, Stage
from chdask.errors import InputError, NoInputError
from chdask.sources.folders import is_named_like_a_table

_NO_TIME = (
    "nothing in it says when the Sun was seen. Give --time 2010-07-13T20:00 or --time CR2099, or "
    "put the rotation in the name of the file or its folder, as in cr2099."
)


def _wind(file: Any) -> list[Loaded]:
    from chdask.readers import container, wind_series
    from chdask.store import wind_days

    path = Path(file.path)
    if file.kind != "wind" and not wind_series.recognises(container.read_start(path), path.name):
        raise NoInputError(
            "it holds no measured wind that chdask knows. If it should, give --wind."
        )
    series = wind_series.read(container.read_bytes(path), path.name)
    file.pixels = zlib.crc32(series.speed.tobytes() + series.polarity.tobytes())
    return list(wind_days.by_day(series))


def _map(file: Any, rows: int) -> Loaded:
    from chdask.readers import standard
    from chdask.readers.load import load_file
    from chdask.store import inputs

    path, declared = Path(file.path), None if file.kind == "wind" else file.kind
    source = load_file(path, declared, file.time, file.others, file, own_output=bool(declared))
    if source.time is None:
        raise InputError(_NO_TIME)
    time, arrays = times.to_seconds(source.time), standard.arrays(source, rows)
    found = inputs.described(
        str(source.kind), source.product, time, path, arrays, source.member, source.wavelength
    )
    start, stop = map(times.to_seconds, source.span or (source.time, source.time))
    return found._replace(before=time - start, after=stop - time), arrays


def read_file(given: Given) -> list[Loaded]:
    from chdask.readers.load import starts_like_a_map

    file = given.file
    if (file.kind == "wind" or is_named_like_a_table(file.path)) and not starts_like_a_map(
        Path(file.path)
    ):
        return _wind(file)
    return [_map(file, round(180 / given.setting("resolution")))]


FILES = Stage("read.files", 1, Scope.FILE, read_file, settings=("resolution",))
