"""The colours of plots and pages, after Okabe and Ito, and the class maps that they paint."""

import numpy as np
import xarray as xr

from chdask.errors import UsageError

LINES = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#000000")
UNOBSERVED = "#BBBBBB"
POSITIVE, NEGATIVE, OUTLINE = "#E69F00", "#56B4E9", "#000000"
MATCH_CLASSES = {
    "no hole": "#FFFFFF",
    "not compared": UNOBSERVED,
    "in both": "#003F66",
    "matched, observed only": "#56B4E9",
    "matched, model only": "#F0E442",
    "missing": "#D55E00",
    "new": "#CC79A7",
}
FIELD_LIMIT = 15.0


def match_classes(observed: np.ndarray, model: np.ndarray, polarity: np.ndarray) -> np.ndarray:
    """Index into `MATCH_CLASSES`, from `observed_pair`, `model_pair` and `hole_polarity`."""
    classes = np.isnan(polarity).astype(np.uint8)
    cases = (observed > 0, model > 0, (observed > 0) & (observed == model), observed < 0, model < 0)
    for case, value in zip(cases, (3, 4, 2, 5, 6), strict=True):
        classes[case] = value
    return classes


def shades(euv: np.ndarray) -> np.ndarray:
    """EUV of any calibration from 0 to 1, by its own quantiles; NaN stays NaN."""
    seen = euv[np.isfinite(euv)][::5]
    if not seen.size:
        return euv
    levels = np.quantile(seen, [0.002, 0.05, 0.25, 0.5, 0.75, 0.95, 0.998])
    return np.interp(euv, levels, [0, 0.22, 0.42, 0.53, 0.65, 0.85, 1])


def one_date(ds: xr.Dataset) -> xr.Dataset:
    """`ds` without a time axis, which it must lack or have only one entry on."""
    if ds.sizes.get("time", 1) != 1:
        raise UsageError(
            f"This shows one date, and the dataset has {ds.sizes['time']}. Choose one, as in "
            "ds.sel(time='2010-07-13') or ds.isel(time=0)."
        )
    return ds.squeeze("time") if "time" in ds.dims else ds
