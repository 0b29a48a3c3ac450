"""The command that says what a file is read as."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from chdask.cli import common
from chdask.cli.common import print_json, printable


def inspect(
    file: Annotated[Path, Argument(metavar="FILE", help="A map or a disk image.")],
    kind: Annotated[
        str | None, Option(metavar="euv|magnetogram|model|holes", help="Where no header tells.")
    ] = None,
    time: common.Time = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE.png", help="Also draw the map as it was read.")
    ] = None,
    overwrite: common.Overwrite = False,
    as_json: common.Json = False,
) -> None:
    """Say what a file is read as."""
    from chdask import inspection
    from chdask.report.files import refuse_existing

    refuse_existing([plot] if plot else [], overwrite)
    found = inspection.describe(file, kind, time, plot)
    if as_json:
        print_json(found)
    else:
        for key, value in found.items():
            if value is not None:
                print(f"{key.replace('_', ' ') + ':':18}{printable(str(value))}")
