"""A file becomes an input: read, checked and put on the store's grid, once."""

from pathlib import Path

from chdask import times
from chdask.engine.stage import Given, Loaded, Scope, Stage
from chdask.errors import InputError
from chdask.store import inputs
from chdask.variables import VARIABLES

_NO_TIME = (
    "nothing in it says when the Sun was seen. Give --time 2010-07-13T20:00 or --time CR2099, or "
    "put the rotation in the name of the file or its folder, as in cr2099."
)
_VARIABLE_OF_KIND = {
    "euv": "euv",
    "magnetogram": "br",
    "holes": "given_mask",
    "model": "model_open",
}


def read_file(given: Given) -> list[Loaded]:
    from chdask.readers import standard
    from chdask.readers.load import load_file

    file, rows = given.file, round(180 / given.setting("resolution"))
    source = load_file(
        Path(file.path), file.kind, file.time, file.others, file, own_output=bool(file.kind)
    )
    if source.time is None:
        raise InputError(_NO_TIME)
    kind, time = str(source.kind), times.to_seconds(source.time)
    if source.disk:
        arrays = standard.view(source.disk, rows)
    else:
        maps = {
            _VARIABLE_OF_KIND[kind]: standard.planes(source, rows),
            "model_br": standard.model_field(source),
        }
        arrays = {
            name: VARIABLES[name].encode(each) for name, each in maps.items() if each is not None
        }
    found = inputs.described(
        kind, source.product, time, Path(file.path), arrays, source.member, source.wavelength
    )
    start, stop = map(times.to_seconds, source.span or (source.time, source.time))
    return [(found._replace(before=time - start, after=stop - time), arrays)]


FILES = Stage("read.files", 1, Scope.FILE, read_file, settings=("resolution",))
