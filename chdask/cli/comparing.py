"""The command that compares set-ups over many dates."""

from typing import Annotated, Any

from typer import Option

from chdask.cli import common


def compare(
    store: common.Store,
    by: Annotated[
        str, Option(metavar="model|family|source_surface", help="What makes a set-up.")
    ] = "model",
    start: common.Start = None,
    end: common.End = None,
    rotation: common.Rotation = None,
    as_json: common.Json = False,
) -> None:
    """Say which set-up is better over many dates, by the holes and by the wind that came."""
    from chdask.report import comparison
    from chdask.store.opening import open_indexed, select

    ds = select(open_indexed(store), start, end, None, rotation)
    common.note_stale(ds, store)
    found = comparison.compare(ds, by.lower().replace("-", "_"))
    if as_json:
        common.print_json(found)
        return
    for name, measure in comparison.MEASURES.items():
        print(measure.title)
        if found[name]:
            digits = 1 if name == "speed" else 3
            headings = [found["by"], "dates", "mean", "difference", "95% interval", "verdict"]
            common.print_table(headings, [_cells(row, digits) for row in found[name]])
        else:
            print("Not known. It needs members that give a wind, and --wind or --fetch omni.")
        print()
    print("Each row is set against the reference on the dates that both have. Persistence is the")
    print("wind 27 days earlier, and the mean is that of the 27 days before.")


def _cells(row: dict[str, Any], digits: int) -> list[Any]:
    mean, difference = f"{row['mean']:.{digits}f}", f"{row['difference']:+.{digits}f}"
    bounds = " to ".join(f"{each:+.{digits}f}" for each in row["interval"] or ()) or "too few days"
    if row["verdict"] == "reference":
        difference = bounds = ""
    return [row["name"], row["dates"], mean, difference, bounds, row["verdict"]]
