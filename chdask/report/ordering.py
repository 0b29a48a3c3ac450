"""The other orders that members can be put in."""

import numpy as np
import xarray as xr

from chdask.classification.score import places
from chdask.errors import ChdaskError, UsageError

ORDERS = {"score": "score", "jaccard": "jaccard", "p_good": "p_good", "wind": "wind_score"}


def ordered_by(ds: xr.Dataset, by: str) -> xr.Dataset:
    """`ds` with `rank` by one of `ORDERS`, which its attribute `ranked_by` names.

    Equal members go by `jaccard`, and those that lack the measure come last. A store of format 1
    has no score, and is in the order of `p_good`.
    """
    if by not in ORDERS:
        raise UsageError(f"--by is {by!r}, and must be one of {', '.join(ORDERS)}.")
    if by == "score":
        return ds
    if ORDERS[by] not in ds or not ds[ORDERS[by]].notnull().any():
        raise ChdaskError(
            f"No member has a {ORDERS[by]} on these dates. The wind's needs --wind or --fetch omni."
        )
    keys = ds[ORDERS[by]].fillna(-1).where(ds["rank"].notnull()).values
    order = np.array([places(*row) for row in zip(keys, ds["jaccard"].values, strict=True)])
    rank = ds["rank"].copy(data=order)
    untiered = ds.drop_vars("tier", errors="ignore")
    return untiered.assign(rank=rank, tight_rank=rank, loose_rank=rank).assign_attrs(ranked_by=by)
