"""The default network: a small U-Net that works at 2 to 8 degrees and answers at 1 degree."""

from collections.abc import Mapping

import torch
from torch import nn

from chdask.segmentation.inputs import CHANNELS, MAGNETIC
from chdask.segmentation.layers import Unit, WrapConv, pad_rows


class CompactNet(nn.Module):
    """Maps (batch, channels, rows, columns) to the hole logit, (batch, 1, rows, columns).

    No layer works at full resolution, which would triple the cost. For each of the four cells under
    a 2 degree cell the last layer predicts an offset and a slope, and the logit is offset + slope x
    EUV: a threshold that varies from place to place. Columns must be a multiple of 8.

    Parameters
    ----------
    magnetic
        Whether the network sees the field's channels.
    sloped
        False for the networks of release 0.1.0, which predict only the offset.
    """

    def __init__(self, magnetic: bool = True, sloped: bool = True) -> None:
        super().__init__()
        fine, middle, coarse = 24, 40, 64
        self.sloped = sloped
        self.inputs = len(CHANNELS) if magnetic else MAGNETIC.start
        self.down_2 = nn.Sequential(Unit(self.inputs, fine, 4, 2), Unit(fine, fine))
        self.down_4 = nn.Sequential(Unit(fine, middle, 3, 2), Unit(middle, middle))
        self.down_8 = nn.Sequential(Unit(middle, coarse, 3, 2), Unit(coarse, coarse))
        self.context = nn.Sequential(
            Unit(coarse, coarse, dilation=2), Unit(coarse, coarse, dilation=3)
        )
        self.from_8, self.up_4 = Unit(coarse, middle, 1), Unit(middle, middle)
        self.from_4, self.up_2 = Unit(middle, fine, 1), Unit(fine, fine)
        self.head = nn.Sequential(WrapConv(fine, 8 if sloped else 4), nn.PixelShuffle(2))

    @classmethod
    def shaped_like(cls, state: Mapping[str, torch.Tensor]) -> "CompactNet":
        """An untrained network that the weights `state` fit."""
        return cls(
            magnetic=state["down_2.0.0.weight"].shape[1] == len(CHANNELS),
            sloped=len(state["head.0.weight"]) == 8,
        )

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        maps, rows = pad_rows(maps[:, : self.inputs], 8)
        at_2 = self.down_2(maps)
        at_4 = self.down_4(at_2)
        at_8 = self.down_8(at_4)
        at_4 = self.up_4(at_4 + _doubled(self.from_8(at_8 + self.context(at_8))))
        at_2 = self.up_2(at_2 + _doubled(self.from_4(at_4)))
        answer = self.head(at_2)
        if self.sloped:
            answer = answer[:, :1] + answer[:, 1:] * maps[:, :1]
        return answer[..., rows, :]


def _doubled(maps: torch.Tensor) -> torch.Tensor:
    return nn.functional.interpolate(maps, scale_factor=2.0)
