"""Train the network that outlines a clicked nucleus, and write it where the plugin ships it.

python -m training.click STEPS
"""

import sys

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_histonuclei import segment
from napari_histonuclei.network.click import CLICK_MODEL_PATH, PATCH, PIXEL_UM
from training.augment import rephotograph, restain
from training.crops import cut, random_warp
from training.datasets import Example, example_odds, load_examples
from training.export import write_onnx
from training.model import Level, Merge, convolution
from training.optimiser import make_optimisers, take_step

BATCH = 16
LEARNING_RATE = 3e-3


class ClickNetwork(nn.Module):
    """Takes RGB from 0 to 255 and the mask of other nuclei, (N, 4, PATCH, PATCH)."""

    def __init__(self) -> None:
        super().__init__()
        pairs = ((16, 32), (32, 48), (48, 64))
        offsets = torch.arange(PATCH) - (PATCH - 1) / 2
        self.nearness = nn.Buffer(
            torch.exp(-torch.hypot(offsets, offsets[:, None]) / 10)[None, None]
        )
        self.stem = convolution(5, 16, kernel=4, stride=2)
        self.levels = nn.ModuleList(Level(fine, coarse) for fine, coarse in pairs)
        self.merges = nn.ModuleList(Merge(coarse, fine) for fine, coarse in pairs[::-1])
        self.logit = nn.Conv2d(16, 1, 1)

    def forward(self, patch: Tensor) -> Tensor:
        nearness = self.nearness.expand(len(patch), -1, -1, -1)
        x = self.stem(torch.cat([(patch[:, :3] - 170) / 64, patch[:, 3:], 3 * nearness], 1)).relu_()
        skips = []
        for level in self.levels:
            skips.append(x)
            x = level(x)
        for merge in self.merges:
            x = merge(x, skips.pop())
        return 2 * self.logit(x) - 2


class OverFlips(nn.Module):
    """Averages a network over the eight flips and turns of one patch."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, patch: Tensor) -> Tensor:
        flips = ((), (2,), (3,), (2, 3))
        four = torch.cat([patch.flip(axes) if axes else patch for axes in flips])
        logits = self.network(torch.cat([four, four.transpose(2, 3)]))
        pairs = (logits[:4] + logits[4:].transpose(2, 3)).split(1)
        return sum(x.flip(axes) if axes else x for x, axes in zip(pairs, flips, strict=True)) / 8


def nucleus_odds(example: Example) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each nucleus's pixels as one sorted list with its starts, and odds that favour missed ones."""
    found = np.asarray(segment(example.rgb, pixel_size=example.pixel_size_um).labels).ravel() > 0
    labels = example.labels.ravel()
    pixels = np.argsort(labels, kind="stable")[np.count_nonzero(labels == 0) :]
    starts = np.append(np.unique(labels[pixels], return_index=True)[1], len(pixels))
    areas = np.diff(starts)
    odds = (1 + 8 * (1 - np.add.reduceat(found[pixels], starts[:-1], dtype=int) / areas) ** 2) * (
        areas > 10
    )
    return pixels, starts, odds / odds.sum()


def draw_click(
    example: Example, nuclei: tuple[np.ndarray, ...], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    pixels, starts, odds = nuclei
    number = rng.choice(len(odds), p=odds)
    own = np.column_stack(
        np.divmod(pixels[starts[number] : starts[number + 1]], example.labels.shape[1])
    )
    label = example.labels[tuple(own[0])]
    # People click near the middle, but not at it.
    by_distance = np.argsort(np.hypot(*(own - own.mean(0)).T))
    click = own[by_distance[int(len(own) * 0.8 * rng.random() ** 2.5)]][::-1] + example.label_shift
    step = PIXEL_UM / example.pixel_size_um * np.exp(rng.normal(0, 0.15)) / 2
    warp = random_warp(click, step, 2 * PATCH, rng)
    rgb, labels = cut(example, warp, 2 * PATCH)[:2]
    is_outlined = rng.random(labels.max() + 1) < rng.choice([0, 0.85], p=[0.2, 0.8])
    is_outlined[[0, label]] = False

    def shrink(values: np.ndarray, side: int) -> np.ndarray:
        return cv2.resize(values, (side, side), interpolation=cv2.INTER_AREA)

    rgb = rephotograph(restain(shrink(rgb, PATCH), rng), rng)
    patch = np.dstack([rgb, shrink(is_outlined[labels].astype(np.float32), PATCH)])
    return patch, shrink((labels == label).astype(np.float32), PATCH // 2)


def train(steps: int) -> ClickNetwork:
    examples = load_examples()
    nuclei, odds = [nucleus_odds(example) for example in examples], example_odds(examples)
    torch.manual_seed(0)
    rng, network = np.random.default_rng(0), ClickNetwork().to(memory_format=torch.channels_last)
    optimisers = make_optimisers(network, LEARNING_RATE)
    for step in range(steps):
        drawn = [
            draw_click(examples[n], nuclei[n], rng)
            for n in rng.choice(len(examples), BATCH, p=odds)
        ]
        patches, masks = (torch.from_numpy(np.stack(part)) for part in zip(*drawn, strict=True))
        logits = network(patches.permute(0, 3, 1, 2))[:, 0]
        shared = (logits.sigmoid() * masks).sum((1, 2))
        iou = shared / ((logits.sigmoid() + masks).sum((1, 2)) - shared + 1e-3)
        (3 * functional.binary_cross_entropy_with_logits(logits, masks) - iou.mean()).backward()
        take_step(optimisers, LEARNING_RATE * min((step + 1) / 50, 1.5 * (1 - step / steps), 1))
        if step % 500 == 0:
            print(step, f"{iou.mean():.3f}", flush=True)
    return network


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    example_input = torch.zeros(1, 4, PATCH, PATCH)
    write_onnx(
        OverFlips(train(int(sys.argv[1]))), example_input, CLICK_MODEL_PATH, ["patch"], ["logit"]
    )
