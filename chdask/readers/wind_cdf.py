"""OMNI in NASA's Common Data Format."""

import tempfile
from pathlib import Path

import numpy as np

from chdask.errors import InputError
from chdask.readers import wind_values
from chdask.wind.measured import Series

_SIGNATURES = (b"\xcd\xf3\x00\x01", b"\xcd\xf2\x60\x02")
_SPEEDS = ("V", "flow_speed")
_FIELDS = {("BX_GSE", "BY_GSE"): wind_values.polarity_gse, ("BR", "BT"): wind_values.polarity_rtn}


def recognises(content: bytes) -> bool:
    return content.startswith(_SIGNATURES)


def _read(path: Path) -> Series:
    import cdflib

    file = cdflib.CDF(path)
    info = file.cdf_info()
    names = {*info.zVariables, *info.rVariables}
    speed = next((name for name in _SPEEDS if name in names), None)
    if speed is None:
        raise InputError(
            f"it has no variable {' or '.join(_SPEEDS)}. Give one of OMNI's CDF files, or a CSV."
        )

    def values(name: str) -> np.ndarray:
        found = np.ravel(file.varget(name))
        return np.where(found == file.varattsget(name).get("FILLVAL"), np.nan, found)

    epochs = file.varget(str(file.varattsget(speed).get("DEPEND_0", "Epoch")))
    time = cdflib.cdfepoch.to_datetime(np.ravel(epochs)).astype("M8[s]")
    polarity = np.full(len(time), np.nan)
    for components, direction in _FIELDS.items():
        if names.issuperset(components):
            polarity = direction(*map(values, components))
    dated = ~np.isnat(time)
    return Series(time[dated], wind_values.speeds(values(speed))[dated], polarity[dated])


def read(content: bytes) -> Series:
    """The speed is `V` or `flow_speed`; the field is `BR` and `BT`, or `BX_GSE` and `BY_GSE`."""
    with tempfile.NamedTemporaryFile(suffix=".cdf") as copy:  # cdflib reads only paths
        copy.write(content)
        copy.flush()
        try:
            return _read(Path(copy.name))
        except (InputError, ImportError):
            raise
        except Exception as error:  # cdflib raises errors of every type on damaged files
            raise InputError(
                f"the CDF is damaged ({type(error).__name__}: {error}). Download it again."
            ) from error
