"""Random training examples: the same Sun as another instrument, day or observer might show it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from chdask.segmentation import inputs
from chdask.sphere import filters, grid, regrid

_HOLE_SHARE = 0.5
"""The share of the paper networks' crops that are centred on a hole."""

_UNRESOLVED_ODDS = 6.0
"""How much more a miss costs than a false hole in the last row of a sine-latitude map. That row
mixes a small polar hole with the brighter Sun around it, and would otherwise lose the hole."""

EUV, FIELD, HOLES, SEEN, LABELLED = range(5)
"""The planes of a Sun; see `sun_planes`."""

_ROWS, _COLUMNS = grid.STANDARD_ROWS, 2 * grid.STANDARD_ROWS
_LAT = np.radians(grid.latitudes(_ROWS), dtype=np.float32)[:, None]
_LON = np.radians(grid.longitudes(_ROWS), dtype=np.float32)
_MIDDLE = np.pi
"""The longitude at which crops are centred."""


def sun_planes(euv: np.ndarray, br: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """One date as five finite planes at 1 degree, which can be interpolated alike.

    They are the standardised EUV, the field, the share of each cell that is hole, and whether the
    cell was seen and whether it was labelled. The EUV and the holes are 0 where they were not.
    """
    euv, br, holes = (regrid.resize(plane, _ROWS) for plane in (euv, br, holes))
    planes = [inputs.standardise_euv(euv), br, holes, np.isfinite(euv), np.isfinite(holes)]
    return np.nan_to_num(np.array(planes, np.float32))


def _smooth_noise(random: np.random.Generator, rows: int = 6) -> np.ndarray:
    coarse = torch.from_numpy(random.standard_normal((1, 1, rows, 2 * rows), np.float32))
    return functional.interpolate(coarse, (_ROWS, _COLUMNS), mode="bilinear")[0, 0].numpy()


def _noise(random: np.random.Generator) -> np.ndarray:
    """White noise of unit variance. Uniform numbers are several times quicker than normal ones."""
    return (random.random((_ROWS, _COLUMNS), np.float32) - 0.5) * 12**0.5


def _mu(lat: float, lon: float) -> np.ndarray:
    """The cosine of each cell's angle from the point under an observer, given in radians."""
    mu = np.sin(_LAT) * np.sin(lat) + np.cos(_LAT) * np.cos(lat) * np.cos(_LON - lon)
    return mu.astype(np.float32)


def _tilted(lat: np.ndarray, lon: np.ndarray, angle: float) -> tuple[np.ndarray, np.ndarray]:
    """Positions, in radians, after the sphere has turned by `angle` about an equatorial axis."""
    x, y, z = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)
    cosine, sine = np.float32(np.cos(angle)), np.float32(np.sin(angle))
    return np.arcsin((z * cosine + x * sine).clip(-1, 1)), np.arctan2(y, x * cosine - z * sine)


def _moved(sun: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Mirror, zoom, shear and bend a Sun, so that the shapes of the few holes are not learnt.

    Some Suns are also tilted. That leaves quiet Sun at the poles, as at solar maximum, and brings
    the large polar holes to low latitudes, as in the declining phase.
    """
    lon = (_LON - _MIDDLE) * float(random.choice([-1, 1]) * np.exp(random.normal(0, 0.18)))
    lon = lon + random.normal(0, 0.18) * _LAT + 0.05 * _smooth_noise(random)
    lat = _LAT * int(random.choice([-1, 1])) + 0.09 * _smooth_noise(random, 4) * np.cos(_LAT)
    if random.random() < 0.15:
        lat, lon = _tilted(lat, lon + random.uniform(0, 2 * np.pi), random.uniform(0.4, np.pi / 2))
    turns = lon / (2 * np.pi) + random.random()
    # grid_sample counts from -1 to 1 across the map, which has one more column at each side.
    across = (2 * (turns - np.floor(turns)) - 1) * (_COLUMNS / (_COLUMNS + 2))
    place = torch.from_numpy(np.stack([across, lat * (2 / np.pi)], axis=-1))
    wide = torch.from_numpy(np.concatenate([sun[..., -1:], sun, sun[..., :1]], axis=-1))
    moved = functional.grid_sample(wide[None], place[None], "bilinear", "border", False)
    return moved[0].numpy()


def _with_stale_part(sun: np.ndarray, other: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Join two dates along a limb, as when the far side is filled from earlier images."""
    other = other.copy()
    other[EUV] += random.normal(0, 0.2) * other[SEEN]
    fresh = _mu(random.uniform(-0.13, 0.13), random.uniform(0, 2 * np.pi)) > random.uniform(0, 0.4)
    return np.where(fresh, sun, other)


def _other_instrument(euv: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Another sharpness, noise and stretch, and more or less limb brightening towards the poles."""
    euv = euv + random.uniform(-0.9, 0.5) * (filters.gaussian(euv, 1.0) - euv)
    if random.random() < 0.3:
        euv += random.uniform(0, 0.1) * _noise(random)
    if random.random() < 0.4:
        euv += random.uniform(-0.9, 0.3) * (1 - np.cos(_LAT))
    bend = random.uniform(-0.25, 0.15) + 1e-4
    euv = np.expm1(bend * euv.clip(-6, 6)) / bend
    if random.random() < 0.3:  # stray light, or an active Sun's wide range, makes holes shallow
        euv -= random.uniform(0, 0.6) * np.minimum(euv + random.uniform(0, 0.7), 0)
    if random.random() < 0.2:  # pictures made for display are black throughout a hole
        euv = np.maximum(euv, random.uniform(-2.3, -1.0))
    if random.random() < 0.25:  # correcting the limb deepens polar holes
        euv += random.uniform(0, 1.2) * (1 - np.cos(_LAT)) * np.minimum(euv, 0)
    return euv + 0.08 * _smooth_noise(random)


def _from_one_side(euv: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """One observer's hemisphere, blurred towards the limb and corrected too much or too little."""
    mu = _mu(random.uniform(-0.13, 0.13), _MIDDLE + random.uniform(-0.9, 0.9))
    near_limb = (1 - mu / 0.7).clip(0, 1)
    blur = filters.gaussian(euv, 2.0) - euv
    euv = euv + near_limb * (random.random() * blur + random.uniform(-1.2, 0.6))
    return np.where(mu > random.uniform(0.05, 0.4), euv, np.nan)


def _with_gaps(euv: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Sometimes leave out a range of longitudes, or a pole."""
    euv = euv.copy()
    if random.random() < 0.15:
        euv[:, (random.integers(_COLUMNS) + np.arange(random.integers(2, 50))) % _COLUMNS] = np.nan
    if random.random() < 0.15:
        euv[:: random.choice([-1, 1])][: random.integers(2, 16)] = np.nan
    return euv


def _through_sine_latitude(euv: np.ndarray, rows: int) -> np.ndarray:
    """The map after its intensities were averaged on a grid whose polar rows are tall."""
    coarse = regrid.Geometry.regular((rows, _COLUMNS), sine=True)
    linear = regrid.conservative(np.exp(euv / 2), regrid.Geometry.regular(euv.shape), coarse)
    return 2 * np.log(regrid.to_standard(linear, coarse, _ROWS))


def _other_euv(euv: np.ndarray, seen: np.ndarray, random: np.random.Generator) -> np.ndarray:
    euv = _other_instrument(euv, random)
    if random.random() < 0.25:
        euv = _from_one_side(euv, random)
    return _with_gaps(np.where(seen, euv, np.nan), random)


def _finer_field(br: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The field as HMI shows it: sharper than GONG's, more mixed, and noisy towards the poles."""
    specks = _noise(random)
    specks = filters.gaussian(specks * specks * specks, round(random.uniform(0.3, 0.8), 1))
    size = random.uniform(0.5, 2.5) * inputs.quantiles(np.abs(br), (0.5,))[0] / specks.std()
    poleward = np.maximum(np.cos(_LAT), 0.15) ** -random.uniform(0.3, 1)
    detail = br - filters.gaussian(br, 1.5)
    return br + random.uniform(0, 2.5) * detail + size * poleward * specks


def _other_field(br: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if random.random() < 0.04:
        return np.zeros_like(br)
    instrument = random.random()
    if instrument < 0.4:
        br = _finer_field(br, random)
    elif instrument < 0.6:
        br = filters.gaussian(br, round(random.uniform(0.5, 2.5), 1))
    else:  # restores what the interpolation blurred
        br = br + random.uniform(0, 1.2) * (br - filters.gaussian(br, 1.0))
    if random.random() < 0.3:  # synoptic charts have smooth or missing poles
        polar = np.abs(_LAT) > np.radians(random.uniform(62, 85))
        br = np.where(polar, filters.gaussian(br, 6.0) * int(random.integers(2)), br)
    return np.roll(br, random.integers(-2, 3), axis=1)


def compact_example(
    suns: Sequence[np.ndarray], columns: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Channels, hole share and loss weight for a pole-to-pole crop from some `sun_planes`."""
    sun = suns[int(random.integers(len(suns)))]
    if random.random() < 0.2:
        sun = _with_stale_part(sun, suns[int(random.integers(len(suns)))], random)
    sun = _moved(sun, random)
    # Dividing undoes the zeros that the interpolation mixed in at the edge of a gap.
    euv = _other_euv(sun[EUV] / np.maximum(sun[SEEN], 0.5), sun[SEEN] > 0.5, random)
    unresolved = np.zeros(_LAT.shape, bool)
    if random.random() < 0.2:
        rows = random.choice([180, 360, 360, 720])
        euv, unresolved = _through_sine_latitude(euv, rows), np.abs(np.sin(_LAT)) > 1 - 2 / rows
    if np.isnan(euv).all():  # a partial map, seen from its other side
        return compact_example(suns, columns, random)
    crop = np.s_[..., (_COLUMNS - columns) // 2 : (_COLUMNS + columns) // 2]
    channels, sun = inputs.channels(euv, _other_field(sun[FIELD], random))[crop], sun[crop]
    gain, offset = np.exp(random.normal(0, 0.12)), random.normal(0, 0.08)
    channels[0] = (gain * channels[0] + offset) * channels[1]
    share = (sun[HOLES] / np.maximum(sun[LABELLED], 0.5)).clip(0, 1)
    by_latitude = 0.35 + np.cos(_LAT)  # halfway between the two scores: by pixel and by area
    weight = channels[1] * by_latitude * (sun[LABELLED] > 0.5)
    for_hole = share * np.where(unresolved, np.float32(_UNRESOLVED_ODDS), np.float32(1))
    either = for_hole + 1 - share
    return channels, (for_hole / either)[None], (weight * either)[None]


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
