"""How masks of disk images are scored, for which nobody has drawn the true holes.

All scores are by area, and count only cells that the images show well.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from chdask.sphere import grid, regions

WELL_SEEN = 0.4
"""Cells count where mu, the cosine of the angle from the disk's centre, is above this."""


def _share(part: np.ndarray, whole: np.ndarray) -> float:
    """The area of one mask over that of another, or NaN if that is empty."""
    return float(grid.area(part) / grid.area(whole)) if whole.any() else np.nan


def peer_scores(masks: Sequence[np.ndarray], peers: Sequence[np.ndarray]) -> dict[str, float]:
    """Compare masks with those that another detector drew on the same images.

    Parameters
    ----------
    masks
        Boolean maps on the standard grid.
    peers
        For each mask: 1 in a hole, 0 outside, and -1 where the peer does not judge.

    Returns
    -------
    dict
        `iou` and `area_ratio` are medians over the images. `found` is the share of all the peer's
        hole area that the masks cover, and `extra` the share of all their area that lies in holes
        which overlap none of the peer's.
    """
    ours = np.array([mask & (peer >= 0) for mask, peer in zip(masks, peers, strict=True)])
    theirs = np.array(peers) == 1
    alone = np.empty_like(ours)
    for index, (mask, peer) in enumerate(zip(ours, theirs, strict=True)):
        holes = regions.find(mask)
        alone[index] = holes.paint(holes.total(peer) == 0)
    return {
        "iou": float(np.nanmedian(list(map(_share, ours & theirs, ours | theirs)))),
        "area_ratio": float(np.nanmedian(list(map(_share, ours, theirs)))),
        "found": _share((ours & theirs).sum(axis=0), theirs.sum(axis=0)),
        "extra": _share(alone.sum(axis=0), ours.sum(axis=0)),
    }


def next_day_iou(masks: Sequence[np.ndarray], mus: Sequence[np.ndarray]) -> float:
    """The median IoU of each mask with the next, where both of their images see well.

    Parameters
    ----------
    masks
        Boolean maps of successive days, each from that day's image alone.
    mus
        Each image's `View.mu`.
    """
    scores = []
    for (today, mu), (tomorrow, next_mu) in pairwise(zip(masks, mus, strict=True)):
        both = (mu > WELL_SEEN) & (next_mu > WELL_SEEN)
        scores.append(_share(today & tomorrow & both, (today | tomorrow) & both))
    return float(np.nanmedian(scores))
