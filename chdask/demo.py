"""A seeded synthetic Sun, written as the FITS files that users have."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from chdask import times
from chdask.catalogue.tracking import drift
from chdask.demo_disks import disk_image
from chdask.errors import UsageError
from chdask.sphere import filters, grid, regrid

START = datetime(2020, 3, 1, 12)
MEMBERS = 12
_LAT, _LON = grid.latitudes(180)[:, None], grid.longitudes(180)
# Latitude, longitude, half-height and half-width in degrees, and polarity.
_HOLES = ((22, 70, 17, 11, 1), (-24, 165, 14, 15, -1), (8, 250, 10, 9, 1), (-38, 355, 11, 15, -1))
_ACTIVE_REGIONS = ((18, 125), (-16, 105), (24, 205), (-12, 295), (20, 315))
_FILAMENT = (42, 190, 2.2, 32)


@dataclass(frozen=True)
class Sun:
    """One date at 1 degree."""

    time: datetime
    euv: np.ndarray
    """8-bit, 0 where unobserved."""
    br: np.ndarray
    holes: np.ndarray
    """The planted holes: +1, -1 or 0."""
    filament: np.ndarray
    models: np.ndarray
    """Open cells of each member at 2.5 degrees, from the best member to the worst."""


def _noise(random: np.random.Generator, sigma: float) -> np.ndarray:
    noise = filters.gaussian(random.standard_normal((180, 360)), sigma)
    return noise / noise.std()


def _ellipse(lat: float, lon: float, height: float, width: float, day: float) -> np.ndarray:
    """Distance from a feature's centre in units of its size, after `day` days of drift."""
    east = (_LON - lon - day * drift(np.array(lat)) + 180) % 360 - 180
    return np.hypot((_LAT - lat) / height, east * np.cos(np.radians(lat)) / width)


def _holes(ragged: np.ndarray, day: float, error: float = 0.0) -> np.ndarray:
    """The planted holes, or with `error` up to 1 a model that shrinks and displaces them."""
    holes = np.sign(_LAT) * (np.abs(_LAT) + 3 * ragged > 69)
    for lat, lon, height, width, polarity in _HOLES:
        distance = _ellipse(lat, lon + 1.9 * width * error, height, width, day)
        holes[distance + 0.12 * ragged < 1 - 0.35 * error] = polarity
    if error > 0.4:
        holes[_ellipse(-5, 25, 14 * error, 10 * error, day) < 1] = 1
    return holes.astype(np.int8)


def synthetic_sun(day: int = 0, seed: int = 0) -> Sun:
    """Polar and low-latitude holes, active regions, a filament, a gap, and 12 graded models."""
    lasting, daily = np.random.default_rng(seed), np.random.default_rng([seed, day + 1])
    ragged = _noise(lasting, 4) + 0.25 * _noise(daily, 4)
    holes = _holes(ragged, day)
    br = 2.6 * _noise(daily, 0.9) + 0.7 * _noise(lasting, 5) + 5.5 * filters.gaussian(holes, 3)
    euv = 163 + 8 * _noise(lasting, 7) + 5 * _noise(daily, 2) + 4 * _noise(daily, 0.7)
    for lat, lon in _ACTIVE_REGIONS:
        east, west = (np.exp(-(_ellipse(lat, lon + side, 4.5, 4.5, day) ** 2)) for side in (-5, 5))
        br += 90 * np.sign(lat) * (east - west)
        euv += 62 * np.exp(-(_ellipse(lat, lon, 11, 15, day) ** 2))
    filament = _ellipse(*_FILAMENT, day) < 1
    br += (
        5
        * np.tanh((_LAT - _FILAMENT[0]) / 2)
        * np.exp(-(_ellipse(*_FILAMENT[:2], 9, 38, day) ** 2))
    )
    inside = filters.gaussian(holes != 0, 0.9)
    euv += inside * (118 + 5 * _noise(daily, 0.8) - euv) - 30 * filters.gaussian(filament, 0.8)
    euv = euv.clip(1, 255).astype(np.uint8)
    euv[
        np.abs((_LON - 305 + 13.2 * day + 180) % 360 - 180) < 7 / np.cos(np.radians(_LAT * 0.8))
    ] = 0
    errors = np.linspace(0, 1, MEMBERS)
    models = [
        regrid.resize(np.abs(_holes(ragged, day, e)).astype(np.float32), 72) > 0.5 for e in errors
    ]
    return Sun(
        START + timedelta(days=day), euv, br.astype(np.float32), holes, filament, np.array(models)
    )


def write_sun(sun: Sun, folder: Path) -> None:
    """Write one date's EUV map, magnetogram and WSA-style members into subfolders."""
    header = grid.carrington_header(180) | {"DATE-OBS": sun.time.isoformat()}
    files: dict[str, tuple[np.ndarray, dict[str, Any]]] = {
        f"euv/euv_{sun.time:%Y%m%d}.fits": (sun.euv, header | {"WAVELNTH": 193}),
        f"magnetograms/br_{sun.time:%Y%m%d}.fits": (sun.br, header | {"BUNIT": "G"}),
    }
    # A model's own field decides the polarity of its open regions, also of those that are wrong.
    field = regrid.resize(sun.br, 72)
    signs = np.sign(filters.gaussian(regrid.resize(sun.holes.astype(np.float32), 72), 6))
    model = {"PROVERS": "DEMO", "OBSER": "synthetic", "CARRLONG": 0.0, "GRID": 2.5, "RADSS": 2.5}
    for number, opened in enumerate(sun.models, 1):
        planes = np.stack([field + 3 * signs * opened, opened]).astype(np.float32)
        cards = model | {"REALIZ": number, "OBSTIME": f"{sun.time:%Y:%m:%d_%Hh:%Mm:%Ss}"}
        files[f"models/model_{sun.time:%Y%m%d}_{number:02}.fits"] = (planes, cards)
    for name, (data, cards) in files.items():
        hdu = fits.PrimaryHDU(data, fits.Header(cards))
        if data.ndim == 3:
            hdu.header.add_comment("Array 1: Photospheric Field (G)")
            hdu.header.add_comment("Array 2: Open (1) and closed (0) regions on the photosphere")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        hdu.writeto(folder / name, overwrite=True)


def write_days(folder: Path, days: int) -> Path:
    """Write the demo's inputs under `folder`, and give their path. Other data is never replaced."""
    inputs = folder / "synthetic"
    if (folder / "store.zarr").exists() and not inputs.exists():
        raise UsageError(f"{folder} holds a store that is not the demo's. Give another folder.")
    for day in range(days):
        write_sun(synthetic_sun(day), inputs)
    return inputs


def write_disks(
    sun: Sun, folder: Path, longitudes: Sequence[float] = (0,), size: int = 256
) -> None:
    """Write one date's disk images, as seen from so many degrees west of the Earth."""
    _, lat, lon = times.earth_view(np.array(sun.time, "M8[s]"))
    folder.mkdir(parents=True, exist_ok=True)
    for offset in longitudes:
        pixels, cards = disk_image(sun.euv, sun.time, size, float(lon + offset) % 360, float(lat))
        if offset:
            cards |= {
                "INSTRUME": "Imager",
                "TELESCOP": "Demo",
                "OBSRVTRY": f"Demo {offset % 360:g}",
            }
        path = folder / f"disk_{sun.time:%Y%m%d_%H%M}_{offset % 360:03.0f}.fits"
        fits.writeto(path, pixels, fits.Header(cards), overwrite=True)


def write_disk_days(folder: Path, days: int) -> list[Path]:
    """Write disk images from three places, and give them with the demo's fields and models."""
    if (folder / "disks.zarr").exists() and not (folder / "disks").exists():
        raise UsageError(f"{folder} holds a store that is not the demo's. Give another folder.")
    for day in range(days):
        write_disks(synthetic_sun(day), folder / "disks", (0, 120, -120))
    return [folder / "disks", folder / "synthetic/magnetograms", folder / "synthetic/models"]
