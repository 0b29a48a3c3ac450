"""What a map must be like to serve as its kind, whatever product it came from."""

from dataclasses import replace

import numpy as np

from chdask.errors import InputError
from chdask.readers import gaps, units
from chdask.readers.source import Source
from chdask.sphere import grid, regions

MIN_ROWS = 18
MIN_COVERAGE = 0.05
MIN_FIELD_COVERAGE = 0.25
FIELD_GAUSS = (0.02, 500)
"""The mean strength of the Sun's field is about 1 to 20 G, by instrument and date."""
_REPLACE = "Replace or remove the file."


def checked(source: Source) -> Source:
    """`source` as float32 in the conventions of its kind, with NaN where unobserved."""
    data = source.data
    if data.dtype.kind not in "fiub" or min(data.shape[-2:]) < MIN_ROWS:
        raise InputError(f"an array of {data.shape} is too small for a map. {_REPLACE}")
    if data.ndim > (3 if source.kind == "magnetogram" else 2):
        raise InputError(
            f"it has shape {data.shape}, and only a magnetogram may hold several planes. "
            "Write one map to a file."
        )
    kind = str(source.kind)
    if kind == "magnetogram" or (kind == "euv" and data.dtype.kind == "f"):
        _require_whole(data)
    data = gaps.marked(data, kind, source.fills)
    least = MIN_FIELD_COVERAGE if kind == "magnetogram" else MIN_COVERAGE
    for plane in data.reshape(-1, *data.shape[-2:]):
        if (cover := np.count_nonzero(plane == plane) / plane.size) < least:
            raise InputError(
                f"{1 - cover:.0%} of the map is NaN or unobserved, past the limit of "
                f"{1 - least:.0%}. {_REPLACE}"
            )
    if source.model_field is not None:
        field = gaps.marked(source.model_field, "model") * units.gauss_per(source.unit)
        source = replace(source, model_field=field)
    check = {"euv": _euv, "magnetogram": _magnetogram, "model": _model, "holes": _holes}
    data = check[kind](data, source)
    if kind in ("model", "holes") and data.size > 4 * regions.MAX_REGIONS:
        regions.require_few(regions.find(np.nan_to_num(data)))
    return replace(source, data=data)


def _euv(data: np.ndarray, source: Source) -> np.ndarray:
    sample = data[np.isfinite(data)][::7]
    if len(np.unique(sample)) < 8:
        raise InputError(f"the map is blank, or a mask: it has under 8 grey levels. {_REPLACE}")
    return data


def _magnetogram(data: np.ndarray, source: Source) -> np.ndarray:
    if not ((data > 0).any(axis=(-2, -1)) & (data < 0).any(axis=(-2, -1))).all():
        raise InputError(
            "the field is zero or has one sign only, so it is no magnetogram. Check its kind."
        )
    strengths = np.abs(data[..., ::3, ::3])
    strengths = strengths[strengths > 0]
    if (strengths == 1).all():
        raise InputError("it holds only -1, 0 and +1, so it is no magnetogram. Check its kind.")
    factor = np.float32(units.gauss_per(source.unit))
    if not FIELD_GAUSS[0] < (typical := strengths.mean() * factor) < FIELD_GAUSS[1]:
        raise InputError(
            f"its mean field is {typical:.2g} G if its unit is {source.unit or 'gauss'}, which "
            "the Sun's cannot be. Correct BUNIT, or `units`."
        )
    return gaps.without_smeared_fills(data * factor)


def _require_whole(data: np.ndarray) -> None:
    """A copy into a preallocated file that stopped early leaves zeros for the last rows."""
    if not data[..., -(data.shape[-2] // 4) :, :].any(axis=(-2, -1)).all():
        raise InputError(
            "its last quarter is all zeros, as in a half-copied file. Copy it again, or mark "
            "what was not observed with NaN."
        )


def _model(data: np.ndarray, source: Source) -> np.ndarray:
    invalid = "so the model is invalid. Run the model again, or remove the file."
    edges = source.geometry.lat_edges
    compared = (edges[1:] > -grid.BAND_DEGREES) & (edges[:-1] < grid.BAND_DEGREES)
    if np.isnan(data[compared]).any():
        raise InputError(f"its open-field map has NaN within 60 degrees of the equator, {invalid}")
    if np.nanmax(np.abs(data)) > 1.001:
        raise InputError("an open-field map holds -1, 0 and +1, and this does not. Check its kind.")
    classes = np.rint(data)
    opened = np.abs(classes) == 1
    if not opened.any() or (classes != 0).all():
        raise InputError(f"its field is open {'every' if opened.any() else 'no'}where, {invalid}")
    if source.model_field is not None:
        field = source.model_field
        if np.isnan(field[compared]).any() or not field[compared].any():
            raise InputError(f"its photospheric field is NaN or zero, {invalid}")
        _require_whole(field + data)
    elif np.nanmin(classes) == 0 or np.nanmax(classes) == 0:
        raise InputError(
            "its open field has one polarity only. Write +1 and -1 for the two, and 0 for closed."
        )
    return classes


def _holes(data: np.ndarray, source: Source) -> np.ndarray:
    if source.signed:
        data = np.abs(data)
    elif (data == -1).any():
        raise InputError(
            "-1 in a mask may mean a negative hole or no observation. Write 1 for every hole, "
            "0 for none and NaN where unobserved."
        )
    holes = np.where(data >= 0, data >= 0.5, np.float32("nan"))
    if np.nanmean(holes) > 0.7 or (data[data > 1] % 1).any():
        raise InputError(
            "it is no hole mask: over 70% of it is above 0.5, or its values are neither labels "
            "nor probabilities. Check its kind."
        )
    return holes
