"""Commands that train on labelled data and evaluate against it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from chdask.cli import common
from chdask.errors import InputError, UsageError

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr

    from chdask.study.labelled import Labelled
    from chdask.study.training import Options

Study = Annotated[
    Path | None, Option("--study", metavar="DIR", help="The paper's data; see `chdask fetch`.")
]
Store = Annotated[
    str | None,
    Option("--store", metavar="STORE", help="Or a store with your masks, or measured wind."),
]
Verdicts = Annotated[
    Path | None,
    Option(metavar="FILE", help="Your verdicts on the store's models: CSV or spreadsheet."),
]
HoldOut = Annotated[
    float,
    Option(min=0, max=1, metavar="SHARE", help="The last share of your masks, kept for testing."),
]
Effort = Annotated[
    float, Option(min=0, max=100, metavar="FACTOR", help="Scales the networks' training steps.")
]
Icmes = Annotated[
    Path | None,
    Option(metavar="FILE", help="Times to leave out of the wind: CSV of `disturbance` and `end`."),
]
_WHICH_DATA = "Give either --study DIR, or --store STORE with or without --verdicts FILE."
_ADD_LABELS = "Add masks with `chdask run --holes`, or give --verdicts."


def _data(
    study: Path | None, store: str | None, verdicts: Path | None, hold_out: float
) -> "tuple[Labelled, xr.Dataset | None]":
    """The labelled dates, of which there may be none, and the opened store."""
    if (study and store) or (verdicts and not store):
        raise UsageError(_WHICH_DATA)
    from chdask.store.opening import open_indexed
    from chdask.study import labelled

    if not store:
        return labelled.from_study(study) if study else labelled.NO_LABELS, None
    ds = open_indexed(store)
    return labelled.from_store(ds, verdicts, hold_out), ds


def _intervals(icmes: Path | None) -> "np.ndarray | None":
    from chdask.study.wind_data import read_icmes

    return read_icmes(icmes) if icmes else None


def _wind_files(
    charts: Path | None, wind: Path | None, icmes: Path | None
) -> tuple[Path | None, Path | None, Path | None]:
    """The charts, measured wind and ICMEs: as given, or from one folder that holds them all."""
    if wind and (wind / "omni").is_dir():
        table = wind / "icme.csv"
        return charts or wind / "hmi", wind / "omni", icmes or (table if table.exists() else None)
    if bool(charts) != bool(wind):
        raise UsageError("Give --charts DIR and --wind DIR together, or neither.")
    return charts, wind, icmes


def _options(effort: float, seed: int, device: str | None, vgg: Path | None = None) -> "Options":
    from chdask.segmentation.inference import choose_device
    from chdask.settings import configure
    from chdask.study.training import Options

    return Options(effort, seed, choose_device(configure(device=device).cluster.device), vgg)


def train(
    out: Annotated[Path, Option("--out", metavar="DIR", help="For the weights and checkpoints.")],
    study: Study = None,
    store: Store = None,
    verdicts: Verdicts = None,
    hold_out: HoldOut = 0.3,
    icmes: Icmes = None,
    start: Annotated[
        Path | None,
        Option(metavar="DIR", help="Weights that the compact network starts from, or `shipped`."),
    ] = None,
    method: Annotated[
        str,
        Option(metavar="compact|paper", help="The method. [default: compact]", show_default=False),
    ] = "compact",
    baselines: Annotated[
        bool, Option(help="With --method paper, also the networks that only Table III needs.")
    ] = True,
    vgg: Annotated[
        Path | None,
        Option(metavar="FILE", exists=True, help="VGG-16 as safetensors, in place of a download."),
    ] = None,
    effort: Effort = 1.0,
    seed: Annotated[int, Option(min=0, metavar="N", help="For the networks' random numbers.")] = 0,
    device: common.Device = None,
    as_json: common.Json = False,
) -> None:
    """Train a method, and refit the wind to a store's. Run the same command again to resume."""
    from chdask.settings import Settings, configure

    method = configure(method=method).method
    if not (study or store):
        raise UsageError(_WHICH_DATA)
    if icmes and not store:
        raise UsageError("The wind is refitted to a store's. Give --icmes with --store.")
    intervals = _intervals(icmes)
    labelled, ds = _data(study, store, verdicts, hold_out)
    from chdask import weights
    from chdask.cli.training import print_training
    from chdask.study import training, wind_store

    origin = Settings(weights=start).weights
    network = weights.find("compact", origin) if start else None
    options = _options(effort, seed, device, vgg)
    parts, skipped = training.train(labelled, method, out, options, baselines, network), []
    if ds is not None:
        try:
            parts["wind"] = wind_store.refit(ds, out, weights.find("wind", origin), intervals)
        except InputError as error:
            skipped.append(f"Skipped the wind. {error}")
    if not parts:
        raise InputError(" ".join([f"{store} has nothing to train on.", _ADD_LABELS, *skipped]))
    if as_json:
        common.print_json(
            {name: {"file": part.path, **part.about()} for name, part in parts.items()}
        )
    else:
        print_training(parts, skipped, method, out)


def evaluate(
    study: Study = None,
    store: Store = None,
    verdicts: Verdicts = None,
    hold_out: HoldOut = 0.3,
    weights: common.Weights = None,
    charts: Annotated[
        Path | None, Option(metavar="DIR", help="Whole-rotation magnetograms of two years or more.")
    ] = None,
    wind: Annotated[
        Path | None,
        Option(metavar="DIR", help="Their measured wind; or a folder with hmi/, omni/, icme.csv."),
    ] = None,
    icmes: Icmes = None,
    out: Annotated[
        Path, Option("--out", metavar="DIR", help="For evaluation.json and the plots.")
    ] = Path("evaluation"),
    ablations: Annotated[
        Path | None,
        Option(metavar="DIR", help="Also train, there, the networks for the ablations."),
    ] = None,
    effort: Effort = 1.0,
    device: common.Device = None,
    as_json: common.Json = False,
) -> None:
    """Score the masks, matches and verdicts against labels, and the wind and ranking."""
    charts, wind, icmes = _wind_files(charts, wind, icmes)
    if not (study or store or charts):
        raise UsageError(f"{_WHICH_DATA} For the wind alone, give --charts DIR and --wind DIR.")
    intervals = _intervals(icmes)
    labelled, ds = _data(study, store, verdicts, hold_out)
    from chdask.cli.evaluation import print_evaluation
    from chdask.study import evaluation, figures, ranking, wind_scores

    out.mkdir(parents=True, exist_ok=True)
    results: dict[str, Any] = {"skipped": []}
    if labelled.examples:
        results = evaluation.evaluate(labelled, weights, _options(effort, 0, device), ablations)
    else:
        results["skipped"].append("masks, matches and verdicts: they need labels")
    if charts and wind:
        scores = wind_scores.score_charts(charts, wind, icmes)
        results["wind"] = {name: score._asdict() for name, score in scores.items()}
    else:
        results["skipped"].append("the wind: it needs --charts and --wind")
    if ds is None:
        results["skipped"].append("the ranking: it needs --store")
    else:
        try:
            results["ranking"] = ranking.ranking_figures(ds, intervals)
        except InputError as error:
            if not (labelled.examples or charts):
                raise InputError(f"{store} has no labels, and {error}. {_ADD_LABELS}") from None
            results["skipped"].append(f"the ranking: {error}")
    (out / "evaluation.json").write_text(common.to_json(results))
    figures.save_figures(results, out)
    if as_json:
        common.print_json(results)
    else:
        print_evaluation(results)
        print(f"\nSaved evaluation.json and any plots in {out}")
