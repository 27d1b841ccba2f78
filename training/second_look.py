"""The U-Net that mends the first one's maps, and the training of its wide form."""

import itertools

import torch
from torch import Tensor, nn

from training.atlas import Atlas
from training.augment import partly_poor
from training.crops import draw_batch
from training.fitting import compiled, fit, half_precision
from training.losses import teacher_loss
from training.model import WIDTHS as FIRST_WIDTHS
from training.model import Level, Merge, Network, convolution
from training.teacher import Teacher

WIDE, NARROW = (48, 96, 160, 192), (48, 80, 112, 128)  # the finest level bears no pruning


class SecondLook(nn.Module):
    """A wider U-Net that sees the image and all that `Network` made of it, and mends its maps."""

    def __init__(self, widths: tuple[int, ...] = WIDE) -> None:
        super().__init__()
        pairs = list(itertools.pairwise(widths))
        self.stem = convolution(3, widths[0], kernel=4, stride=2)
        self.first_maps = convolution(4, widths[0])
        self.hints = nn.ModuleList(
            convolution(first, width, kernel=1)
            for first, width in zip(FIRST_WIDTHS, widths, strict=True)
        )
        self.levels = nn.ModuleList(Level(fine, coarse) for fine, coarse in pairs)
        self.merges = nn.ModuleList(Merge(coarse, fine) for fine, coarse in pairs[::-1])
        self.change = nn.Conv2d(widths[0], 4, 1)

    def forward(self, rgb: Tensor, maps: Tensor, *encoded: Tensor) -> Tensor:
        hints = [hint(level) for hint, level in zip(self.hints, encoded, strict=True)]
        x = (self.stem((rgb - 170) / 64) + self.first_maps(maps) + hints[0]).relu_()
        skips = []
        for level, hint in zip(self.levels, hints[1:], strict=True):
            skips.append(x)
            x = level(x, hint)
        for merge in self.merges:
            x = merge(x, skips.pop())
        return maps + self.change(x)


class BothLooks(nn.Module):
    def __init__(self, first: Network, second: SecondLook) -> None:
        super().__init__()
        self.first, self.second = first, second

    def forward(self, rgb: Tensor) -> tuple[Tensor]:
        maps, _, *encoded = self.first(rgb)
        return (self.second(rgb, maps, *encoded),)


def train_second_look(atlas: Atlas, teacher: Teacher, first: Network, steps: int) -> SecondLook:
    """It learns what the teacher finds in a good picture, though a few of its own are poor."""
    both = BothLooks(first.eval().requires_grad_(False), SecondLook())
    quick_teacher = compiled(teacher)

    def next_loss() -> Tensor:
        batch = draw_batch(atlas, 64)
        rgb = partly_poor(batch.rgb, 2)
        with half_precision():
            taught, _ = quick_teacher(batch.rgb)
            (maps,) = both(rgb.contiguous(memory_format=torch.channels_last))
        return teacher_loss(maps, taught, batch)

    fit(both.second, next_loss, steps)
    return both.second
