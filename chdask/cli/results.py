"""Commands that read results out of a store."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from chdask.cli import common
from chdask.cli.common import print_json, print_table, printable
from chdask.errors import ChdaskError, UsageError

_FORMATS = {"": "fits", ".nc": "netcdf", ".csv": "csv", ".parquet": "parquet"}


def rank(
    store: common.Store,
    date: common.Date = None,
    start: common.Start = None,
    end: common.End = None,
    rotation: common.Rotation = None,
    each: Annotated[
        bool, Option("--each", help="Explain every selected date, not only the last.")
    ] = False,
    best: Annotated[
        bool, Option("--best", help="Print only the best member's file, for a script.")
    ] = False,
    as_json: common.Json = False,
) -> None:
    """Rank the members, with reasons.

    For several dates, summarise by rotation and member, and explain the last.
    """
    from chdask.report import explain
    from chdask.store.opening import open_indexed, select

    ds = select(open_indexed(store), start, end, date, rotation)
    common.note_stale(ds, store)
    count = ds.sizes["time"]
    dates = [explain.explain(ds.isel(time=n)) for n in range(0 if each else count - 1, count)]
    if best:
        for found in dates:
            if not (found["members"] and (file := found["members"][0]["file"])):
                raise ChdaskError(
                    f"{found['time']} has no best member with a file: it has no models, "
                    "or the best was made by --pfss."
                )
            if not Path(file).exists():
                raise ChdaskError(
                    f"The best member of {found['time']} was read from {file}, which is gone. If "
                    f"it has moved, give its new folder to `chdask run --store {store}`."
                )
            print(file)
        return
    summary = explain.summary(ds)
    if as_json:
        print_json({"dates": dates, "summary": summary.to_dict("records")})
        return
    if count > 1:
        print(f"{count} dates, by rotation and member\n")
        print_table(["rotation", *summary.columns[1:]], summary.itertuples(index=False))
    for number, found in enumerate(dates):
        print("\n" * bool(number or count > 1), end="")
        _print_date(found)


def _print_date(found: dict[str, Any]) -> None:
    print(f"{found['time']}, rotation {found['carrington_rotation']}")
    for warning in found["warnings"]:
        print(f"Flagged: {warning}.")
    members = found["members"]
    if members:
        print_table(
            ["rank", "range", "model", "p_good", "verdict", "group", "jaccard", "earth", "whole"],
            [
                (
                    m["rank"],
                    "-".join(map(str, sorted(set(m["rank_range"])))),
                    m["model"],
                    m["p_good"],
                    "good" if m["good"] else "bad",
                    m["group"],
                    m["jaccard"],
                    m["earth_jaccard"],
                    m["global_jaccard"],
                )
                for m in members
            ],
        )
        print(
            "(Jaccard within 60 degrees of the equator, on the Earth's side, and on the whole Sun)"
        )
        for member in members:
            print(f"{member['rank']:>3}: {member['reason']}")
    print(*found["notes"], sep="\n")
    if members and members[0]["file"]:
        print(f"Best member's file: {printable(members[0]['file'])}")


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


def export(
    store: common.Store,
    out: Annotated[
        Path,
        Option(
            "--out",
            metavar="PATH",
            parser=common.local_path,
            help="A .csv, .parquet or .nc file, or a folder for FITS masks.",
        ),
    ],
    form: Annotated[
        str | None,
        Option(
            "--format", metavar="fits|netcdf|csv|parquet", help="[default: by the ending of --out]"
        ),
    ] = None,
    table: Annotated[
        str, Option(metavar="scores|holes|dates", help="What a CSV or Parquet file holds.")
    ] = "scores",
    variables: Annotated[
        str, Option(metavar="NAMES", help="What a NetCDF file holds, as in euv,hole_mask.")
    ] = "",
    date: common.Date = None,
    start: common.Start = None,
    end: common.End = None,
    rotation: common.Rotation = None,
    overwrite: common.Overwrite = False,
    as_json: common.Json = False,
) -> None:
    """Write masks as FITS, a subset as NetCDF, or a table as CSV or Parquet."""
    form = (form or _FORMATS.get(out.suffix.lower(), out.suffix)).lower()
    if form not in _FORMATS.values():
        raise UsageError(
            f"{form!r} is no format. End --out in .csv, .parquet or .nc, "
            "or give a folder and --format fits."
        )
    if table not in ("scores", "holes", "dates"):
        raise UsageError(f"--table is {table!r}, and must be scores, holes or dates.")
    from chdask.catalogue.table import hole_table
    from chdask.report import export
    from chdask.store.opening import open_indexed, select

    whole = open_indexed(store)
    ds, files = select(whole, start, end, date, rotation), [out]
    common.note_stale(ds, store)
    if form == "fits":
        files = export.write_masks(ds, out, overwrite)
    elif form == "netcdf":
        export.write_netcdf(ds, out, variables.replace(",", " ").split(), overwrite)
    else:
        if table == "holes":  # tracks are named from the store's first date, whatever is selected
            rows = hole_table(whole.sel(time=slice(None, ds["time"].values[-1])))
            rows = rows[rows["time"] >= ds["time"].values[0]]
        else:
            rows = export.scores_table(ds) if table == "scores" else export.dates_table(ds)
        export.write_table(rows, out, form == "parquet", overwrite)
    if as_json:
        print_json({"dates": ds.sizes["time"], "files": files})
    else:
        print(f"Wrote {ds.sizes['time']} dates to {printable(str(out))}")
