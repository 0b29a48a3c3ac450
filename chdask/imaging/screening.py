"""What the pixels alone tell about a frame: which are missing, and whether it can be used."""

import numpy as np
from scipy import ndimage

from chdask.errors import InputError
from chdask.imaging.disk import Disk

MAX_MISSING = 0.15
"""The share of the disk that may be missing or outside the frame."""
MIN_RADIUS_PIXELS = 16
MAX_OFFSET = 0.05
"""How far, in radii, the limb may lie from where the header puts it."""
MAX_DARK_LIMB = 0.04
ANOTHER = "Use an image from a little earlier or later."

_STEP = 0.01
_RADII = np.arange(0.5, 125) * _STEP
_ANGLES = np.radians(np.arange(2.5, 360, 5))
_ON_DISK = _RADII < 1


def spokes(disk: Disk) -> np.ndarray:
    """Pixels along 72 spokes from the centre to 1.25 radii, (72, 125); NaN outside the frame."""
    column, row = disk.pixels(np.outer(np.cos(_ANGLES), _RADII), np.outer(np.sin(_ANGLES), _RADII))
    return ndimage.map_coordinates(disk.data, [row, column], order=0, cval=np.nan)


def on_disk(disk: Disk) -> np.ndarray:
    """A sample of the disk's pixels, without the missing ones."""
    sample = spokes(disk)[:, _ON_DISK]
    return sample[np.isfinite(sample)]


def lost_blocks(disk: Disk) -> np.ndarray:
    """The pixels that were lost in telemetry and written as zeros, as a mask like `disk.data`."""
    if disk.stretched:
        return _black_blocks(disk)
    # Noise makes single zeros, but hardly four in a row.
    zero = disk.data == 0
    starts = zero[:, :-3] & zero[:, 1:-2] & zero[:, 2:-1] & zero[:, 3:]
    lost = np.zeros_like(zero)
    for offset in range(4):
        lost[:, offset : offset + starts.shape[1]] |= starts
    return lost


def _black_blocks(disk: Disk) -> np.ndarray:
    """A stretch clips holes to black too. But they fade into it, and a lost block does not."""
    step = max(int(disk.radius_in_pixels() / 200), 1)
    image = disk.data[::step, ::step]
    black = np.fmin.reduce(image, axis=None)
    centre_column, centre_row = disk.pixels(np.zeros(1), np.zeros(1))
    rows, columns = np.ogrid[: disk.data.shape[0] : step, : disk.data.shape[1] : step]
    inside = (rows - centre_row) ** 2 + (
        columns - centre_column
    ) ** 2 < disk.radius_in_pixels() ** 2
    labels, count = ndimage.label(inside & (image == black))
    if not count:
        return np.zeros(disk.data.shape, bool)
    grown = ndimage.maximum_filter(labels, 3)
    rim = inside & (grown > 0) & (image > black)
    bright = image[rim] > black + (np.nanquantile(image[inside], 0.75) - black) / 4
    rim_length = np.bincount(grown[rim], minlength=count + 1)
    abrupt = np.bincount(grown[rim], bright, count + 1) > rim_length / 2
    near = abrupt[grown].repeat(step, axis=0).repeat(step, axis=1)
    return near[: disk.data.shape[0], : disk.data.shape[1]] & (disk.data == black)


def require_whole_sun(disk: Disk) -> None:
    """Raise `InputError` for a frame that is partial, blank, eclipsed or pointed elsewhere."""
    sample = spokes(disk)
    missing = np.average(np.isnan(sample[:, _ON_DISK]).mean(axis=0), weights=_RADII[_ON_DISK])
    if missing > MAX_MISSING:
        raise InputError(
            f"it is a partial frame: {missing:.0%} of the disk is missing or outside it, and the "
            f"limit is {MAX_MISSING:.0%}. Use an image of the whole disk."
        )
    if _is_blank(sample, disk.data):
        raise InputError(
            "it is blank or all noise, like a dark frame, a total eclipse or a magnetogram. "
            + ANOTHER
        )
    if (offset := _limb_offset(sample)) > MAX_OFFSET:
        raise InputError(
            f"the limb lies {offset:.2f} radii from where the header puts it, as in a spacecraft "
            f"manoeuvre. Correct CRPIX and CRVAL, or use another image."
        )
    if (dark := _dark_limb(sample, disk.stretched)) > MAX_DARK_LIMB:
        raise InputError(f"it is eclipsed: {dark:.0%} of the limb is dark. {ANOTHER}")


def _is_blank(sample: np.ndarray, image: np.ndarray) -> bool:
    """Whether all is one value, or neighbours differ as much as pixels that are far apart."""
    outer = sample[:, _RADII > 0.5]
    near = np.abs(outer - np.roll(outer, 1, axis=0))
    far = np.abs(outer - np.roll(outer, (18, 37), axis=(0, 1)))
    both = np.isfinite(near + far)
    if not far[both].any():
        return bool(np.nanmin(image) == np.nanmax(image))
    limit = np.quantile(far[both], 0.95)  # particle hits are no sign of the Sun
    return bool(near[both].clip(max=limit).mean() > 0.85 * far[both].clip(max=limit).mean())


def _dark_limb(sample: np.ndarray, stretched: bool) -> float:
    """The share of the limb that is far darker than it is even over a polar hole."""
    black = np.nanmin(sample) if stretched else 0
    bright = np.nanquantile(sample[:, _ON_DISK], 0.75) - black
    peaks = np.fmax.reduce(sample[:, (_RADII > 0.85) & (_RADII < 1.05)], axis=1) - black
    complete = np.isfinite(sample[:, (_RADII > 0.85) & _ON_DISK]).all(axis=1)
    return float(np.mean(complete & (peaks < 0.12 * bright)))


def _limb_offset(sample: np.ndarray) -> float:
    """How far the limb's bright ring lies from its expected place, in radii; 0 if it is unclear."""
    reach = 6
    radii = _RADII[reach:-reach]
    flanks = (sample[:, 2 * reach :] + sample[:, : -2 * reach]) / 2
    ridges = np.fmax(sample[:, reach:-reach] - flanks, 0)
    faintest = 0.02 * np.ptp(np.nanquantile(sample, (0.1, 0.9))) + 1e-30
    ridges /= ridges[:, radii > 0.75].max(axis=1, keepdims=True).clip(faintest)
    ridges = ndimage.maximum_filter1d(ridges.clip(max=1), 3, axis=1)
    # Moving the ring by (x, y) moves it along each spoke by x cos(angle) + y sin(angle).
    x, y = (np.mgrid[-12:13, -12:13] * _STEP).reshape(2, -1, 1)
    radius = 1 + x * np.cos(_ANGLES) + y * np.sin(_ANGLES)
    places = np.rint((radius - radii[0]) / _STEP).astype(int)
    fit = ridges[np.arange(len(_ANGLES)), places].mean(axis=1)
    offsets = np.hypot(x, y).ravel()
    clear = fit.max() > max(0.6, 1.1 * fit[offsets <= MAX_OFFSET].max())
    return float(offsets[fit.argmax()]) if clear else 0.0
