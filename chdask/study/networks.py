"""How each segmentation network is trained."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch.nn import functional

from chdask import weights
from chdask.errors import ChdaskError, require_extra
from chdask.segmentation import inference, paper_networks
from chdask.segmentation.compact import CompactNet
from chdask.sphere import regrid
from chdask.study import augment
from chdask.study.fit_network import Batch, Schedule, fit_network
from chdask.study.labelled import Example
from chdask.study.thresholds import with_thresholds

VGG_REPOSITORY = "timm/vgg16.tv_in1k"
SCHEDULES = {
    "compact": Schedule(
        7000, batch=4, crop=(180, 128), rate=6e-3, decay=0.1, average=0.1, bfloat16=True, settle=0.2
    ),
    "segnet": Schedule(steps=700, batch=4, crop=(80, 80), rate=1.5e-3),
    "fcn": Schedule(steps=700, batch=1, crop=(160, 192), rate=1e-3, decay=0.0),
    "unet": Schedule(steps=400, batch=3, crop=(80, 80), rate=1e-3),
}
_RATE_FROM_GIVEN_WEIGHTS = 0.5
"""The share of the learning rate for a network that starts from trained weights."""


def _compact_loss(logit: torch.Tensor, share: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return functional.binary_cross_entropy_with_logits(logit, share, weight)


def _fcn_rate(name: str) -> float:
    """VGG's early filters and its 103 M first dense layer stay fixed; the rest moves slowly."""
    if name.startswith("scores."):
        return 1.0
    return 0.0 if name.startswith(("blocks.0.", "blocks.1.", "dense.0.")) else 0.03


def _vgg_file(local: Path | None) -> Path:
    if local is not None:
        return local
    require_extra("huggingface_hub", "Without --vgg FILE, downloading VGG-16", "paper")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(VGG_REPOSITORY, "model.safetensors"))
    except OSError as error:
        raise ChdaskError(
            f"Could not download {VGG_REPOSITORY} from huggingface.co ({error}). "
            "Fetch its model.safetensors another way and give it as --vgg FILE."
        ) from error


def train_network(
    name: str, examples: Sequence[Example], out: Path, credit: str, **options: Any
) -> weights.Part:
    """`fit_part`, and for a compact network also the thresholds that belong to it."""
    part = fit_part(name, examples, out, credit, **options)
    if name.startswith("compact"):
        return with_thresholds(part, examples, options.get("device", "cpu"))
    return part


def fit_part(
    name: str,
    examples: Sequence[Example],
    out: Path,
    credit: str,
    *,
    effort: float = 1.0,
    seed: int = 0,
    device: str = "cpu",
    vgg: Path | None = None,
    start: weights.Part | None = None,
) -> weights.Part:
    """Train the network `name` into `out`, unless the same recipe has already been run there.

    `name` is an architecture, with `_magnetic` for a paper network that also sees the field, or
    `_euv` for a compact one that does not. `effort` scales the number of steps. A compact network
    can `start` from trained weights, whose architecture it then keeps.
    """
    is_compact = name.startswith("compact")
    if start and not is_compact:
        raise ValueError(f"Only a compact network can start from given weights, not '{name}'.")
    schedule = SCHEDULES[name.partition("_")[0]]
    schedule = replace(
        schedule,
        steps=max(1, round(schedule.steps * effort)),
        rate=schedule.rate * (_RATE_FROM_GIVEN_WEIGHTS if start else 1),
    )
    origin = start.sha256 if start else None
    content = hashlib.sha256(repr((schedule, seed, origin)).encode())
    for example in examples:
        for plane in (example.holes, example.euv, example.br):
            content.update(np.nan_to_num(plane, nan=-1).tobytes())
    recipe = content.hexdigest()[:16]
    if weights.location(out, name).exists():
        done = weights.find(name, out)
        if done.about().get("recipe") == recipe:
            return done
    out.mkdir(parents=True, exist_ok=True)
    checkpoint = out / f"{name}.{recipe}.checkpoint"
    options = {"checkpoint": checkpoint, "seed": seed, "device": device}
    torch.manual_seed(seed)
    if is_compact:
        arrays = _fit_compact(name, examples, schedule, start, **options)
    else:
        arrays = _fit_paper(name, examples, schedule, vgg, **options)
    about = {"labels": credit, "dates": [example.date for example in examples], "seed": seed}
    about |= {"recipe": recipe, "schedule": asdict(schedule), "start": origin}
    part = weights.save(out, name, arrays, **about)
    checkpoint.unlink(missing_ok=True)
    return part


def _fit_compact(
    name: str,
    examples: Sequence[Example],
    schedule: Schedule,
    start: weights.Part | None,
    **options: Any,
) -> dict[str, np.ndarray]:
    suns = [augment.sun_planes(each.euv, each.br, each.holes) for each in examples]

    def draw(random: np.random.Generator) -> Batch:
        return augment.compact_example(suns, schedule.crop[1], random)

    network = inference.load(start) if start else CompactNet(magnetic=name != "compact_euv")
    return fit_network(network, draw, _compact_loss, schedule, **options)


def _fit_paper(
    name: str, examples: Sequence[Example], schedule: Schedule, vgg: Path | None, **options: Any
) -> dict[str, np.ndarray]:
    network = paper_networks.build(name)
    if isinstance(network, paper_networks.FCN):
        network.start_from(load_file(_vgg_file(vgg)))
        first = "blocks.0.0.weight" if network.inputs > 1 else None  # must learn to see the field
        options["rate_of"] = lambda name: 1.0 if name == first else _fcn_rate(name)
    pairs = []
    for each in examples:
        holes = regrid.resize(each.holes, paper_networks.ROWS)
        classes = np.where(np.isnan(holes), 2, holes > 0.5).astype(np.uint8)
        pairs.append((paper_networks.paper_channels(each.euv, each.br), classes))

    def draw(random: np.random.Generator) -> Batch:
        return augment.paper_example(*pairs[random.integers(len(pairs))], schedule.crop, random)

    return fit_network(network, draw, functional.cross_entropy, schedule, **options)
