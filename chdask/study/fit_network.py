"""The training loop that all networks share: seeded, averaged and resumable."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from chdask import progress

Batch = tuple[np.ndarray, ...]
CHECKPOINT_SECONDS = 120.0


@dataclass(frozen=True)
class Schedule:
    """AdamW with a linear warm-up and a cosine decay, on batches of crops."""

    steps: int
    batch: int
    crop: tuple[int, int]
    rate: float
    decay: float = 0.05
    average: float = 0.0
    """The weights kept are a moving average over about this share of the steps."""
    bfloat16: bool = False
    """Compute in bfloat16 on a CPU that has instructions for it. The weights stay float32."""
    settle: float = 0.0
    """For this last share of the steps, batch normalisation is fixed, as it is in use."""

    def factor(self, step: int) -> float:
        """The share of the full learning rate at `step`."""
        progress = (step + 0.5) / self.steps
        return min(progress / 0.05, 1.0) * (0.51 + 0.49 * np.cos(np.pi * progress))


def fit_network(
    network: nn.Module,
    draw: Callable[[np.random.Generator], Batch],
    loss: Callable[..., torch.Tensor],
    schedule: Schedule,
    checkpoint: Path,
    *,
    seed: int = 0,
    device: str = "cpu",
    rate_of: Callable[[str], float] = lambda name: 1.0,
) -> dict[str, np.ndarray]:
    """Train `network` and return its weights.

    `draw` gives one example: the input, then the other arguments of `loss(output, ...)`. Each
    step's randomness comes from (seed, step) alone, so a run resumed from `checkpoint` ends with
    the same weights as an undisturbed one. `rate_of` scales a named parameter's learning rate;
    0 freezes it.
    """
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    groups: dict[float, list[nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad_(rate_of(name) > 0).requires_grad:
            groups.setdefault(rate_of(name), []).append(parameter)
    optimiser = torch.optim.AdamW(
        [{"params": group} for group in groups.values()], weight_decay=schedule.decay, fused=True
    )
    live = network.state_dict()
    kept = {key: value.clone() for key, value in live.items()} if schedule.average else live
    start = _resume(checkpoint, live, kept, optimiser) if checkpoint.exists() else 0
    halved = schedule.bfloat16 and device == "cpu" and torch.cpu._is_avx512_bf16_supported()
    saved = time.monotonic()
    bar = progress.bar(checkpoint.name.split(".")[0], "step", range(start, schedule.steps))
    for step in bar:
        random = np.random.default_rng([seed, step])
        torch.manual_seed(int(random.integers(2**31)))
        examples = zip(*(draw(random) for _ in range(schedule.batch)), strict=True)
        maps, *rest = (torch.from_numpy(np.stack(part)).to(device) for part in examples)
        for scale, group in zip(groups, optimiser.param_groups, strict=True):
            group["lr"] = schedule.rate * scale * schedule.factor(step)
        network.train(step < (1 - schedule.settle) * schedule.steps)
        optimiser.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=halved):
            output = network(maps.contiguous(memory_format=torch.channels_last))
        error = loss(output.float(), *rest)
        error.backward()
        optimiser.step()
        bar.set_postfix(loss=f"{error.item():.3f}", refresh=False)
        if schedule.average:
            share = 1 / min(step + 1, max(schedule.average * schedule.steps, 1))
            for key, value in live.items():
                if value.is_floating_point():
                    kept[key].lerp_(value, share)
        if time.monotonic() - saved > CHECKPOINT_SECONDS:
            _save(checkpoint, step + 1, live, kept, optimiser)
            saved = time.monotonic()
    return {key: value.detach().cpu().contiguous().numpy() for key, value in kept.items()}


State = dict[str, torch.Tensor]


def _save(path: Path, step: int, live: State, kept: State, optimiser: torch.optim.AdamW) -> None:
    tensors = {"step": torch.tensor(step)} | {f"live/{key}": value for key, value in live.items()}
    if kept is not live:
        tensors |= {f"kept/{key}": value for key, value in kept.items()}
    for number, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"adam/{number}/{key}": value for key, value in moments.items()}
    partial = path.with_suffix(".partial")
    save_file({key: value.cpu().contiguous() for key, value in tensors.items()}, partial)
    partial.replace(path)


def _resume(path: Path, live: State, kept: State, optimiser: torch.optim.AdamW) -> int:
    tensors = load_file(path)
    parameters = [each for group in optimiser.param_groups for each in group["params"]]
    for name, value in tensors.items():
        section, _, key = name.partition("/")
        if section == "adam":
            number, moment = key.split("/")
            parameter = parameters[int(number)]
            if value.ndim:  # the fused update needs each moment laid out like its parameter
                value = torch.empty_like(parameter).copy_(value)
            optimiser.state[parameter][moment] = value.to(parameter.device)
        elif section != "step":
            (live if section == "live" else kept)[key].copy_(value)
    return int(tensors["step"])
