"""The commands that make a store, from a user's files or from a synthetic Sun."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from chdask.cli import common, ranking, reporting
from chdask.cli.common import print_json, printable
from chdask.cli.summaries import print_summary

_DEMO_DAYS = 6


def _declared(kind: str) -> Any:
    return Option(metavar="PATH", help=f"{kind}, where no header tells. May be repeated.")


def run(
    inputs: Annotated[
        list[Path] | None, Argument(metavar="[INPUT]...", help="Files, folders or globs.")
    ] = None,
    store: Annotated[
        str | None,
        Option(
            "--store",
            metavar="STORE",
            help="The Zarr store to make or update: a path or s3://bucket/path.",
        ),
    ] = None,
    euv: Annotated[list[Path] | None, _declared("EUV maps")] = None,
    magnetogram: Annotated[list[Path] | None, _declared("Magnetograms")] = None,
    model: Annotated[list[Path] | None, _declared("Open-field maps")] = None,
    holes: Annotated[list[Path] | None, _declared("Masks to use in place of segmentation")] = None,
    wind: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Measured wind: OMNI2, OMNI CDF or CSV. May be repeated."),
    ] = None,
    time: common.Time = None,
    fetch: Annotated[
        str | None,
        Option(
            metavar="SOURCES", help="Download, now and at each run, as in aia,gong,omni; or `none`."
        ),
    ] = None,
    mirror: common.Mirror = None,
    cadence: common.Cadence = None,
    fill_within: Annotated[
        str | None,
        Option(metavar="DURATION", help="Fill the far side from images this old. [default: 28d]"),
    ] = None,
    method: Annotated[
        str | None,
        Option(metavar="compact|paper|henney-harvey", help="The method. [default: compact]"),
    ] = None,
    weights: common.Weights = None,
    pfss: Annotated[
        str | None, Option(metavar="HEIGHTS", help="Make PFSS members, as in 2.0,2.5, or `none`.")
    ] = None,
    pair_within: Annotated[
        str | None, Option(metavar="DURATION", help="Pair maps this close in time. [default: 12h]")
    ] = None,
    resolution: Annotated[
        float | None, Option(metavar="1|0.5", help="A new store's grid in degrees. [default: 1]")
    ] = None,
    start: common.Start = None,
    end: common.End = None,
    rotation: common.Rotation = None,
    config: Annotated[
        Path | None, Option(metavar="FILE.toml", help="Options from a file; those given here win.")
    ] = None,
    workers: Annotated[
        int | None, Option(metavar="N", help="Local worker processes. [default: one a core]")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A running Dask scheduler.")
    ] = None,
    device: common.Device = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Say what would be done and why; change nothing.")
    ] = False,
    as_json: common.Json = False,
) -> None:
    """Read new or changed files and compute what is stale.

    A store remembers its inputs and settings, so later runs need only --store.
    """
    options = dict(locals())
    from dataclasses import asdict

    from chdask import api

    del options["as_json"]
    summary = api.run(**options, progress=True)
    if as_json:
        print_json(asdict(summary))
    else:
        print_summary(summary)
    if summary.error:
        print(f"chdask: {printable(summary.error)}", file=sys.stderr)
    raise typer.Exit(summary.exit_code)


def demo(
    folder: Annotated[
        Path, Argument(metavar="[DIR]", help="Where to put files, store and report.")
    ] = Path("chdask-demo"),
) -> None:
    """Run a synthetic Sun through the whole pipeline: store, ranking, report."""
    from chdask import api, demo

    store = str(folder / "store.zarr")
    print_summary(api.run(demo.write_days(folder, _DEMO_DAYS), store, progress=True))
    print()
    ranking.rank(store, date=f"{demo.START:%Y-%m-%d}")
    print()
    disks = str(folder / "disks.zarr")
    print("The same Sun from disk images:")
    print_summary(api.run(demo.write_disk_days(folder, _DEMO_DAYS), disks, progress=True))
    reporting.report(disks, folder / "disks-report")
    print()
    reporting.report(store, folder / "report")
