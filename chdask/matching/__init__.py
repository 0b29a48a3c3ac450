"""Matching observed holes to a model's open-field regions (the paper's Figs. 10 and 11)."""

from chdask.matching.matcher import Match, match_ensemble, match_maps

__all__ = ["Match", "match_ensemble", "match_maps"]
