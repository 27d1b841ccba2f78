"""A network too slow to ship, which starts from ImageNet and teaches the one that does."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.model import Merge, convolution

ENCODER = "convnext_tiny.fb_in22k"
WIDTHS = (96, 192, 384)


def pretrained_encoder() -> nn.Module:
    import timm

    return timm.create_model(
        ENCODER, pretrained=True, features_only=True, out_indices=(0, 1, 2), drop_path_rate=0.2
    )


class Teacher(nn.Module):
    """Gives the same maps as `Network`, and its deepest features, at an eighth of the size.

    Some annotators draw wide and some tight, and some pass over faint nuclei. Each training image
    has a small head of its own for that, so the shared one need not guess it from the stain.
    """

    def __init__(self, odds: Tensor) -> None:
        super().__init__()
        self.pretrained = pretrained_encoder()
        self.skips = nn.ModuleList(convolution(width, width, kernel=1) for width in WIDTHS)
        self.merges = nn.ModuleList(Merge(b, a) for a, b in itertools.pairwise(WIDTHS))
        self.last = convolution(WIDTHS[0], 64)
        self.maps = nn.Conv2d(64, 4, 1)
        self.habits = nn.Parameter(torch.zeros(len(odds), 2, 64))
        self.odds = nn.Buffer(odds.view(-1, 1, 1) / odds.sum())

    def forward(self, rgb: Tensor, sources: Tensor | None = None) -> tuple[Tensor, Tensor]:
        enlarged = functional.interpolate((rgb - 150) / 60, scale_factor=2.0, mode="bilinear")
        encoded = self.pretrained(enlarged.contiguous(memory_format=torch.channels_last))
        half, quarter, eighth = (skip(x) for skip, x in zip(self.skips, encoded, strict=True))
        last = self.last(self.merges[0](self.merges[1](eighth, quarter), half)).relu_()
        maps = 2.5 * self.maps(last).float()
        if sources is not None:
            habits = (self.habits - (self.habits * self.odds).sum(0))[sources]
            leaning = torch.einsum("nmc,nchw->nmhw", habits, last)
            maps = maps + functional.pad(leaning, (0, 0, 0, 0, 0, 2))
        return maps, encoded[-1]
