"""All the training images as one tensor, from which a whole batch is cut at once."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training.chance import normal, smooth_noise, sometimes, uniform
from training.datasets import Example, example_odds


class Atlas:
    """What it knows of each image has the shape (images, values, 1, 1), to spread over a crop."""

    def __init__(self, examples: list[Example]) -> None:
        width = max(example.labels.shape[1] for example in examples)

        def stacked(arrays: list[np.ndarray]) -> Tensor:
            padded = [np.pad(a, ((0, 0), (0, width - a.shape[1]), (0, 0))) for a in arrays]
            return torch.tensor(np.vstack(padded)).permute(2, 0, 1)[None].float().contiguous()

        self.rgb = stacked([example.rgb for example in examples]) / 255
        self.labels = stacked([example.labels[..., None].astype("i2") for example in examples])
        self.id_count = int(self.labels.max()) + 1
        self.odds = torch.tensor(example_odds(examples))
        self.pixel_size_um = torch.tensor([e.pixel_size_um for e in examples]).view(-1, 1, 1, 1)
        self.extents = torch.tensor([e.labels.shape[::-1] for e in examples]).view(-1, 2, 1, 1)
        self.tops = self.extents[:, 1:].cumsum(0) - self.extents[:, 1:]
        shifts = np.array([example.label_shift for example in examples], np.float32)
        self.label_shifts = torch.tensor(shifts).view(-1, 2, 1, 1)

    def cut(
        self, sources: Tensor, centres: Tensor, pixel_size_um: Tensor, side: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Randomly warped crops about (x, y) of the labels: pixels, ids, and what is in the image."""
        places = centres + random_warp(len(sources), side) * (
            pixel_size_um / self.pixel_size_um[sources]
        )
        last = self.extents[sources] - 1
        inside = ((places - last / 2).abs() < (last + 1) / 2).all(1, keepdim=True)
        mirrored = last - ((places + self.label_shifts[sources]) % (2 * last) - last).abs()
        rgb = sample(self.rgb, mirrored, self.tops[sources], "bilinear")
        return rgb, sample(self.labels, places, self.tops[sources], "nearest") * inside, inside


def sample(sheet: Tensor, places: Tensor, tops: Tensor, mode: str) -> Tensor:
    height, width = sheet.shape[2:]
    across, down = (
        places[:, 0] * (2 / (width - 1)),
        (places[:, 1] + tops[:, 0]) * (2 / (height - 1)),
    )
    grid = torch.stack([across, down], -1).flatten(0, 1)[None] - 1
    values = functional.grid_sample(sheet, grid, mode, align_corners=True)
    return values[0].unflatten(1, (len(places), -1)).transpose(0, 1)


def random_warp(count: int, side: int) -> Tensor:
    """Each pixel's (x, y) from the crop's middle, after any turn, a flip, a stretch and a bend."""

    def turn() -> Tensor:
        angle = uniform(count, 0, 2 * math.pi)
        return torch.cat([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)

    stretch = normal(count, 0.1).exp()
    axes = torch.cat([stretch, normal(count, 1).sign() / stretch], 1)[..., 0]
    linear = (turn()[..., None] * (axes * turn())[:, None]).sum(2)[..., None, None]
    steps = torch.arange(side) - (side - 1) / 2
    bend = sometimes(0.5, uniform(count, 0, 3), 0) * smooth_noise(count, side, side // 32, 2)
    return linear[:, :, 0] * steps + linear[:, :, 1] * steps[:, None] + bend
