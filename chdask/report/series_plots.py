"""The plots over time behind `chdask.plot`. Gaps are closed up: date `n` lies at x = `n`."""

import functools
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from chdask.catalogue.table import hole_table
from chdask.errors import UsageError
from chdask.report import arguments, palette, timeline, words
from chdask.report.plots import colour_map
from chdask.sphere import grid
from chdask.variables import AGREEMENT, SCORE

_SHARES = (
    *(*AGREEMENT, *words.HEADINGS, "good", "hole_agreement", "found_share", "invented_share"),
    *("polarity_hits_before", "polarity_hits_recurring", "polarity_hits_after"),
)
_TRACK_COLUMNS = ("time", "track", "lat", "lon", "area", "polarity")
_POLARITY_COLOURS = {1: palette.POSITIVE, -1: palette.NEGATIVE, 0: "#777777"}
_KM2_PER_SQUARE_POINT = 1e9


def _over_time(ds: xr.Dataset, *names: str, optional: tuple[str, ...] = ()) -> xr.Dataset:
    arguments.require(ds, "time", *names)
    ds = ds[[name for name in (*names, *optional) if name in ds]]
    return arguments.with_axis(ds, "time").sortby("time")


def _time_axis(ax: Axes, times: np.ndarray) -> None:
    ticks = timeline.ticks(times, 6)
    ax.set_xticks(list(ticks), list(ticks.values()), fontsize="small")
    ax.set(xlabel=timeline.title(times), xlim=(-0.5, len(times) - 0.5))
    for n in timeline.breaks(times):
        ax.axvline(n - 0.5, color=palette.LINES[1], ls="--", lw=1.2)


def _image(
    ax: Axes, values: np.ndarray, span: tuple[float, float], label: str, **style: Any
) -> None:
    """Draw (time, y) values over the `span` of y, with a colour bar."""
    edges = np.arange(len(values) + 1) - 0.5, np.linspace(*span, values.shape[1] + 1)
    mesh = ax.pcolormesh(*edges, values.T, rasterized=True, **style)
    ax.set_facecolor(palette.UNOBSERVED)
    ax.figure.colorbar(mesh, ax=ax, label=label)


def heat_map(ds: xr.Dataset, score: str = "p_good", ax: Axes | None = None) -> Axes:
    """A score by date and member. Scores from 0 to 1 always have that scale.

    Parameters
    ----------
    ds
        Any dates and members.
    score
        A variable by date and member, such as "score", "jaccard" or "speed_error_after".
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    Axes

    Examples
    --------
    >>> chdask.plot.heat_map(ds, "score").collections[0].get_clim()
    (0.0, 1.0)
    """
    arguments.require(ds, "time", "model")
    if not ds["model"].size:
        raise UsageError("`ds` has no member. Add models, or --pfss.")
    dims = set(SCORE) & set(ds.dims)
    arguments.one_of("score", score, [str(name) for name in ds if set(ds[name].dims) == dims])
    ds = arguments.with_axis(_over_time(ds, score), "model")
    ax, count, colours = arguments.axes_or_new(ax), ds.sizes["model"], colour_map("score")
    style: dict[str, Any] = {"vmin": 0.0, "vmax": 1.0} if score in _SHARES else {}
    if score.endswith("rank"):
        style, colours = {"vmin": 1, "vmax": max(count, 2)}, colours.reversed()
    units = ds[score].attrs.get("units", "1")
    label = score if units == "1" else f"{score} ({units})"
    _image(
        ax, ds[score].transpose(*SCORE).values, (-0.5, count - 0.5), label, cmap=colours, **style
    )
    _time_axis(ax, ds["time"].values)
    names, step = words.shortened(tuple(ds["model"].values.tolist())), -(-count // 24)
    short = list(names.short.values())
    ax.set_yticks(range(0, count, step), short[::step], fontsize="small", parse_math=False)
    ax.set(ylabel="Member", ylim=(count - 0.5, -0.5))
    ax.set_title(names.key, fontsize="small", parse_math=False)
    return ax


def hole_area(ds: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The share of each latitude that holes cover, by date.

    Parameters
    ----------
    ds
        Any dates with `hole_mask`.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    Axes

    Examples
    --------
    >>> chdask.plot.hole_area(ds).get_ylabel()
    'Latitude (deg)'
    """
    ds, ax = _over_time(ds, "hole_mask"), arguments.axes_or_new(ax)
    shares, label = 100 * timeline.latitude_shares(ds), "Hole area (% of latitude)"
    _image(ax, shares, (-90, 90), label, cmap=colour_map("share"), vmin=0, vmax=100)
    _time_axis(ax, ds["time"].values)
    ax.set(ylabel="Latitude (deg)", yticks=range(-90, 91, 30))
    return ax


def _total(
    ds: xr.Dataset, name: str, modelled: str, unit: float, label: str, ax: Axes | None
) -> Axes:
    uncertainty = f"{name}_uncertainty"
    ds = _over_time(ds, name, optional=(uncertainty, modelled))
    ax, times = arguments.axes_or_new(ax, (9, 3.8)), ds["time"].values
    broken = functools.partial(timeline.broken, times=times)
    at, middle = broken(np.arange(len(times))), broken(ds[name].values / unit)
    if modelled in ds and ds[modelled].notnull().any():
        members = ds[modelled].values.reshape(len(times), -1) / unit
        low, high = broken(np.fmin.reduce(members, axis=1)), broken(np.fmax.reduce(members, axis=1))
        ax.fill_between(
            at, low, high, color=palette.POSITIVE, alpha=0.3, label="range of the members"
        )
    ax.plot(at, middle, ".-", color=palette.LINES[0], label="observed")
    if uncertainty in ds:
        spread = broken(ds[uncertainty].values / unit)
        style: dict[str, Any] = {"color": palette.LINES[0], "alpha": 0.2, "label": "uncertainty"}
        ax.fill_between(at, middle - spread, middle + spread, **style)
    _time_axis(ax, times)
    ax.set(ylabel=label, ylim=(0, None))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax


def area(ds: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The total hole area by date, with its uncertainty and the members' open area.

    Parameters
    ----------
    ds
        Any dates with `hole_area`.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    Axes

    Examples
    --------
    >>> chdask.plot.area(ds).get_ylabel()
    'Hole area (10⁹ km²)'
    """
    return _total(ds, "hole_area", "model_area", words.AREA_UNIT_KM2, words.AREA_TITLE, ax)


def flux(ds: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The holes' open flux by date, with its uncertainty and the members' open flux.

    Parameters
    ----------
    ds
        Any dates with `open_flux`.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    Axes

    Examples
    --------
    >>> chdask.plot.flux(ds).get_ylabel()
    'Open flux (10²⁰ Mx)'
    """
    return _total(ds, "open_flux", "model_open_flux", words.FLUX_UNIT_MX, words.FLUX_TITLE, ax)


def _catalogue(ds: xr.Dataset | pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """The holes with their tracks, and the dates."""
    if not isinstance(ds, pd.DataFrame):
        arguments.require(ds, "time", "hole_table", "hole_label")
        return hole_table(ds), np.unique(ds["time"].values)
    if ds.empty or not set(_TRACK_COLUMNS) <= set(ds.columns):
        raise UsageError(
            f"`ds` must have rows, and the columns {words.listed(_TRACK_COLUMNS)}, as the table "
            "of chdask.open_catalogue has."
        )
    return ds, np.unique(ds["time"].to_numpy())


def tracks(ds: xr.Dataset | pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The longitude of each hole by date, joined along its track.

    A marker's area is the hole's, and it is hollow where a change may not be real. Holes centred
    beyond 60 degrees are left out, since their longitude says little.

    Parameters
    ----------
    ds
        Any dates with the catalogue, or rows of `chdask.open_catalogue`.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    Axes

    Examples
    --------
    >>> chdask.plot.tracks(ds).get_ylabel()
    'Carrington longitude (deg)'
    """
    (table, times), ax = _catalogue(ds), arguments.axes_or_new(ax)
    table = table[table["lat"].abs() <= grid.BAND_DEGREES].sort_values("time")
    table = table.assign(x=np.searchsorted(times, table["time"].to_numpy()))
    for name, track in table.groupby("track"):
        lon = track["lon"].to_numpy(float)
        wraps = np.flatnonzero(np.abs(np.diff(lon)) > 180) + 1
        x, lon = (np.insert(each, wraps, np.nan) for each in (track["x"].to_numpy(float), lon))
        ax.plot(x, lon, color=_POLARITY_COLOURS[track["polarity"].iloc[0]], lw=1, gid=name)
    edges = table["polarity"].map(_POLARITY_COLOURS)
    faces = edges.where(table["doubt"] == "", "white") if "doubt" in table else edges
    sizes = 4 + table["area"] / _KM2_PER_SQUARE_POINT
    ax.scatter(table["x"], table["lon"], sizes, list(faces), edgecolors=list(edges), zorder=3)
    _time_axis(ax, times)
    ax.set(ylabel="Carrington longitude (deg)", ylim=(0, 360), yticks=range(0, 361, 60))
    keys = [
        ("outward", palette.POSITIVE, palette.POSITIVE, 6),
        ("inward", palette.NEGATIVE, palette.NEGATIVE, 6),
        ("change in doubt", "black", "white", 6),
        ("10¹¹ km²", "grey", "grey", (4 + 1e11 / _KM2_PER_SQUARE_POINT) ** 0.5),
    ]
    handles = [
        Line2D([], [], marker="o", ls="", label=label, mec=edge, mfc=face, ms=size)
        for label, edge, face, size in keys
    ]
    ax.legend(handles=handles, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)
    return ax
