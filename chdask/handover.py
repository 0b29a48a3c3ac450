"""One member of one date, as the file that a solar-wind model starts from."""

from pathlib import Path

import numpy as np
import xarray as xr

from chdask import times, weights, wind
from chdask.errors import ChdaskError, UsageError
from chdask.report.files import refuse_existing, replacing
from chdask.report.headers import carrington_header
from chdask.sphere import poles
from chdask.variables import OUTER_MAPS


def chosen(date: xr.Dataset, name: str) -> xr.Dataset:
    """A member of one date, by its name or as "best"."""
    stamp = np.datetime_as_string(date["time"].values, "m")
    present = date["model"].values[np.isfinite(date["model_offset"].values)].tolist()
    if name.lower() == "best":
        if not date["rank"].notnull().any():
            raise ChdaskError(f"{stamp} has no ranked member. Give --date, or add models.")
        return date.sel(model=date["rank"].idxmin("model").item())
    if name not in present:
        raise UsageError(f"{stamp} has no member {name!r}. It has: {', '.join(present) or 'none'}.")
    return date.sel(model=name)


def write_magnetogram(member: xr.Dataset, path: Path, overwrite: bool = False) -> None:
    """The radial field that drives a member, with unseen poles filled.

    That is a PFSS member's realisation of the magnetogram, and another model's own field.
    """
    from astropy.io import fits

    name, realisation = member["model"].item(), int(member["realisation"])
    if member["family"].item() != "pfss":
        field = member["model_br"].values
    elif realisation:
        field = member["br_realisations"].values[realisation - 1]
    else:
        field = member["br"].values
    if np.isnan(field).all():
        raise ChdaskError(f"{name} has no field of its own. Choose another with --member.")
    seen = member["time"].values + np.timedelta64(round(3600 * float(member["model_offset"])), "s")
    header = carrington_header(len(field), seen)
    header.update(CHKIND="magnetogram", BUNIT="G", REALIZ=realisation)
    header["MEMBER"] = name.encode("unicode_escape").decode()
    if np.isfinite(height := float(member["source_surface"])):
        header["RADSS"] = height
    refuse_existing([path], overwrite)
    with replacing(path) as partial:
        fits.PrimaryHDU(poles.filled(field), fits.Header(header)).writeto(partial)


def write_huxt(member: xr.Dataset, path: Path, part: weights.Part, overwrite: bool = False) -> None:
    """A member's boundary at 21.5 solar radii, by the wind coefficients `part`."""
    if OUTER_MAPS[0] not in member or member[OUTER_MAPS[0]].isnull().all():
        raise ChdaskError(
            f"{member['model'].item()} gives no wind: only PFSS members do, and WSA files that "
            "have their outer planes. Choose another with --member."
        )
    field, expansion, distance = (member[name].values for name in OUTER_MAPS)
    family, height = member["family"].item(), float(member["source_surface"])
    date = times.from_seconds(int(member["time"].values.astype("M8[s]").astype(int)))
    refuse_existing([path], overwrite)
    with replacing(path) as partial:
        wind.write_huxt(partial, (field, expansion, distance), family, height, date, part)
