"""The plots of one date behind `chdask.plot`."""

from collections.abc import Sequence
from typing import Any

import matplotlib.dates
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap, ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from chdask.errors import UsageError
from chdask.report import accounts, arguments, palette, words
from chdask.sphere import grid, regions

_EARTH: dict[str, Any] = {
    "marker": "o",
    "mfc": "none",
    "mec": "#00B578",
    "mew": 2,
    "ms": 10,
    "ls": "",
}
_LABEL_COLOURS = {"found": "black", "missed": "#A33F00", "invented": "#8F2F66"}
_MAP_KINDS = {
    "euv": "EUV, from the darkest to the brightest",
    "magnetogram": "Br (G)",
    "model": "Polarity of open field",
    "holes": "Hole",
}


def colour_map(ramp: str) -> Colormap:
    """One of `palette.RAMPS`."""
    return LinearSegmentedColormap.from_list(ramp, palette.RAMPS[ramp])


def _show(ax: Axes, values: np.ndarray, title: str, **style: Any) -> Any:
    ax.set(
        xlabel="Carrington longitude (deg)", ylabel="Latitude (deg)", facecolor=palette.UNOBSERVED
    )
    ax.set(xticks=range(0, 361, 60), yticks=range(-90, 91, 30))
    ax.set_title(title, parse_math=False)
    return ax.imshow(values, origin="lower", extent=(0, 360, -90, 90), **style)


def _titled(text: str, date: xr.Dataset) -> str:
    if "time" not in date.coords:
        return text
    return f"{text}, {words.time_text(date['time'].values.flat[0])}"


def _annotate(ax: Axes, date: xr.Dataset, labels: Sequence[accounts.Label]) -> None:
    box = {"boxstyle": "round,pad=0.1", "fc": "white", "ec": "none", "alpha": 0.85}
    for text, lat, lon, kind in accounts.placed(labels, ax.get_ylim()[1]):
        colour = _LABEL_COLOURS[kind]
        ax.text(lon, lat, text, color=colour, size="small", ha="center", va="center", bbox=box)
    if "central_longitude" in date.variables:
        ax.plot(
            date["central_longitude"], date["central_latitude"], label="below the Earth", **_EARTH
        )


def draw_map(ax: Axes, values: np.ndarray, kind: str, title: str) -> Axes:
    """One standard-grid map, in the colours of its kind: euv, magnetogram, model or holes.

    Parameters
    ----------
    ax
        Where to draw; None for a new figure.
    values : (lat, lon) array
        The whole Sun, from the south. NaN is unobserved.
    kind
        "euv", "magnetogram", "model" or "holes".
    title
        Plain text.

    Returns
    -------
    Axes

    Examples
    --------
    >>> chdask.plot.draw_map(None, ds["br"][0], "magnetogram", "The field").get_title()
    'The field'
    """
    arguments.one_of("kind", kind, _MAP_KINDS)
    values = np.asarray(values)
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise UsageError(
            f"`values` has shape {values.shape} and type {values.dtype}, and must be one map of "
            "numbers, such as (180, 360)."
        )
    ax, limit = arguments.axes_or_new(ax), palette.FIELD_LIMIT if kind == "magnetogram" else 1
    if kind == "euv":
        image = _show(ax, palette.shades(values), title, cmap=colour_map("euv"), vmin=0, vmax=1)
    else:
        image = _show(ax, values, title, cmap=colour_map("field"), vmin=-limit, vmax=limit)
    ticks = np.linspace(-limit, limit, 0 if kind == "euv" else 3)
    ax.figure.colorbar(image, ax=ax, label=_MAP_KINDS[kind], shrink=0.8, ticks=ticks)
    return ax


def holes(ds: xr.Dataset, over: str = "euv", ax: Axes | None = None) -> Axes:
    """One date's hole outlines over the EUV map or, with `over="br"`, the magnetogram.

    Parameters
    ----------
    ds
        One date. With `hole_label`, holes get their numbers in the catalogue.
    over
        "euv" or "br".
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    Axes

    Examples
    --------
    >>> chdask.plot.holes(ds.isel(time=0)).get_title()
    'Holes over EUV, 2020-03-01 12:00'
    """
    arguments.one_of("over", over, ("euv", "br"))
    date = arguments.one_date(ds, over)
    kind, title = ("euv", "EUV") if over == "euv" else ("magnetogram", "the radial field")
    values = date[over].mean("realisation") if "realisation" in date[over].dims else date[over]
    ax = arguments.axes_or_new(ax)
    draw_map(ax, values.values, kind, _titled(f"Holes over {title}", date))
    if "hole_mask" in date and (mask := date["hole_mask"].values == 1).any():
        colour = palette.EUV_OUTLINE if over == "euv" else palette.OUTLINE
        ax.contour(date["lon"], date["lat"], mask, [0.5], colors=colour, linewidths=1.2)
    labels = accounts.hole_labels(date["hole_label"].values) if "hole_label" in date else []
    _annotate(ax, date, labels)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc="upper right", bbox_to_anchor=(1, -0.06), frameon=False, fontsize="small")
    return ax


def _match_legend() -> list[Any]:
    classes = list(palette.MATCH_CLASSES.items())[1:]
    earth = Line2D([], [], label="below the Earth", **_EARTH)
    return [*(Patch(color=colour, label=name) for name, colour in classes), earth]


def _show_match(ax: Axes, member: xr.Dataset, name: str) -> None:
    polarity, has_catalogue = member["hole_polarity"].values, "hole_label" in member
    if has_catalogue:
        numbers = member["hole_label"].values
    else:
        numbers = regions.find(np.abs(polarity) == 1).labels()
    observed = accounts.Observed(numbers, polarity)
    account = observed.account(member["observed_pair"].values, member["model_pair"].values)
    figures = [f"place {member['place'].item()}"] if "place" in member else []
    figures += [
        f"{words.HEADINGS[each]} {member[each].item():.3f}"
        for each in ("score" if "score" in member else "p_good", "jaccard")
        if each in member
    ]
    colours = ListedColormap(list(palette.MATCH_CLASSES.values()))
    title = f"{name}\n{', '.join(figures)}"
    _show(ax, account.classes, title, cmap=colours, vmin=0, vmax=colours.N, interpolation="nearest")
    ax.set_ylim(-grid.BAND_DEGREES, grid.BAND_DEGREES)
    _annotate(ax, member, account.labels if has_catalogue else [])


def _best_first(date: xr.Dataset) -> xr.Dataset:
    if "rank" in date:
        return date.sortby(date["rank"])
    return date.sortby(-date["jaccard"]) if "jaccard" in date else date


def _ranked(ds: xr.Dataset) -> xr.Dataset:
    """One date's members that were matched, the best first."""
    date = arguments.one_date(ds, "observed_pair", "model_pair", "hole_polarity", "jaccard")
    names = ("observed_pair", "model_pair", "jaccard", "rank", "tier", "score", "p_good")
    members = arguments.with_axis(date[[name for name in names if name in date]], "model")
    members = _best_first(members.compute()).dropna("model", subset=["jaccard"])
    if not members.sizes["model"]:
        raise UsageError("No member was matched on the date of `ds`. Choose another date.")
    if "rank" in members:
        rank = members["rank"].values
        tier = members["tier"].values if "tier" in members else rank
        members["place"] = "model", [words.standing(rank, tier, n) for n in range(len(rank))]
    maps = [name for name in ("hole_polarity", "hole_label") if name in date]
    return members.assign({name: date[name].variable.compute() for name in maps})


def _chosen(members: xr.Dataset, model: str | None) -> xr.Dataset:
    if model is None:
        return members.isel(model=0)
    arguments.one_of("model", model, members["model"].values.tolist())
    return members.sel(model=model)


def matches(ds: xr.Dataset, model: str | None = None, ax: Axes | None = None) -> Axes:
    """The holes that one member finds, misses and invents (Fig. 14); the best one by default.

    Parameters
    ----------
    ds
        One date that has been matched.
    model
        A member's name.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    Axes

    Examples
    --------
    >>> chdask.plot.matches(ds.isel(time=0)).get_title().splitlines()[0]
    'demo-synthetic-2.5deg-ss2.50-r001, 2020-03-01 12:00'
    """
    member = _chosen(_ranked(ds), model)
    ax = arguments.axes_or_new(ax, (9, 4.6))
    _show_match(ax, member, _titled(member["model"].item(), member))
    place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4}
    ax.legend(handles=_match_legend(), ncols=4, frameon=False, fontsize="small", **place)
    return ax


def ensemble(ds: xr.Dataset, axes: np.ndarray | None = None) -> np.ndarray:
    """Every member of one date as a small map, the best first; as many as there are `axes`.

    Parameters
    ----------
    ds
        One date that has been matched.
    axes : array of Axes
        Where to draw; a new figure by default.

    Returns
    -------
    array of Axes

    Examples
    --------
    >>> chdask.plot.ensemble(ds.isel(time=0)).shape
    (4, 3)
    """
    date = _ranked(ds)
    names = words.shortened(tuple(date["model"].values.tolist()))
    if axes is None:
        from matplotlib import pyplot

        columns = min(3, date.sizes["model"])
        rows = -(-date.sizes["model"] // columns)
        size = (max(4.4 * columns, 8), 2 * rows + 1.4)
        figure, axes = pyplot.subplots(
            rows, columns, figsize=size, squeeze=False, layout="constrained"
        )
        figure.suptitle(f"{_titled('Members', date)}\n{names.key}".strip(), parse_math=False)
    flat = np.ravel(axes)
    if not flat.size or not all(isinstance(ax, Axes) for ax in flat):
        raise UsageError("`axes` must be matplotlib axes, such as pyplot.subplots(2, 3)[1].")
    for index, ax in enumerate(flat):
        ax.set_visible(index < date.sizes["model"])
        if ax.get_visible():
            member = date.isel(model=index)
            _show_match(ax, member, names.short[member["model"].item()])
            ax.title.set_fontsize("medium")
            ax.label_outer()
    flat[0].figure.legend(handles=_match_legend(), loc="outside lower center", ncols=4)
    return np.asarray(axes)


def wind(ds: xr.Dataset, model: str | None = None, ax: Axes | None = None) -> Axes:
    """One date's wind at the Earth: a member's, the best by default, and what was measured.

    The other members are faint, and strips at the bottom give the magnetic polarity.

    Parameters
    ----------
    ds
        One date with `wind_speed`, from a store or `chdask.propagate`.
    model
        The name of a member that gives a wind.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    Axes

    Examples
    --------
    >>> date = chdask.propagate(chdask.extrapolate(ds[["br"]].isel(time=[0]), heights=[2.5]))
    >>> chdask.plot.wind(date).get_ylabel()
    'Speed (km/s)'
    """
    date = arguments.one_date(ds, "time", "wind_speed", "wind_polarity")
    names = [name for name in ("wind_speed", "wind_polarity", "rank") if name in date]
    members = _best_first(arguments.with_axis(date[names], "model").compute())
    members = members.dropna("model", how="all", subset=["wind_speed"])
    if not members.sizes["model"]:
        raise UsageError("No member of `ds` gives a wind. Add PFSS members, as with --pfss 2.5.")
    member, ax = _chosen(members, model), arguments.axes_or_new(ax, (9, 4.2))
    now = date["time"].values
    times = matplotlib.dates.date2num(now + date["lead"].values)
    others = members["wind_speed"].drop_sel(model=member["model"].item()).transpose("lead", ...)
    for line in ax.plot(times, others.values, color="#B9D5E8", lw=0.7)[:1]:
        line.set_label("other members")
    ax.plot(times, member["wind_speed"].values, color=palette.LINES[0], lw=2, label="this member")
    strips = {"member": member["wind_polarity"].values}
    if "measured_speed" in date and np.isfinite(measured := date["measured_speed"].values).any():
        ax.plot(times, measured, color="black", lw=1, label="measured")
        strips["measured"] = date["measured_polarity"].values
    slowest, fastest = palette.SPEED_RANGE
    ax.axvspan(
        matplotlib.dates.date2num(now), times[-1], color="#F3F0E6", zorder=0, label="forecast"
    )
    step = times[1] - times[0]
    for level, (name, polarity) in enumerate(strips.items()):
        low = slowest - 30 * (level + 1)
        for sign, colour in ((1, palette.POSITIVE), (-1, palette.NEGATIVE)):
            bars = [(time - step / 2, step) for time in times[polarity == sign]]
            label = None if level else words.polarity_text(sign)
            ax.broken_barh(bars, (low, 24), color=colour, label=label)
        ax.text(times[-1] + step, low + 12, name, size="x-small", va="center")
    locator = matplotlib.dates.AutoDateLocator()
    ax.xaxis.set(
        major_locator=locator, major_formatter=matplotlib.dates.ConciseDateFormatter(locator)
    )
    ax.set(xlim=times[[0, -1]], ylim=(slowest - 60, max(fastest, ax.get_ylim()[1])))
    ax.set(xlabel="Date (UTC)", ylabel="Speed (km/s)")
    ax.set_title(_titled(member["model"].item(), date), parse_math=False)
    ax.legend(loc="upper left", ncols=6, fontsize="small", frameon=False)
    return ax
