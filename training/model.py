"""A small U-Net of dense convolutions, which are the quickest kind on a CPU."""

import itertools

import torch
from torch import Tensor, nn

from napari_histonuclei.network.runner import ENCODER_WIDTHS as WIDTHS


def convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs, momentum=0.01),
    )


class Level(nn.Module):
    """Halves the resolution, then adds a residual block."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.down = convolution(inputs, width, stride=2)
        self.first = convolution(width, width)
        self.second = convolution(width, width)

    def forward(self, x: Tensor, hint: Tensor | None = None) -> Tensor:
        x = self.down(x)
        x = (x if hint is None else x + hint).relu_()
        return (self.second(self.first(x).relu_()) + x).relu_()


class Merge(nn.Module):
    """Doubles the resolution and adds the encoder's level of that size."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.narrow = convolution(inputs, width, kernel=1)
        self.double_up: nn.Module = nn.Upsample(scale_factor=2.0)
        self.mix = convolution(width, width)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        return self.mix((self.double_up(self.narrow(x)) + skip).relu_()).relu_()


class Network(nn.Module):
    """Takes RGB from 0 to 255, (N, 3, H, W) with sides a multiple of 16.

    Returns the maps at half size (foreground and interior logits, then the offset to the
    nucleus's centre as dy and dx), the log pixel size at an eighth, and the four encoder levels.
    """

    def __init__(self) -> None:
        super().__init__()
        pairs = list(itertools.pairwise(WIDTHS))
        self.stem = convolution(3, WIDTHS[0], kernel=4, stride=2)
        self.detail = convolution(WIDTHS[0], WIDTHS[0])
        self.levels = nn.ModuleList(Level(fine, coarse) for fine, coarse in pairs)
        self.merges = nn.ModuleList(Merge(coarse, fine) for fine, coarse in pairs)
        self.maps = nn.Conv2d(WIDTHS[0], 4, 1)
        self.log_pixel_size = nn.Conv2d(WIDTHS[2], 1, 1)
        self.gain = nn.Buffer(torch.tensor([2.0, 2.0, 3.0, 3.0]).view(4, 1, 1))

    def forward(self, rgb: Tensor) -> tuple[Tensor, ...]:
        encoded = [self.detail(self.stem((rgb - 170) / 64).relu_()).relu_()]
        for level in self.levels:
            encoded.append(level(encoded[-1]))
        eighth = self.merges[2](encoded[3], encoded[2])
        half = self.merges[0](self.merges[1](eighth, encoded[1]), encoded[0])
        return self.maps(half) * self.gain, self.log_pixel_size(eighth) - 1, *encoded
