"""The stages, a file for each, and the graph that lists them.

A stage imports its science only when it runs, so a driver that plans needs neither numba nor torch.
"""

from chdask.engine.recipe import Graph
from chdask.stages import (
    catalogue,
    check,
    classify,
    files,
    match,
    merge,
    pfss,
    propagate,
    rank,
    read,
    refine,
    segment,
    verify,
)

GRAPH: Graph = (
    files.FILES,
    # The observations of a date.
    read.EARTH,
    read.EUV,
    merge.MERGE,
    read.FIELD,
    read.MASK,
    segment.OUTSIDE,
    segment.COMPACT,
    segment.PAPER,
    segment.HENNEY_HARVEY,
    refine.OUTSIDE,
    refine.COMPACT,
    refine.PAPER,
    refine.HENNEY_HARVEY,
    match.POLARITY,
    catalogue.HOLES,
    verify.MEASURED,
    # Each of its members.
    read.MODELS,
    pfss.PFSS,
    match.MEMBERS,
    catalogue.MEMBERS,
    check.MEMBERS,
    propagate.PROPAGATE,
    verify.MEMBERS_BEFORE,
    verify.MEMBERS_AFTER,
    # The members together.
    classify.DEFAULT,
    classify.PAPER,
    rank.RANK,
    check.FLAGS,
)
