"""The matplotlib plots behind `chdask.plot`."""

from typing import Any

import matplotlib.dates
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from chdask.errors import UsageError
from chdask.report import palette
from chdask.sphere import grid


def _axes(ax: Axes | None, size: tuple[float, float] = (9, 4.8)) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def _show(ax: Axes, values: np.ndarray, title: str, **style: Any) -> Any:
    ax.set(
        xlabel="Carrington longitude (deg)", ylabel="Latitude (deg)", facecolor=palette.UNOBSERVED
    )
    ax.set(xticks=range(0, 361, 60), yticks=range(-90, 91, 30))
    ax.set_title(title, parse_math=False)
    return ax.imshow(values, origin="lower", extent=(0, 360, -90, 90), **style)


def _when(date: xr.Dataset) -> str:
    return (
        str(date["time"].values.astype("M8[m]")).replace("T", " ") if "time" in date.coords else ""
    )


def draw_map(ax: Axes, values: np.ndarray, kind: str, title: str) -> Axes:
    """One standard-grid map, in the colours of its kind: euv, magnetogram, model or holes."""
    if kind == "euv":
        _show(ax, palette.shades(values), title, cmap="gray", vmin=0, vmax=1)
        return ax
    labels = {"magnetogram": "Br (G)", "model": "Polarity of open field", "holes": "Hole"}
    limit = palette.FIELD_LIMIT if kind == "magnetogram" else 1
    image = _show(ax, values, title, cmap="PuOr_r", vmin=-limit, vmax=limit)
    ax.figure.colorbar(image, ax=ax, label=labels[kind], shrink=0.8)
    return ax


def holes(ds: xr.Dataset, over: str = "euv", ax: Axes | None = None) -> Axes:
    """One date's hole outlines over the EUV map or, with `over="br"`, the magnetogram."""
    if over not in ("euv", "br"):
        raise UsageError(f"over is {over!r}, and must be 'euv' or 'br'.")
    date, ax = palette.one_date(ds), _axes(ax)
    kind, title = ("euv", "EUV") if over == "euv" else ("magnetogram", "the radial field")
    values = date[over].mean("realisation") if "realisation" in date[over].dims else date[over]
    draw_map(ax, values.values, kind, f"Holes over {title}, {_when(date)}".rstrip(", "))
    if "hole_mask" in date and (mask := date["hole_mask"].values == 1).any():
        colour = palette.POSITIVE if over == "euv" else palette.OUTLINE
        ax.contour(date["lon"], date["lat"], mask, [0.5], colors=colour, linewidths=1.2)
    return ax


def _match_legend() -> list[Patch]:
    return [
        Patch(color=colour, label=name) for name, colour in list(palette.MATCH_CLASSES.items())[1:]
    ]


def _show_match(ax: Axes, member: xr.Dataset) -> None:
    maps = [member[name].values for name in ("observed_pair", "model_pair", "hole_polarity")]
    title = str(member["model"].item())
    if "rank" in member:
        title += "\nrank {:.0f}, p_good {:.2f}, jaccard {:.2f}".format(
            *(member[n].item() for n in ("rank", "p_good", "jaccard"))
        )
    colours = ListedColormap(list(palette.MATCH_CLASSES.values()))
    _show(
        ax,
        palette.match_classes(*maps),
        title,
        cmap=colours,
        vmin=0,
        vmax=colours.N,
        interpolation="nearest",
    )
    ax.set_ylim(-grid.BAND_DEGREES, grid.BAND_DEGREES)


def _ranked(ds: xr.Dataset) -> xr.Dataset:
    """One date's members that were matched, the best first."""
    date = palette.one_date(ds)
    names = ["observed_pair", "model_pair", "hole_polarity", "jaccard"]
    date = date[[*names, *(name for name in ("rank", "p_good") if name in date)]].compute()
    date = date.sortby(date["rank"] if "rank" in date else -date["jaccard"]).dropna(
        "model", subset=["jaccard"]
    )
    if not date.sizes["model"]:
        raise UsageError(f"No model was paired with {_when(date)}. Choose another date.")
    return date


def matches(ds: xr.Dataset, model: str | None = None, ax: Axes | None = None) -> Axes:
    """One member's matched, new and missing clusters (Fig. 14); the best member by default."""
    date = _ranked(ds)
    if model is not None and model not in date["model"]:
        raise UsageError(
            f"The date has no member {model!r}. It has {date['model'].values.tolist()}."
        )
    ax = _axes(ax, (9, 4.4))
    _show_match(ax, date.isel(model=0) if model is None else date.sel(model=model))
    ax.legend(
        handles=_match_legend(),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=4,
        ncols=3,
    )
    return ax


def ensemble(ds: xr.Dataset, axes: np.ndarray | None = None) -> np.ndarray:
    """Every member of one date as a small map, the best first; as many as there are `axes`."""
    date = _ranked(ds)
    if axes is None:
        from matplotlib import pyplot

        columns = min(3, date.sizes["model"])
        rows = -(-date.sizes["model"] // columns)
        size = (max(4.4 * columns, 7), 2 * rows + 1)
        axes = pyplot.subplots(rows, columns, figsize=size, squeeze=False, layout="constrained")[1]
    for index, ax in enumerate(np.ravel(axes)):
        ax.set_visible(index < date.sizes["model"])
        if ax.get_visible():
            _show_match(ax, date.isel(model=index))
            ax.title.set_fontsize("medium")
            ax.label_outer()
    np.ravel(axes)[0].figure.legend(handles=_match_legend(), loc="outside lower center", ncols=3)
    return np.asarray(axes)


def _over_time(
    ax: Axes, times: np.ndarray, edges: np.ndarray, values: np.ndarray, label: str, **style: Any
) -> None:
    """Draw (time, y) values as bars one usual step wide, so that gaps in time stay empty."""
    days = matplotlib.dates.date2num(times)
    half = (np.median(np.diff(days)) if len(days) > 1 else 1) / 2
    sides = np.stack([days - half, days + half], axis=1).ravel()
    spaced = np.full((len(sides) - 1, values.shape[1]), np.nan)
    spaced[::2] = values
    mesh = ax.pcolormesh(np.maximum.accumulate(sides), edges, spaced.T, rasterized=True, **style)
    locator = matplotlib.dates.AutoDateLocator(minticks=3)
    ax.xaxis.set(
        major_locator=locator, major_formatter=matplotlib.dates.ConciseDateFormatter(locator)
    )
    ax.set_xlabel("Date (UTC)")
    ax.figure.colorbar(mesh, ax=ax, label=label)


def heat_map(ds: xr.Dataset, score: str = "p_good", ax: Axes | None = None) -> Axes:
    """A score by date and member."""
    ax, count = _axes(ax), ds.sizes["model"]
    values = ds[score].transpose("time", "model").values
    _over_time(ax, ds["time"].values, np.arange(count + 1) - 0.5, values, score, cmap="cividis")
    ticks = np.arange(0, count, -(-count // 24))
    ax.set_yticks(ticks, ds["model"].values[ticks], fontsize="small", parse_math=False)
    ax.set(ylabel="Member", ylim=(count - 0.5, -0.5))
    return ax


def hole_area(ds: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The share of each latitude that holes cover, by date, weighted by probability."""
    ax, shares = _axes(ax), []
    for start in range(0, ds.sizes["time"], 128):
        part = ds["hole_probability"].isel(time=slice(start, start + 128)).values
        seen = np.isfinite(part).sum(axis=-1)
        shares.append(100 * np.nansum(part, axis=-1) / np.where(seen, seen, np.nan))
    edges = np.linspace(-90, 90, ds.sizes["lat"] + 1)
    _over_time(
        ax,
        ds["time"].values,
        edges,
        np.concatenate(shares),
        "Hole area (% of latitude)",
        cmap="cividis",
        vmin=0,
        vmax=100,
    )
    ax.set(ylabel="Latitude (deg)", yticks=range(-90, 91, 30))
    return ax
