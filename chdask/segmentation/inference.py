"""Running a trained network on the CPU or on a GPU. Importing this module imports torch."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import nn

from chdask import weights
from chdask.errors import ChdaskError
from chdask.segmentation import paper_networks
from chdask.segmentation.compact import CompactNet
from chdask.segmentation.layers import for_inference


def choose_device(device: str) -> str:
    """Turn `auto` into `cuda` or `cpu`."""
    if device == "cuda" and not torch.cuda.is_available():
        raise ChdaskError(
            "--device cuda was asked for, but torch sees no GPU here. Use --device auto, or "
            "install a CUDA build of torch."
        )
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"


def load(part: weights.Part) -> nn.Module:
    """The network that `part` holds, on the CPU and fit for further training."""
    name = part.path.stem
    state = {key: torch.from_numpy(value) for key, value in part.arrays().items()}
    try:
        with torch.device("meta"):  # no time or random numbers are spent on weights to be replaced
            compact = name.startswith("compact")
            network = CompactNet.shaped_like(state) if compact else paper_networks.build(name)
        network.load_state_dict(state, assign=True)
    except (KeyError, RuntimeError) as error:
        raise ChdaskError(
            f"{part.path} does not hold the '{name}' network. Make it with `chdask train`."
        ) from error
    return network


@functools.lru_cache(maxsize=4)
def _network(part: weights.Part, device: str) -> nn.Module:
    return for_inference(load(part), device)


def in_parts(compute: Callable[[torch.Tensor], torch.Tensor], batch: torch.Tensor) -> torch.Tensor:
    """`compute` on a batch, which is halved for as long as the GPU's memory runs out."""
    try:
        return compute(batch)
    except RuntimeError as error:  # opening a context and pinning raise a plain one
        if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
            raise
        if len(batch) == 1:
            raise ChdaskError("The GPU has no room for one map. Use --device cpu.") from None
    torch.cuda.empty_cache()
    return torch.cat([in_parts(compute, half) for half in batch.chunk(2)])


def _on_gpu(part: weights.Part, batch: torch.Tensor) -> torch.Tensor:
    """In full float32, and a map at a time, since cuDNN picks its algorithm by the batch's size."""
    network = _network(part, "cuda")
    maps = batch.pin_memory().to("cuda", non_blocking=True, memory_format=torch.channels_last)
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        return torch.cat([network(each) for each in maps.split(1)]).cpu()


def logits(part: weights.Part, maps: Sequence[np.ndarray], device: str = "auto") -> torch.Tensor:
    """The network's output for each input of shape (channels, rows, columns)."""
    device = choose_device(device)
    batch = torch.from_numpy(np.stack(maps))
    with torch.inference_mode():
        if device == "cuda":
            return in_parts(functools.partial(_on_gpu, part), batch)
        network = _network(part, "cpu")
        # One map at a time stays in the cache, and cannot depend on what else is in the batch.
        single = (each.contiguous(memory_format=torch.channels_last) for each in batch.split(1))
        return torch.cat([network(each) for each in single])


def hole_probability(
    parts: Sequence[weights.Part], maps: Sequence[np.ndarray], device: str
) -> np.ndarray:
    """The probability of a hole, (maps, rows, columns), for each result of `inputs.channels`.

    Each compact network in `parts` is run once, and their answers are averaged. The default is a
    single network; release 0.1.0 trained two.
    """
    answers = [logits(part, maps, device)[:, 0].sigmoid() for part in dict.fromkeys(parts)]
    return torch.stack(answers).mean(dim=0).numpy()
