"""Plots of an evaluation."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from chdask.report.palette import LINES

Results = Mapping[str, Any]


def _table_iii(rows: Results) -> Figure:
    figure = Figure((10, 1.6 + 0.38 * len(rows)), layout="constrained")
    axes = figure.subplots(1, 2, sharey=True, sharex=True)
    series = (
        ("d_pixel", 0, "measured", 0),
        ("published_d_pixel", 0, "published", 1),
        ("d_area", 1, "measured", 0),
    )
    for key, panel, label, shade in series:
        found = [
            (n, row[f"{key}_quartiles"])
            for n, row in enumerate(rows.values())
            if f"{key}_quartiles" in row
        ]
        place, (low, first, median, third, high) = (
            np.array([n for n, _ in found]),
            np.array([q for _, q in found]).T,
        )
        place = place + 0.3 * shade
        axes[panel].hlines(place, low, high, color=LINES[shade], linewidth=1)
        axes[panel].hlines(place, first, third, color=LINES[shade], linewidth=5, label=label)
        axes[panel].plot(median, place, "|", color="black")
    axes[0].set_yticks(range(len(rows)), [row["title"] for row in rows.values()])
    axes[0].set(xlabel="d by pixel (range, quartiles, median)", xlim=(0, None))
    axes[1].set(xlabel="d by area")
    axes[0].invert_yaxis()
    axes[0].legend(loc="lower right")
    figure.suptitle("Table III: distance from perfect sensitivity and specificity")
    return figure


def _per_date(rows: Results) -> Figure:
    figure = Figure((9, 4.5), layout="constrained")
    axes = figure.subplots()
    shown = [
        rows[n] for n in ("default", "paper", "henney_harvey", "fcn", "segnet", "unet") if n in rows
    ]
    for row, colour, marker in zip(shown, LINES, "osD^vx", strict=False):
        dates, scores = zip(
            *((each["date"], each["d_pixel"]) for each in row["dates"]), strict=True
        )
        axes.plot(dates, scores, marker=marker, color=colour, label=row["title"])
    axes.axhline(0.09, color="grey", linestyle=":", label="published median, full method")
    axes.set(xlabel="Test date", ylabel="d by pixel", ylim=(0, None), title="Fig. 13: each date")
    axes.tick_params("x", rotation=60)
    figure.legend(loc="outside right upper")
    return figure


def _confusions(title: str, tables: Results, states: list[str]) -> Figure:
    figure = Figure((3.6 * len(tables), 3.8), layout="constrained")
    for axes, (name, table) in zip(figure.subplots(1, len(tables)), tables.items(), strict=True):
        counts = np.array(table["confusion"])
        axes.imshow(
            counts / counts.sum(axis=1, keepdims=True).clip(1), cmap="Blues", vmin=0, vmax=2
        )
        for (row, column), count in np.ndenumerate(counts):
            axes.text(column, row, count, ha="center", va="center")
        axes.set_xticks(range(len(states)), states)
        axes.set_yticks(range(len(states)), states)
        axes.set(title=f"{name}: {table['accuracy']:.1%}", xlabel="Method", ylabel="Experts")
    figure.suptitle(title)
    return figure


def _forest(table: Results) -> Figure:
    figure = Figure((10, 4), layout="constrained")
    curve, bars = figure.subplots(1, 2)
    for colour, (depth, errors) in zip(
        LINES, table["out_of_bag"]["error_by_depth"].items(), strict=False
    ):
        curve.plot(table["out_of_bag"]["trees"], errors, "o-", color=colour, label=f"depth {depth}")
    curve.axvline(20, color="grey", linestyle=":", label="published choice: 20 trees, depth 11")
    curve.set(xlabel="Trees", ylabel="Out-of-bag error", ylim=(0, None), title="Fig. 16")
    curve.legend()
    bars.barh(list(table["importances"]), list(table["importances"].values()), color=LINES[0])
    bars.set(xlabel="Importance", title="Fig. 17 (published: the areas matter most)")
    return figure


def _figures(results: Results) -> Iterator[tuple[str, Figure]]:
    if rows := results.get("segmentation"):
        yield "table_iii", _table_iii(rows)
        yield "per_date", _per_date(rows)
    if tables := results.get("matching"):
        yield "table_iv", _confusions("Table IV: holes", tables, ["new", "missing", "matched"])
    if tables := results.get("classification", {}).get("table_v"):
        yield (
            "table_v",
            _confusions("Table V: the paper's forest and split", tables, ["bad", "good"]),
        )
        yield "forest", _forest(tables.get("paper", tables["default"]))


def save_figures(results: Results, folder: Path) -> None:
    """Write a PNG file for each table and figure that `results` has."""
    for name, figure in _figures(results):
        figure.savefig(folder / f"{name}.png", dpi=110)
