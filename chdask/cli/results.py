"""Commands that write results out of a store."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from chdask.cli import common
from chdask.cli.common import print_json, printable
from chdask.cli.ranking import note_cautions
from chdask.errors import UsageError

_FORMATS = {"": "fits", ".nc": "netcdf", ".csv": "csv", ".parquet": "parquet"}
_HANDOVERS = ("huxt", "magnetogram")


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
            "--format",
            metavar="fits|netcdf|csv|parquet|huxt|magnetogram",
            help="[default: by the ending of --out]",
        ),
    ] = None,
    table: Annotated[
        str, Option(metavar="scores|holes|dates", help="What a CSV or Parquet file holds.")
    ] = "scores",
    variables: Annotated[
        str, Option(metavar="NAMES", help="What a NetCDF file holds, as in euv,hole_mask.")
    ] = "",
    member: Annotated[
        str | None, Option(metavar="NAME|best", help="For huxt and magnetogram. [default: best]")
    ] = None,
    date: common.Date = None,
    start: common.Start = None,
    end: common.End = None,
    rotation: common.Rotation = None,
    overwrite: common.Overwrite = False,
    as_json: common.Json = False,
) -> None:
    """Write masks, a subset or a table; or one member of the last date for a wind model."""
    form = (form or _FORMATS.get(out.suffix.lower(), out.suffix)).lower()
    if member and form not in _HANDOVERS:
        raise UsageError("--member goes with --format huxt or --format magnetogram.")
    if form not in (*_FORMATS.values(), *_HANDOVERS):
        raise UsageError(
            f"{form!r} is no format. End --out in .csv, .parquet or .nc, "
            "or give --format fits, huxt or magnetogram."
        )
    if table not in ("scores", "holes", "dates"):
        raise UsageError(f"--table is {table!r}, and must be scores, holes or dates.")
    from chdask.api import open_catalogue
    from chdask.report import export
    from chdask.store.opening import open_indexed, select

    ds, files = select(open_indexed(store), start, end, date, rotation), [out]
    common.note_stale(ds, store)
    if form in _HANDOVERS:
        return _hand_over(store, ds.isel(time=-1), form, member or "best", out, overwrite, as_json)
    if form == "fits":
        files = export.write_masks(ds, out, overwrite)
    elif form == "netcdf":
        export.write_netcdf(ds, out, variables.replace(",", " ").split(), overwrite)
    else:
        makers: dict[str, Callable[..., Any]] = {
            "holes": open_catalogue,
            "scores": export.scores_table,
            "dates": export.dates_table,
        }
        export.write_table(makers[table](ds), out, form == "parquet", overwrite)
    if as_json:
        print_json({"dates": ds.sizes["time"], "files": files})
    else:
        print(f"Wrote {ds.sizes['time']} dates to {printable(str(out))}")


def _hand_over(
    store: str, date: Any, form: str, name: str, out: Path, overwrite: bool, as_json: bool
) -> None:
    from chdask import api, handover
    from chdask.report import explain

    member, found = handover.chosen(date, name), explain.explain(date)
    if form == "huxt":
        handover.write_huxt(member, out, api.weights_of(store, "wind"), overwrite)
    else:
        handover.write_magnetogram(member, out, overwrite)
    note_cautions(found)
    if as_json:
        print_json(
            {"dates": 1, "files": [out], "time": found["time"], "model": member["model"].item()}
        )
    else:
        print(printable(f"Wrote {member['model'].item()} of {found['time']} to {out}"))
