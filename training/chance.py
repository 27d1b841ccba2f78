"""Random numbers, one for each crop of a batch (N, C, H, W)."""

import torch
from torch import Tensor
from torch.nn import functional


def uniform(count: int, low: float = 0, high: float = 1, channels: int = 1) -> Tensor:
    return low + (high - low) * torch.rand(count, channels, 1, 1)


def normal(count: int, deviation: float, channels: int = 1) -> Tensor:
    return deviation * torch.randn(count, channels, 1, 1)


def sometimes(odds: float, changed: Tensor, unchanged: Tensor | float) -> Tensor:
    return torch.where(uniform(len(changed)) < odds, changed, unchanged)


def choose(odds: Tensor, count: int) -> Tensor:
    """Indices drawn by their odds. Unlike `multinomial`, this never waits for the GPU."""
    bounds = odds.cumsum(0)
    return torch.searchsorted(bounds[:-1], torch.rand(count) * bounds[-1])


def smooth_noise(count: int, side: int, cells: int, channels: int = 1) -> Tensor:
    coarse = torch.randn(count, channels, cells, cells)
    # torch's bicubic is slow on a batch, so it goes only part of the way.
    middling = functional.interpolate(coarse, 4 * cells, mode="bicubic")
    return functional.interpolate(middling, side, mode="bilinear")
