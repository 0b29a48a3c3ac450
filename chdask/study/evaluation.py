"""`chdask evaluate`: the paper's tables and the held-out protocols, as one JSON document."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from chdask import weights
from chdask.engine.recipe import Recipe
from chdask.matching.gate import load_gate
from chdask.settings import Settings
from chdask.stages import GRAPH
from chdask.study import experts, paper_method, pipeline, protocols, published, segmentation_table
from chdask.study.labelled import Labelled
from chdask.study.networks import train_network
from chdask.study.training import Options, train_compact

_LOG = logging.getLogger("chdask")


def evaluate(
    labelled: Labelled, folder: Path | None, options: Options, ablations: Path | None = None
) -> dict[str, Any]:
    """Score whatever the labels allow. With `ablations`, first train more networks there."""
    recipe = Recipe.of(GRAPH, Settings(weights=folder), options.device)
    folder = recipe.settings.weights
    results: dict[str, Any] = {"labels": labelled.credit, "skipped": []}
    trained_on = set(recipe.parts["compact"].about()["dates"])
    if unseen := [example for example in labelled.test if example.date not in trained_on]:
        results["segmentation"] = segmentation_table.table_iii(unseen, recipe)
        if ablations and labelled.train:
            results["segmentation"] |= _ablations(labelled, recipe, ablations, options)
    else:
        results["skipped"].append(
            "segmentation: it needs masks on dates that the network was not trained on"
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
    network_dates, given = recipe.parts["compact"].about()["dates"], recipe.parts["classifier"]
    results: dict[str, Any] = {
        "as_trained": {"shipped": protocols.as_trained(maps, weights.find("classifier"))}
    }
    if not given.shipped:
        results["as_trained"]["weights"] = protocols.as_trained(maps, given)
    results["held_out_dates"] = protocols.held_out_dates(
        maps, labelled, network_dates=network_dates
    )
    results["held_out_rotation"] = protocols.held_out_rotation(maps)
    if labelled.paper_test_maps:
        results["paper_split"] = protocols.paper_split(maps, labelled)
        results["table_v"] = {
            "published": published.TABLE_V,
            "default": protocols.table_v(maps, labelled),
        }
    if paper_part := weights.present("paper_classifier", recipe.settings.weights):
        settings = Settings(method="paper", weights=recipe.settings.weights)
        paper = Recipe.of(GRAPH, settings, recipe.device, ("segment", "refine", "match"))
        dates = (paper_method.segmented(each, paper) for each in labelled.examples)
        paper_maps = pipeline.judged(labelled, dates, paper)
        results["as_trained"]["weights_paper"] = protocols.as_trained(paper_maps, paper_part)
        if labelled.paper_test_maps:
            results["table_v"]["paper"] = protocols.table_v(paper_maps, labelled)
    return results


def _ablations(labelled: Labelled, recipe: Recipe, out: Path, options: Options) -> dict[str, Any]:
    """No distillation, with and without the field; and the default on an unseen rotation."""
    days = np.array([example.date for example in labelled.examples], "M8[D]").astype(int)
    numbers = protocols.rotation_numbers(days) + 1
    rotation = {e.date: n for e, n in zip(labelled.examples, numbers, strict=True)}

    rows = {}
    for key, title, name in (
        ("one_network", "No distillation", "compact"),
        ("default_without_field", "No distillation, no magnetic input", "compact_euv"),
    ):
        part = train_network(name, labelled.train, out / key, labelled.credit, **asdict(options))
        rows[key] = segmentation_table.with_network(title, part, labelled.test, recipe)
    for n in sorted({rotation[example.date] for example in labelled.test}):
        key, title = f"default_unseen_rotation_{n}", f"chdask default, rotation {n} unseen"
        test = [each for each in labelled.test if rotation[each.date] == n]
        if train := [each for each in labelled.train if rotation[each.date] != n]:
            part = train_compact(train, out / key, labelled.credit, options)
            rows[key] = segmentation_table.with_network(title, part, test, recipe)
    return rows
