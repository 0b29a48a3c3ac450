"""The solar wind that a coronal model gives at the Earth, and how well it fits the measured one."""

from chdask.wind.earth import LEADS, at_earth
from chdask.wind.huxt import write_huxt
from chdask.wind.measured import Series, hourly_means, join, six_hour_means
from chdask.wind.skill import Errors, errors
from chdask.wind.wsa import clean_wsa, regrid_outer

__all__ = [
    "LEADS",
    "Errors",
    "Series",
    "at_earth",
    "clean_wsa",
    "errors",
    "hourly_means",
    "join",
    "regrid_outer",
    "six_hour_means",
    "write_huxt",
]
