"""The command that writes the report."""

from pathlib import Path
from typing import Annotated

from typer import Option

from chdask.cli import common
from chdask.cli.common import print_json, printable


def report(
    store: common.Store,
    out: Annotated[
        Path, Option("--out", metavar="DIR", parser=common.local_path, help="The report's folder.")
    ],
    start: common.Start = None,
    end: common.End = None,
    rotation: common.Rotation = None,
    workers: Annotated[
        int | None, Option(metavar="N", min=1, help="Processes to draw with.")
    ] = None,
    as_json: common.Json = False,
) -> None:
    """Write static HTML pages; only dates that changed are drawn again."""
    from chdask.report.site import write_report
    from chdask.store.opening import open_indexed, select

    ds = select(open_indexed(store), start, end, None, rotation)
    common.note_stale(ds, store)
    drawn, index = write_report(ds, out, workers, show_progress=True), out.absolute() / "index.html"
    if as_json:
        print_json({"index": index, "dates": ds.sizes["time"], "drawn": drawn})
    else:
        print(f"Drew {drawn} of {ds.sizes['time']} dates. Open the report: {printable(str(index))}")
