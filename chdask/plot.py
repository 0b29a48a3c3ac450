"""Plots of an opened store. Each draws on the axes given, or on new ones, and returns them."""

from chdask.report.plots import draw_map, ensemble, heat_map, hole_area, holes, matches

__all__ = ["draw_map", "ensemble", "heat_map", "hole_area", "holes", "matches"]
