"""Building blocks for networks on maps that wrap in longitude."""

from typing import Any

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


class _Wrap(torch.autograd.Function):
    """Periodic padding in longitude. Autograd's own gradient for it takes a third of a step."""

    @staticmethod
    def forward(ctx: Any, maps: torch.Tensor, reach: int) -> torch.Tensor:
        ctx.reach = reach
        return torch.cat([maps[..., -reach:], maps, maps[..., :reach]], dim=-1)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        padded, reach = gradients[0], ctx.reach
        inner = padded[..., reach:-reach].clone(memory_format=torch.channels_last)
        inner[..., -reach:] += padded[..., :reach]
        inner[..., :reach] += padded[..., -reach:]
        return inner, None


class WrapConv(nn.Conv2d):
    """A convolution that is periodic in longitude and zero-padded at the poles."""

    def __init__(
        self, inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1
    ) -> None:
        self.reach = dilation * ((size - 1) // 2)
        super().__init__(inputs, outputs, size, stride, (self.reach, 0), dilation)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if self.reach:
            input = _Wrap.apply(input, self.reach)
        return super().forward(input)


class Unit(nn.Sequential):
    """Convolution, batch normalisation and ReLU."""

    def __init__(
        self, inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1
    ) -> None:
        convolution = WrapConv(inputs, outputs, size, stride, dilation)
        super().__init__(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def for_inference(network: nn.Module, device: str) -> nn.Module:
    """Fold each batch normalisation into its convolution, in place, and move to `device`."""
    network.eval().requires_grad_(False)
    for unit in [module for module in network.modules() if isinstance(module, Unit)]:
        unit[0], unit[1] = fuse_conv_bn_eval(unit[0], unit[1]), nn.Identity()  # type: ignore[type-var,arg-type]
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def pad_rows(maps: torch.Tensor, multiple: int) -> tuple[torch.Tensor, slice]:
    """Repeat the polar rows up to a `multiple` of rows; also give the slice that undoes it."""
    rows = maps.shape[-2]
    extra = -rows % multiple
    south = extra // 2
    padded = nn.functional.pad(maps, (0, 0, south, extra - south), mode="replicate")
    return padded, slice(south, south + rows)
