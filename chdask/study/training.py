"""`chdask train`: every part of a method that the labels allow, into one folder."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from chdask import weights
from chdask.classification.classifier import Classifier
from chdask.engine.recipe import Recipe
from chdask.errors import InputError, UsageError
from chdask.segmentation import paper
from chdask.settings import Settings
from chdask.stages import GRAPH
from chdask.study import experts, forests, paper_method, pipeline, protocols
from chdask.study.distillation import distil
from chdask.study.labelled import Example, Labelled
from chdask.study.networks import train_network

BASELINES = ("unet", "segnet_magnetic", "fcn_magnetic")
"""Networks that only Table III needs."""
REJECTED = "rejected"
"""The subfolder for a classifier that is no better than chance, where `--weights` overlooks it."""


@dataclass(frozen=True)
class Options:
    """How networks are trained; see `train_network`."""

    effort: float = 1.0
    seed: int = 0
    device: str = "cpu"
    vgg: Path | None = None


def train(
    labelled: Labelled,
    method: str,
    out: Path,
    options: Options,
    baselines: bool = True,
    start: weights.Part | None = None,
) -> dict[str, weights.Part]:
    """Train into `out`, and give the parts that were written. Networks resume where they stopped.

    A part for which there are no labels is not written, so the shipped one serves. The compact
    network can `start` from trained weights.
    """
    if method == "henney-harvey":
        raise UsageError("Henney-Harvey has nothing to train. Use --method compact or paper.")
    if method == "paper" and start:
        raise UsageError("The paper's networks start from VGG-16 or at random. Leave out --start.")
    if method == "paper" and not (labelled.train and labelled.verdicts):
        raise InputError("The paper's method needs both masks and verdicts. Give both.")
    parts: dict[str, weights.Part] = {}
    if method == "compact" and labelled.train:
        parts["compact"] = train_compact(labelled.train, out, labelled.credit, options, start)
    if method == "paper":
        for name in ["segnet", "fcn", *(BASELINES if baselines else ())]:
            parts[name] = train_network(
                name, labelled.train, out, labelled.credit, **asdict(options)
            )
        for name in paper.SOURCES:
            parts[f"selector_{name}"] = paper_method.train_selector(
                name, labelled.train, parts, out, options.device
            )
        parts["paper_level_set"] = paper_method.train_level_set(
            labelled.train, parts, out, options.device
        )
    parts |= _gates(labelled, out)
    if labelled.verdicts:
        settings = Settings.model_validate({"method": method, "weights": out if parts else None})
        parts |= _classifier(
            labelled,
            Recipe.of(GRAPH, settings, options.device, ("segment", "refine", "match")),
            out,
        )
    return parts


def train_compact(
    examples: Sequence[Example],
    out: Path,
    credit: str,
    options: Options,
    start: weights.Part | None = None,
) -> weights.Part:
    """The default segmenter. An earlier twin in `out` is removed, or it would be averaged in."""
    part = distil(
        examples,
        out,
        credit,
        effort=options.effort,
        seed=options.seed,
        device=options.device,
        start=start,
    )
    weights.location(out, "compact_twin").unlink(missing_ok=True)
    return part


def _gates(labelled: Labelled, out: Path) -> dict[str, weights.Part]:
    if not (matches := experts.read_matches(labelled, labelled.train)):
        return {}
    about = {"labels": labelled.credit, "dates": [example.date for example in labelled.train]}
    gates = {
        "gate": experts.fit_learned_gate(matches).trees.arrays(),
        "paper_gate": asdict(experts.fit_mahalanobis_gate(matches)),
    }
    return {name: weights.save(out, name, arrays, **about) for name, arrays in gates.items()}


def beats_chance(skill: Mapping[str, Any]) -> bool:
    """Whether a classifier put good maps above bad ones more often than not, on held-out dates."""
    return bool(skill["auc"] > 0.5)


def _classifier(labelled: Labelled, recipe: Recipe, out: Path) -> dict[str, weights.Part]:
    is_paper = recipe.settings.method == "paper"
    segmented = paper_method.segmented if is_paper else pipeline.segmented
    maps = pipeline.judged(
        labelled, (segmented(each, recipe) for each in labelled.examples), recipe
    )
    skill = protocols.held_out_dates(
        maps, labelled, forests.fit_paper if is_paper else forests.fit_default
    )
    classifier: Classifier
    if is_paper:
        maps = maps.take(~protocols.paper_test_rows(maps, labelled))
        classifier = forests.fit_paper(maps)
    else:
        classifier = forests.fit_default(maps)
    about: dict[str, Any] = {
        **{key: getattr(classifier, key) for key in ("features", "allowance", "confidence")},
        "skill": {
            key: skill[key] for key in ("accuracy", "accuracy_interval", "auc", "auc_interval")
        },
        "dates": sorted({labelled.examples[index].date for index, _ in maps.keys}),
        "labels": labelled.credit,
        "maps": len(maps.keys),
        "families": sorted({labelled.members[name].family for _, name in maps.keys}),
    }
    name = "paper_classifier" if is_paper else "classifier"
    if not is_paper and not beats_chance(skill):  # the paper's method has no other to fall back on
        weights.location(out, name).unlink(missing_ok=True)
        out /= REJECTED
    return {name: weights.save(out, name, classifier.trees.arrays(), **about)}
