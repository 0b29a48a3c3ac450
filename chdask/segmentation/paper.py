"""The paper's segmentation (Fig. 8): three sources, a selector each, their union, a level set."""

import functools
from collections.abc import Mapping

import numpy as np

from chdask import weights
from chdask.segmentation import inputs, level_set, polarity, selector
from chdask.segmentation.henney_harvey import ROWS, henney_harvey
from chdask.sphere import regrid
from chdask.trees import Trees

SOURCES = ("henney_harvey", "fcn", "segnet")
STEPS, SETTLE_STEPS = 300, 5


def network_mask(part: weights.Part, euv: np.ndarray, br: np.ndarray, device: str) -> np.ndarray:
    """Where one of the paper's networks sees holes, (360, 720)."""
    from chdask.segmentation import inference, paper_networks

    scores = inference.logits(part, [paper_networks.paper_channels(euv, br)], device)[0]
    return (scores.argmax(dim=0) == paper_networks.CLASSES.index("hole")).numpy()


class Scene:
    """One date at 0.5 degree, as the selector and the level set see it."""

    def __init__(self, euv: np.ndarray, br: np.ndarray) -> None:
        self.euv, self.br = euv, br
        fine = regrid.resize(euv, ROWS)
        self.observed = np.isfinite(fine)
        self.image = inputs.display_euv(fine)
        self.field = np.nan_to_num(regrid.resize(br, ROWS))

    def source(self, name: str, parts: Mapping[str, weights.Part], device: str) -> np.ndarray:
        """The mask of `henney_harvey` or of a network."""
        if name == "henney_harvey":
            return henney_harvey(self.euv, self.br) & self.observed
        return network_mask(parts[name], self.euv, self.br, device) & self.observed

    def union(
        self, masks: Mapping[str, np.ndarray], parts: Mapping[str, weights.Part]
    ) -> np.ndarray:
        """The union of what each source's selector keeps."""
        kept = []
        for name, mask in masks.items():
            forest = Trees.from_arrays(parts[f"selector_{name}"].arrays())
            kept.append(selector.select(mask, self.image, self.field, forest))
        return np.any(kept, axis=0)

    @functools.cached_property
    def _neutral(self) -> np.ndarray:
        return polarity.neutral_lines(self.br, ROWS)

    def refine(self, mask: np.ndarray, alpha: float, sigma: float) -> np.ndarray:
        """Fig. 9: move the boundaries of `mask` out to the EUV edges and the neutral lines."""
        edge = level_set.edge_function(self.image, self._neutral, sigma)
        phi = level_set.evolve(level_set.initial(mask), edge, alpha, STEPS, settle=SETTLE_STEPS)
        return (phi <= 0) & self.observed
