"""The command that downloads."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from chdask.cli import common
from chdask.errors import UsageError


def fetch(
    source: Annotated[
        str, Argument(metavar="aia|euvi|suvi|gong|adapt|hmi|omni|study", help="What to download.")
    ],
    folder: Annotated[Path, Argument(metavar="DIR", parser=common.local_path)],
    start: common.Start = None,
    end: common.End = None,
    rotation: common.Rotation = None,
    cadence: common.Cadence = None,
    mirror: common.Mirror = None,
    matches: Annotated[
        bool, Option("--matches", help="With `study`, also the experts' matches (1.8 GB).")
    ] = False,
    url: Annotated[
        str | None, Option("--url", metavar="URL", help="With `study`, a mirror of its repository.")
    ] = None,
    as_json: common.Json = False,
) -> None:
    """Download from a data centre, or the paper's data. Run it again to resume or to update."""
    names = source.lower().replace(",", " ").split()
    if names == ["study"]:
        if start or end or rotation or cadence or mirror:
            raise UsageError("The study is fetched whole. Its options are --matches and --url.")
        return _fetch_study(folder, matches, url)
    from chdask import times
    from chdask.sources import centres, following

    if unknown := [name for name in names or [source] if name not in centres.CENTRES]:
        raise UsageError(
            f"There is no source {unknown[0]!r}. Give one of {', '.join(centres.CENTRES)}, or "
            "`chdask fetch study DIR`."
        )
    first, last = times.selection(start, end, rotation and times.as_rotation(rotation))
    if first is None or matches or url:
        raise UsageError("A data centre needs --start or --rotation, and takes --mirror for --url.")
    step, span = times.parse_duration(cadence or "1d"), (first, last or following.now())
    found = following.fetch_files(names, folder, span, step, mirror, show_progress=True)
    if as_json:
        common.print_json(vars(found))
    else:
        common.print_unfetched(found.problems)
        print(
            f"{common.printable(str(folder))} holds {len(found.files)} files of that span; "
            f"{len(found.new)} are new."
        )
    raise typer.Exit(1 if found.problems else 0)


def _fetch_study(folder: Path, matches: bool, url: str | None) -> None:
    from chdask.study import fetch

    total, new = fetch.fetch_study(folder, matches, url.rstrip("/") + "/" if url else fetch.URL)
    print(f"{folder} holds the study's {total} files, with the right checksums; {new} are new.")
