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
    """Write static HTML pages; only dates that changed are drawn again.

    Pages that are there already are kept, whatever is selected.
    """
    from chdask import api
    from chdask.report.site import write_report
    from chdask.report.words import counted
    from chdask.store.opening import open_indexed, select

    whole = open_indexed(store)
    ds = select(whole, start, end, None, rotation)
    common.note_stale(ds, store)
    written = write_report(
        whole,
        out,
        workers,
        show_progress=True,
        selected=ds["time"].values,
        waiting=api.status(store)["waiting"],
    )
    index, count = out.absolute() / "index.html", ds.sizes["time"] + written.kept
    if as_json:
        print_json({"index": index, "dates": count} | written._asdict())
        return
    if written.kept:
        print(f"Kept {counted(written.kept, 'date')} from outside the selection.")
    if written.removed:
        print(f"Removed {counted(written.removed, 'date')} that the store no longer has.")
    print(f"Drew {written.drawn} of {count} dates. Open the report: {printable(str(index))}")
