"""Options that several commands share, and printing."""

import json
import math
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from chdask.errors import UsageError

Store = Annotated[
    str, Argument(metavar="STORE", help="The Zarr store: a path or s3://bucket/path.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Start = Annotated[
    str | None, Option(metavar="DATE", help="First date: 2010-07-13, 20100713 or CR2099.")
]
End = Annotated[str | None, Option(metavar="DATE", help="Last date, included.")]
Rotation = Annotated[
    str | None,
    Option("--rotation", "--cr", metavar="NUMBER", help="Only this Carrington rotation."),
]
Date = Annotated[str | None, Option("--date", metavar="DATE", help="One day, time or rotation.")]
Weights = Annotated[
    Path | None, Option(metavar="DIR", help="Weights from `chdask train`, or `shipped`.")
]
Device = Annotated[
    str | None, Option(metavar="auto|cpu|cuda", help="Where networks run. [default: auto]")
]
Time = Annotated[str | None, Option(metavar="DATE", help="The time of files that state none.")]
Cadence = Annotated[
    str | None, Option(metavar="DURATION", help="One date from disk images in each. [default: 1d]")
]
Mirror = Annotated[
    str | None, Option(metavar="URL", help="In place of the scheme and host of every data centre.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist.")]
LISTED = 10


def _plain(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(document: Any) -> str:
    """Standard JSON text."""
    return json.dumps(_plain(document), indent=1, default=str)


def print_json(document: Any) -> None:
    """Print one JSON document."""
    print(to_json(document))


def printable(text: str) -> str:
    """A name from a file cannot move the cursor or forge a line."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def note_stale(ds: Any, store: str) -> None:
    """Say on standard error if some of the dates have yet to be redone."""
    if "stale" in ds and (count := int(ds["stale"].sum())):
        print(
            f"chdask: {count} of {ds.sizes['time']} dates are stale: their results are from "
            "earlier settings or inputs. Bring them up to date with `chdask run --store "
            f"{printable(store)}`.",
            file=sys.stderr,
        )


def local_path(text: str) -> Path:
    """The path of something to be written. `pathlib` would make a folder of a URL's scheme."""
    if "://" in str(text):
        raise UsageError(f"{text} is a URL, and only a store may lie at one. Give a local path.")
    return Path(text)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print aligned columns. Numbers get two decimals; text is never read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(
            *(Text(f"{c:.2f}" if isinstance(c, float) else printable(str(c))) for c in row)
        )
    Console(width=None if sys.stdout.isatty() else 400).print(table)


def print_list(title: str, lines: Sequence[str]) -> None:
    """Print a count and the first few lines, or nothing if there are none."""
    if lines:
        print(f"{title}: {len(lines)}")
        for line in lines[:LISTED]:
            print(f"  {printable(line)}")
        if len(lines) > LISTED:
            print(f"  and {len(lines) - LISTED} more; --json lists all")


def print_unfetched(problems: Sequence[dict[str, str]]) -> None:
    """Print what a data centre did not give."""
    print_list(
        "Not fetched", [f"{each['source']}, {each['url']}: {each['reason']}" for each in problems]
    )
