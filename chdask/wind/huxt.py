"""A member's boundary at 21.5 solar radii, as the FITS file that HUXt reads."""

from datetime import datetime
from pathlib import Path

import numpy as np

from chdask import times, weights
from chdask.version import __version__
from chdask.wind import coefficients, hux
from chdask.wind.boundary import ROWS, Outer, boundary


def write_huxt(
    path: Path,
    outer: Outer,
    family: str,
    height: float,
    date: datetime,
    part: weights.Part | None = None,
) -> None:
    """Write the boundary from which `at_earth` starts, replacing any file at `path`.

    The layout is that of WSA's velocity files: (2, 72, 144), Br in nT and then speed in km/s. The
    other parameters are those of `at_earth`.
    """
    from astropy.io import fits

    speed, field = boundary(outer, height, coefficients.find(family, height, part))
    rotation, _, earth_lon = times.earth_view(np.array([date], "M8[s]"))
    image = fits.PrimaryHDU(np.array([field, speed], np.float32))
    image.header.update(
        CARROT=(int(rotation[0]), "Carrington rotation at OBSTIME"),
        CARRLONG=(0.0, "Carrington longitude of the left edge (deg)"),
        GRID=(180 / ROWS, "Cell size in latitude and longitude (deg)"),
        RADOUT=(hux.INNER_RADIUS, "Start HUXt here (solar radii)"),
        RADSS=(height, "Source surface (solar radii)"),
        OBSTIME=(f"{date:%Y:%m:%d_%Hh:%Mm:%Ss}", "UTC"),
        OBSLON=(round(float(earth_lon[0]), 2), "Carrington longitude of the Earth (deg)"),
        UNITS1="nano-tesla",
        UNITS2="km sec-1",
        MODEL=family,
        ORIGIN=f"chdask {__version__}",
    )
    image.header.add_comment("Array 1: Coronal field at RADOUT (nT)")
    image.header.add_comment("Array 2: Velocity (km/s)")
    image.writeto(path, overwrite=True)
