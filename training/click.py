"""The network that outlines a clicked nucleus, and its training."""

import itertools

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_histonuclei.core.labels import find_extents
from napari_histonuclei.measurement.scores import Comparison
from napari_histonuclei.network.click import PATCH
from training.atlas import Atlas
from training.augment import disguise
from training.chance import choose, normal, uniform
from training.crops import shrink
from training.datasets import Example, example_odds
from training.fitting import fit, half_precision
from training.model import Level, Merge, convolution
from training.validation import outline

BATCH = 128
WIDTHS = (32, 56, 88, 128)
PIXEL_UM = 0.3  # between the two sizes of patch that a click tries


class ClickNetwork(nn.Module):
    """Takes RGB from 0 to 255, (N, 3, PATCH, PATCH)."""

    def __init__(self) -> None:
        super().__init__()
        pairs = list(itertools.pairwise(WIDTHS))
        offsets = torch.arange(PATCH) - (PATCH - 1) / 2
        from_click = torch.hypot(offsets, offsets[:, None])
        self.nearness = nn.Buffer(3 * torch.exp(-from_click / 10)[None, None])
        self.stem = convolution(4, WIDTHS[0], kernel=4, stride=2)
        self.levels = nn.ModuleList(Level(fine, coarse) for fine, coarse in pairs)
        self.merges = nn.ModuleList(Merge(coarse, fine) for fine, coarse in pairs[::-1])
        self.logit = nn.Conv2d(WIDTHS[0], 1, 1)

    def forward(self, rgb: Tensor) -> Tensor:
        near = self.nearness.expand(len(rgb), -1, -1, -1)
        x = self.stem(torch.cat([(rgb - 170) / 64, near], 1)).relu_()
        skips = []
        for level in self.levels:
            skips.append(x)
            x = level(x)
        for merge in self.merges:
            x = merge(x, skips.pop())
        return 2 * self.logit(x) - 2


class OverTurns(nn.Module):
    """Averages a network over the four quarter turns of one patch."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, patch: Tensor) -> Tensor:
        logits = self.network(torch.cat([patch.rot90(turns, (2, 3)) for turns in range(4)]))
        return sum(x.rot90(-turns, (2, 3)) for turns, x in enumerate(logits.split(1))) / 4


def list_nuclei(examples: list[Example], outliner: nn.Module) -> Tensor:
    """A row for each nucleus: image, id, x, y, radius, and odds that favour what is missed."""
    tables = []
    for number, (example, share) in enumerate(zip(examples, example_odds(examples), strict=True)):
        true = find_extents(example.labels)
        pairs = Comparison.of(example.labels, outline(outliner, example))
        covered = np.bincount(pairs.true_index, pairs.shared, len(true.ids)) / true.areas
        odds = (1 + 8 * (1 - covered) ** 2) * (true.areas > 10)
        columns = true.ids, true.centroids[:, ::-1], np.sqrt(true.areas / np.pi), odds / odds.sum()
        tables.append(np.column_stack([np.full(len(odds), number), *columns]))
        tables[-1][:, -1] *= share
    return torch.tensor(np.vstack(tables)).float()


def draw_clicks(atlas: Atlas, nuclei: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Patches, and the mask of the nucleus in the middle of each."""
    chosen = nuclei[choose(nuclei[:, -1], count), :, None, None]
    source, own, centre, radius, _ = chosen.split([1, 1, 2, 1, 1], 1)
    # People click near the middle, but not at it.
    click = centre + radius * uniform(count) ** 1.5 * normal(count, 0.4, 2).clamp(-0.6, 0.6)
    pixel_size = PIXEL_UM * normal(count, 0.22).exp()
    rgb, labels, _ = atlas.cut(source.flatten().long(), click, pixel_size / 2, 2 * PATCH)
    return disguise(shrink(rgb, 2)), shrink(labels == own, 4)


def click_loss(logits: Tensor, masks: Tensor) -> Tensor:
    found = logits.float().sigmoid()
    shared = (found * masks).sum((2, 3))
    iou = shared / ((found + masks).sum((2, 3)) - shared + 1e-3)
    return 3 * functional.binary_cross_entropy_with_logits(logits.float(), masks) + 1 - iou.mean()


def train_click(atlas: Atlas, nuclei: Tensor, steps: int) -> nn.Module:
    network = ClickNetwork()

    def next_loss() -> Tensor:
        patches, masks = draw_clicks(atlas, nuclei, BATCH)
        with half_precision():
            return click_loss(network(patches), masks)

    fit(network, next_loss, steps)
    return network
