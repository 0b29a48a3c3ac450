"""`chdask evaluate`: the paper's tables and the held-out protocols, as one JSON document."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from chdask import weights
from chdask.engine.recipe import Recipe
from chdask.matching.gate import load_gate
from chdask.settings import Settings
from chdask.stages import GRAPH
from chdask.stages.segment import COMPACT_NETWORKS
from chdask.study import experts, paper_method, pipeline, protocols, published, segmentation_table
from chdask.study.labelled import Labelled
from chdask.study.networks import train_network
from chdask.study.training import Options

_LOG = logging.getLogger("chdask")


def evaluate(
    labelled: Labelled, folder: Path | None, options: Options, ablations: Path | None = None
) -> dict[str, Any]:
    """Score whatever the labels allow. With `ablations`, first train more networks there."""
    recipe = Recipe.of(GRAPH, Settings(weights=folder), options.device)
    results: dict[str, Any] = {"labels": labelled.credit, "skipped": []}
    trained_on = set(recipe.parts["compact"].about()["dates"])
    if unseen := [example for example in labelled.test if example.date not in trained_on]:
        results["segmentation"] = segmentation_table.table_iii(unseen, recipe)
        if ablations:
            results["segmentation"] |= _ablations(labelled, recipe, ablations, options)
    else:
        results["skipped"].append(
            "segmentation: no test date has a mask that the weights have not seen"
        )
    if matches := experts.read_matches(labelled, labelled.test):
        _LOG.info("Matching %d maps", len(matches))
        results["matching"] = {"published": published.TABLE_IV} | {
            name: experts.score_matcher(matches, load_gate(weights.find(part, folder)))
            for name, part in (("default", "gate"), ("paper", "paper_gate"))
        }
    else:
        results["skipped"].append("matching: it needs `chdask fetch study DIR --matches`")
    if labelled.verdicts:
        results["classification"] = _classification(labelled, recipe)
    else:
        results["skipped"].append("classification: it needs --verdicts")
    return results


def _classification(labelled: Labelled, recipe: Recipe) -> dict[str, Any]:
    _LOG.info("Classifying %d maps", len(labelled.verdicts))
    maps = pipeline.judged(
        labelled, (pipeline.segmented(e, recipe) for e in labelled.examples), recipe
    )
    results: dict[str, Any] = {
        "held_out_dates": protocols.held_out_dates(maps, labelled),
        "held_out_rotation": protocols.held_out_rotation(maps),
    }
    if labelled.paper_test_maps:
        results["paper_split"] = protocols.paper_split(maps, labelled)
        results["table_v"] = {
            "published": published.TABLE_V,
            "default": protocols.table_v(maps, labelled),
        }
        if weights.present("paper_level_set", recipe.settings.weights):
            settings = Settings(method="paper", weights=recipe.settings.weights)
            paper = Recipe.of(GRAPH, settings, recipe.device, ("segment", "refine", "match"))
            dates = (paper_method.segmented(each, paper) for each in labelled.examples)
            results["table_v"]["paper"] = protocols.table_v(
                pipeline.judged(labelled, dates, paper), labelled
            )
    return results


def _ablations(labelled: Labelled, recipe: Recipe, out: Path, options: Options) -> dict[str, Any]:
    """One network with and without the field, and the default without the rotation tested on."""
    days = np.array([example.date for example in labelled.examples], "M8[D]").astype(int)
    numbers = protocols.rotation_numbers(days) + 1
    rotation = {e.date: n for e, n in zip(labelled.examples, numbers, strict=True)}

    def row(
        key: str, title: str, names: Sequence[str], unseen: int | None = None
    ) -> dict[str, Any]:
        train = [each for each in labelled.train if rotation[each.date] != unseen]
        test = [each for each in labelled.test if unseen in (None, rotation[each.date])]
        if not train:
            return {}
        parts = [
            train_network(n, train, out / key, labelled.credit, **asdict(options)) for n in names
        ]
        return {key: segmentation_table.with_networks(title, parts, test, recipe)}

    rows = row("one_network", "One network", ["compact"])
    rows |= row("default_without_field", "One network, no magnetic input", ["compact_euv"])
    for n in sorted({rotation[example.date] for example in labelled.test}):
        rows |= row(
            f"default_unseen_rotation_{n}",
            f"chdask default, rotation {n} unseen",
            COMPACT_NETWORKS,
            n,
        )
    return rows
