"""Plots of an opened store. Each draws on the axes given, or on new ones, and returns them."""

from chdask.report.plots import draw_map, ensemble, holes, matches, wind
from chdask.report.series_plots import area, flux, heat_map, hole_area, tracks

__all__ = [
    "area",
    "draw_map",
    "ensemble",
    "flux",
    "heat_map",
    "hole_area",
    "holes",
    "matches",
    "tracks",
    "wind",
]
