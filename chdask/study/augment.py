"""Random training examples: the same Sun as another instrument, day or observer might show it."""

import numpy as np
from scipy import ndimage

from chdask.segmentation import inputs
from chdask.sphere import filters, grid, regrid

_HOLE_SHARE = 0.5
"""The share of the paper networks' crops that are centred on a hole."""


def _smooth_noise(random: np.random.Generator, rows: int = 6) -> np.ndarray:
    return regrid.resize(random.standard_normal((rows, 2 * rows), np.float32), grid.STANDARD_ROWS)


def _other_euv(euv: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Cut a gap into a standardised map, and sometimes blur it or add noise."""
    euv, gaps = np.nan_to_num(euv), np.isnan(euv)
    if random.random() < 0.3:
        euv = euv + random.uniform(-1, 0.8) * (filters.gaussian(euv, 1.0) - euv)
    if random.random() < 0.3:
        euv = euv + random.uniform(0, 0.1) * random.standard_normal(euv.shape, np.float32)
    if random.random() < 0.3:
        gaps = gaps | np.roll(np.arange(360) < random.integers(2, 50), random.integers(360))
    if random.random() < 0.2:
        gaps[: random.integers(2, 14)] = True
    return np.where(gaps, np.nan, euv)


def _other_field(br: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if random.random() < 0.4:
        br = filters.gaussian(br, round(random.uniform(0.5, 2.5), 1))
    if random.random() < 0.4:
        br = br + random.uniform(0, 2.5) * random.standard_normal(br.shape, np.float32)
    if random.random() < 0.3:  # synoptic charts have smooth or missing poles
        polar = np.abs(grid.latitudes(len(br)))[:, None] > random.uniform(62, 85)
        br = np.where(polar, filters.gaussian(br, 6.0) * random.integers(2), br)
    return np.roll(br, random.integers(-2, 3), axis=1)


def _stretch(euv: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A random monotone curve, and a gentle change of brightness across the map."""
    bend = random.uniform(-0.15, 0.15) + 1e-4
    curved = np.expm1(bend * euv) / bend * np.exp(random.normal(0, 0.12))
    return curved + random.normal(0, 0.08) + 0.08 * _smooth_noise(random)


def compact_example(
    euv: np.ndarray,
    br: np.ndarray,
    holes: np.ndarray,
    columns: int,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Channels, hole share and loss weight for a pole-to-pole crop of 1 degree maps."""
    euv, br = inputs.standardise_euv(euv), np.nan_to_num(br)
    if random.random() < 0.5:
        euv, br, holes = euv[::-1], br[::-1], holes[::-1]
    channels = inputs.channels(_other_euv(euv, random), _other_field(br, random))
    channels[0] = _stretch(channels[0], random)
    # Mirror, zoom, shear and bend the crop, so that the shapes of the few holes are not learnt.
    row, column = np.mgrid[:180, :columns].astype(np.float32)
    column *= random.choice([-1, 1]) * np.exp(random.normal(0, 0.18))
    column += random.uniform(0, 360) + random.normal(0, 0.18) * row
    column += 3 * _smooth_noise(random)[:, :columns]
    row += 5 * _smooth_noise(random, 4)[:, :columns] * np.sin(row * (np.pi / 179))
    place = np.stack([row.clip(0, 179), column % 360])
    nearest = np.rint(place[0]).astype(int) * 360 + np.rint(place[1]).astype(int) % 360
    crop = channels.reshape(len(channels), -1).take(nearest, axis=1)
    share, crop[0] = (
        ndimage.map_coordinates(plane, place, order=1, mode="grid-wrap")
        for plane in (np.nan_to_num(holes), channels[0])
    )
    crop[0] *= crop[1]
    crop[2] = channels[2, :, :columns]
    # Halfway between the two scores: by pixel and by area.
    by_latitude = 0.35 + np.cos(np.radians(grid.latitudes(180)))[:, None]
    weight = crop[1] * by_latitude * np.isfinite(holes).take(nearest)
    return crop, share[None], weight[None].astype(np.float32)


def paper_example(
    channels: np.ndarray, classes: np.ndarray, shape: tuple[int, int], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A mirrored crop of a paper network's input and of its class map."""
    rows, columns = classes.shape
    holes = np.flatnonzero(classes == 1)
    on_hole = holes.size and random.random() < _HOLE_SHARE
    row, column = divmod(random.choice(holes if on_hole else classes.size), columns)
    top = np.clip(row - random.integers(shape[0]), 0, rows - shape[0])
    down = (top + np.arange(shape[0]))[:: random.choice([-1, 1]), None]
    across = (column - random.integers(shape[1]) + np.arange(shape[1]))[:: random.choice([-1, 1])]
    return channels[:, down, across % columns], classes[down, across % columns].astype(np.int64)
