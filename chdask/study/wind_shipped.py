"""How the shipped wind coefficients are made.

python -m chdask.study.wind_shipped CHARTS OMNI ICMES OUT WSA_FILE...
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from chdask import weights
from chdask.study import wind_data, wind_fit
from chdask.wind import coefficients, measured

HEIGHTS = np.arange(1.5, 3.6, 0.25).tolist()
HELD_OUT = "2017", "2018"
"""From the start of the first to the start of the second. The ranking is scored on that year."""


def make(charts: Path, omni: Path, icmes: Path, out: Path, wsa: Sequence[Path]) -> weights.Part:
    """Fit PFSS above the charts at `HEIGHTS`, and the WSA files. Save the part in `out`."""
    series = wind_data.read_series(wind_data.files_in(omni))
    series = measured.without(series, np.array(HELD_OUT, "M8[s]").astype(np.int64))
    samples = [
        *wind_data.chart_samples(wind_data.files_in(charts), HEIGHTS),
        *wind_data.wsa_samples(wsa),
    ]
    fit = wind_fit.fit(samples, series, wind_data.read_icmes(icmes))
    return coefficients.save(
        out,
        fit.table,
        trained_on="PFSS above HMI synoptic charts and the study's WSA maps, against six-hour "
        "means of OMNI2 (doi:10.48322/1shr-ht18) without Richardson and Cane's ICMEs",
        held_out=HELD_OUT[0],
        fits=fit.report,
    )


if __name__ == "__main__":
    _charts, _omni, _icmes, _out, *_wsa = map(Path, sys.argv[1:])
    print(make(_charts, _omni, _icmes, _out, _wsa).path)
