"""Checks of what the plot functions are given. Each error names the argument."""

from collections.abc import Collection

import xarray as xr
from matplotlib.axes import Axes

from chdask.errors import UsageError, require_dataset


def require(ds: xr.Dataset, *names: str) -> None:
    """Refuse anything but a dataset that has the variables `names`, and a date."""
    require_dataset(ds)
    if lacking := [name for name in names if name not in ds.variables]:
        raise UsageError(
            f"`ds` has no {', '.join(lacking)}, which this plot needs. Give a dataset from "
            "chdask.open, or run the stage that makes it."
        )
    if not ds.sizes.get("time", 1):
        raise UsageError("`ds` has no date. Select one that the store has.")


def one_of(argument: str, value: object, allowed: Collection[str]) -> None:
    """Refuse a value that is not among those allowed."""
    if not isinstance(value, str) or value not in allowed:
        raise UsageError(f"`{argument}` is {value!r}, and must be one of: {', '.join(allowed)}.")


def one_date(ds: xr.Dataset, *names: str) -> xr.Dataset:
    """`ds` without a time axis, which it must lack or have only one entry on."""
    require(ds, *names)
    if ds.sizes.get("time", 1) != 1:
        raise UsageError(
            f"This shows one date, and `ds` has {ds.sizes['time']}. Choose one, as in "
            "ds.sel(time='2010-07-13') or ds.isel(time=0)."
        )
    return ds.squeeze("time") if "time" in ds.dims else ds


def with_axis(ds: xr.Dataset, dim: str) -> xr.Dataset:
    """`ds` with an axis for a date or a member that was selected on its own."""
    return ds if dim in ds.dims else ds.expand_dims(dim)


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (9, 4.8)) -> Axes:
    """The axes given, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise UsageError(f"`ax` is a {type(ax).__name__}, and must be matplotlib axes.")
    return ax
