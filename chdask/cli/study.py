"""Commands that train on labelled data and evaluate against it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from chdask.cli import common
from chdask.errors import UsageError

if TYPE_CHECKING:
    from chdask.study.labelled import Labelled
    from chdask.study.training import Options

Study = Annotated[
    Path | None, Option("--study", metavar="DIR", help="The paper's data; see `chdask fetch`.")
]
Store = Annotated[
    str | None,
    Option("--store", metavar="STORE", help="Or a store with your masks, from `run --holes`."),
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


def _labelled(
    study: Path | None, store: str | None, verdicts: Path | None, hold_out: float
) -> "Labelled":
    if bool(study) == bool(store) or (study and verdicts):
        raise UsageError(
            "Give either --study DIR, or --store STORE with or without --verdicts FILE."
        )
    from chdask.study import labelled

    return (
        labelled.from_store(store, verdicts, hold_out)
        if store
        else labelled.from_study(Path(str(study)))
    )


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
    """Train a method. Run the same command again to resume."""
    from chdask.settings import configure

    method, data = configure(method=method).method, _labelled(study, store, verdicts, hold_out)
    from chdask.study import training

    parts = training.train(data, method, out, _options(effort, seed, device, vgg), baselines)
    if as_json:
        common.print_json(
            {name: {"file": part.path, **part.about()} for name, part in parts.items()}
        )
    else:
        print(f"Trained: {', '.join(parts) or 'nothing'}")
        print(f"Use them with --method {method} --weights {out}")


def evaluate(
    study: Study = None,
    store: Store = None,
    verdicts: Verdicts = None,
    hold_out: HoldOut = 0.3,
    weights: common.Weights = None,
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
    """Score segmentation, matching and classification beside the paper's figures."""
    data = _labelled(study, store, verdicts, hold_out)
    from chdask.cli.evaluation import print_evaluation
    from chdask.study import evaluation, figures

    out.mkdir(parents=True, exist_ok=True)
    results = evaluation.evaluate(data, weights, _options(effort, 0, device), ablations)
    (out / "evaluation.json").write_text(common.to_json(results))
    figures.save_figures(results, out)
    if as_json:
        common.print_json(results)
    else:
        print_evaluation(results)
        print(f"\nSaved evaluation.json and the plots in {out}")
