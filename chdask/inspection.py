"""What one file is read as."""

from pathlib import Path
from typing import Any

import numpy as np

from chdask.errors import UsageError
from chdask.readers import standard
from chdask.readers.load import load
from chdask.sphere import grid


def describe(file: Path, kind: str | None, time: str | None, plot: Path | None) -> dict[str, Any]:
    """The file's product, kind, time and geometry. With `plot`, also draw it as it was read."""
    source = load(file, kind, time)
    planes = standard.planes(source, grid.STANDARD_ROWS)
    values = planes.mean(axis=0) if planes.ndim == 3 else planes
    lat, lon = source.geometry
    steps = np.diff(np.sin(np.radians(lat)))
    if plot:
        _draw(
            values, "euv" if source.disk else str(source.kind), f"{file.name}: {source.kind}", plot
        )
    if disk := source.disk:
        placed: dict[str, Any] = {
            "seen_from": f"latitude {disk.latitude:.2f}, longitude {disk.longitude:.2f}"
        }
    else:
        placed = {
            "rows": "even in sine latitude" if np.allclose(steps, steps[0]) else "even in latitude",
            "first_longitude": round(float((lon[0] + lon[1]) / 2 % 360), 3),
        }
    return {
        "file": str(file),
        "product": source.product,
        "kind": source.kind,
        "time": source.time.isoformat() if source.time else "unknown; give --time",
        "span": source.span and " to ".join(each.isoformat() for each in source.span),
        "shape": source.data.shape,
        **placed,
        "wavelength": source.wavelength if source.kind in ("euv", "disk") else None,
        "member": source.member and source.member.name,
        "observed": f"{grid.area(np.isfinite(values)) / (4 * np.pi):.1%} of the Sun",
        "range": f"{np.nanmin(values):.4g} to {np.nanmax(values):.4g}",
    }


def _draw(values: np.ndarray, kind: str, title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    from chdask import plot

    figure = Figure((9, 4.6), layout="constrained")
    if path.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise UsageError(f"{path} is no picture's name. End it in .png, .pdf or .svg.")
    plot.draw_map(figure.subplots(), values, kind, title)
    figure.savefig(path, dpi=110)
