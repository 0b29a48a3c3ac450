"""Which stages there are, and what each one's result depends on. Importing this is cheap."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from chdask import weights
from chdask.settings import Settings
from chdask.variables import written_by


@dataclass(frozen=True)
class Stage:
    """A step of the flow. Raise `version` whenever a change to its code changes its results."""

    version: int
    after: tuple[str, ...]
    """The stages and the kinds of input whose content it depends on."""
    reads: tuple[str, ...] = ()
    """The variables that it needs."""


_OBSERVED = ("euv", "magnetogram", "holes")
_HOLES = ("hole_mask", "hole_probability")
_SCORES = tuple(variable.name for variable in written_by("match") if not variable.is_cube)
STAGES = {
    "read": Stage(2, (*_OBSERVED, "model")),
    "pfss": Stage(2, ("magnetogram",), ("br", "br_realisations", "model_open", "model_br")),
    "segment": Stage(1, _OBSERVED, ("euv", "br", "given_mask")),
    "refine": Stage(1, ("segment",), ("hole_probability", "euv", "br", "given_mask")),
    "match": Stage(
        2,
        ("refine", "model", "pfss"),
        (*_HOLES, "br", "model_open", "central_latitude", "central_longitude"),
    ),
    "classify": Stage(2, ("match",), _SCORES),
    "catalogue": Stage(
        2, ("refine", "model", "pfss"), (*_HOLES, "euv", "br", "model_open", "model_br")
    ),
    "check": Stage(
        2, ("refine", "model", "pfss"), ("hole_mask", "euv", "br", "model_br", "euv_wavelength")
    ),
}
COMPACT_NETWORKS = ("compact", "compact_twin")
_SELECTORS = ("selector_henney_harvey", "selector_fcn", "selector_segnet")
_PARTS: dict[str, dict[str, tuple[str, ...]]] = {
    "compact": {"segment": COMPACT_NETWORKS, "match": ("gate",), "classify": ("classifier",)},
    "henney-harvey": {"match": ("gate",), "classify": ("classifier",)},
    "paper": {
        "segment": ("fcn", "segnet", *_SELECTORS),
        "refine": ("paper_level_set",),
        "match": ("paper_gate",),
        "classify": ("paper_classifier",),
    },
}


@dataclass(frozen=True)
class Recipe:
    """Settings, with the weights that they lead to."""

    settings: Settings
    parts: Mapping[str, weights.Part]
    device: str = "auto"

    @classmethod
    def of(
        cls, settings: Settings, device: str = "auto", stages: tuple[str, ...] = tuple(STAGES)
    ) -> "Recipe":
        """Find the weights that `stages` need, or say how to get them."""
        names = [name for stage in stages for name in _PARTS[settings.method].get(stage, ())]
        return cls(settings, {name: weights.find(name, settings.weights) for name in names}, device)

    @property
    def gate(self) -> str:
        """The name of the matcher's part."""
        return _PARTS[self.settings.method]["match"][0]

    @property
    def classifier(self) -> str:
        """The name of the classifier's part."""
        return _PARTS[self.settings.method]["classify"][0]

    def ingredients(self, stage: str) -> dict[str, Any]:
        """The settings and weights that `stage` reads, as they go into its fingerprint."""
        method = self.settings.method
        reads = {
            "pfss": ["pfss"],
            "segment": ["method"],
            "refine": ["threshold", "level_set_steps"] if method == "compact" else [],
        }
        found = self.settings.model_dump(mode="json", include=set(reads.get(stage, [])))
        found |= {f"{n} weights": self.parts[n].sha256 for n in _PARTS[method].get(stage, ())}
        return found | {"algorithm": STAGES[stage].version}
