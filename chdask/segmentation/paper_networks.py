"""The paper's networks. Each maps 0.5 degree input to the logits of `CLASSES`."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from chdask.segmentation.inputs import display_euv
from chdask.segmentation.layers import Unit, WrapConv, pad_rows
from chdask.sphere import regrid

CLASSES = ("other", "hole", "unobserved")
ROWS = 360


def paper_channels(euv: np.ndarray, br: np.ndarray) -> np.ndarray:
    """EUV and field at 0.5 degree, both of order 1; networks for EUV alone take the first."""
    image = display_euv(regrid.resize(euv, ROWS))
    field = np.nan_to_num(regrid.resize(br, ROWS))
    return np.stack([(image - 150) / 30, np.arcsinh(field / 5)]).astype(np.float32)


def _units(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(Unit(inputs, outputs) for inputs, outputs in pairwise(widths)))


class SegNet(nn.Module):
    """Table I: two encoders and two decoders of four 64-map layers, with max unpooling."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.inputs = inputs
        self.encoders = nn.ModuleList([_units(inputs, 64, 64, 64, 64), _units(*[64] * 5)])
        self.decoders = nn.ModuleList([_units(*[64] * 5), _units(*[64] * 4)])
        self.head = WrapConv(64, len(CLASSES))

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        maps, places = maps[:, : self.inputs], []
        for encoder in self.encoders:
            maps, place = functional.max_pool2d(encoder(maps), 2, return_indices=True)
            places.append(place)
        for decoder in self.decoders:
            maps = decoder(functional.max_unpool2d(maps, places.pop(), [2, 2]))
        return self.head(maps)


class UNet(nn.Module):
    """The baseline of Table III: three stages, 7.7 M parameters."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.inputs = inputs
        self.encoders = nn.ModuleList(_units(a, b, b) for a, b in pairwise((inputs, 64, 128, 256)))
        self.bridge = _units(256, 512, 512)
        self.ups = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, 2) for n in (256, 128, 64))
        self.decoders = nn.ModuleList(_units(2 * n, n, n) for n in (256, 128, 64))
        self.head = nn.Conv2d(64, len(CLASSES), 1)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        maps, skips = maps[:, : self.inputs], []
        for encoder in self.encoders:
            skips.append(encoder(maps))
            maps = functional.max_pool2d(skips[-1], 2)
        maps = self.bridge(maps)
        for up, decoder in zip(self.ups, self.decoders, strict=True):
            maps = decoder(torch.cat([skips.pop(), up(maps)], dim=1))
        return self.head(maps)


class FCN(nn.Module):
    """Table II: FCN-8s on VGG-16, 134 M parameters. Columns must be a multiple of 16."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.inputs = inputs
        plan = ((inputs, 64, 64), (64, 128, 128), (128, 256, 256, 256), (256, *[512] * 3))
        self.blocks = nn.ModuleList(
            nn.Sequential(
                *(part for a, b in pairwise(widths) for part in (WrapConv(a, b), nn.ReLU(True))),
                nn.MaxPool2d(2, ceil_mode=True),
            )
            for widths in (*plan, (512,) * 4)
        )
        self.dense = nn.Sequential(
            *(WrapConv(512, 4096, 7), nn.ReLU(True), nn.Dropout()),
            *(nn.Conv2d(4096, 4096, 1), nn.ReLU(True), nn.Dropout()),
        )
        self.scores = nn.ModuleList(nn.Conv2d(n, len(CLASSES), 1) for n in (256, 512, 4096))
        for score in self.scores.parameters():
            nn.init.zeros_(score)

    def start_from(self, vgg: Mapping[str, torch.Tensor]) -> None:
        """Take VGG-16's weights, in timm's layout. Its colour filters are summed to grey."""
        numbers = sorted({int(key.split(".")[1]) for key in vgg if key.startswith("features.")})
        names = [f"features.{n}" for n in numbers] + ["pre_logits.fc1", "pre_logits.fc2"]
        layers = [m for part in (self.blocks, self.dense) for m in part.modules()]
        convolutions = [layer for layer in layers if isinstance(layer, nn.Conv2d)]
        for layer, name in zip(convolutions, names, strict=True):
            weight = vgg[f"{name}.weight"]
            if layer is convolutions[0]:
                grey = weight.sum(dim=1, keepdim=True)
                weight = torch.cat([grey, *[torch.zeros_like(grey)] * (self.inputs - 1)], dim=1)
            layer.load_state_dict({"weight": weight, "bias": vgg[f"{name}.bias"]})

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        maps, rows = pad_rows(maps[:, : self.inputs], 16)
        size, pooled = maps.shape[-2:], []
        for block in self.blocks:
            maps = block(maps)
            pooled.append(maps)
        # Fixed gains bring VGG's large activations to order 1, so one learning rate suits all.
        fused = self.scores[2](self.dense(maps) * 0.5)
        for score, features in ((self.scores[1], pooled[3]), (self.scores[0], pooled[2])):
            fused = _enlarge(fused, features.shape[-2:]) + score(features * 0.25)
        return _enlarge(fused, size)[..., rows, :]


def _enlarge(maps: torch.Tensor, size: torch.Size) -> torch.Tensor:
    """Bilinear upsampling by a power of two, periodic in longitude, cut to `size`."""
    factor = round(size[1] / maps.shape[-1])
    wide = torch.cat([maps[..., -1:], maps, maps[..., :1]], dim=-1)
    wide = functional.interpolate(wide, scale_factor=float(factor), mode="bilinear")
    return wide[..., : size[0], factor : factor + size[1]]


_ARCHITECTURES = {"segnet": SegNet, "fcn": FCN, "unet": UNet}


def build(name: str) -> nn.Module:
    """An untrained network: `segnet`, `fcn` or `unet`, with `_magnetic` for both inputs."""
    architecture, _, magnetic = name.partition("_")
    return _ARCHITECTURES[architecture](2 if magnetic else 1)
