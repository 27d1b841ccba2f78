"""Random training crops, and the maps that the network should give for them."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from training.atlas import Atlas
from training.augment import cover_with_blank, disguise
from training.chance import choose, sometimes, uniform

SIDE = 128
# Outlining runs in the usual range. The wide one teaches the network to tell when it is outside it.
USUAL_PIXEL_SIZES_UM = (0.28, 0.56)
WIDE_PIXEL_SIZES_UM = (0.11, 1.5)
WIDE_SHARE = 0.15


class Targets(NamedTuple):
    """Each is (N, channels, SIDE / 2, SIDE / 2), with lengths in those pixels."""

    foreground: Tensor
    interior: Tensor
    offsets: Tensor
    radius: Tensor
    weight: Tensor
    valid: Tensor


class Batch(NamedTuple):
    rgb: Tensor
    sources: Tensor
    log_pixel_size: Tensor
    targets: Targets


def draw_batch(atlas: Atlas, count: int) -> Batch:
    sources = choose(atlas.odds, count)
    wide, usual = (
        uniform(count, *map(math.log, sizes))
        for sizes in (WIDE_PIXEL_SIZES_UM, USUAL_PIXEL_SIZES_UM)
    )
    log_pixel_size = sometimes(WIDE_SHARE, wide, usual)
    extents, pixel_size = atlas.extents[sources], log_pixel_size.exp()
    inset = torch.minimum(0.35 * SIDE * pixel_size / atlas.pixel_size_um[sources], extents / 2)
    centres = inset + uniform(count, channels=2) * (extents - 2 * inset)
    # Cut at twice the resolution and then average, as outlining does when it shrinks an image.
    rgb, labels, inside = atlas.cut(sources, centres, pixel_size / 2, 2 * SIDE)
    rgb, labels = cover_with_blank(rgb, labels)
    targets = make_targets(labels, inside, atlas.id_count)
    rgb = disguise(shrink(rgb, 2)).contiguous(memory_format=torch.channels_last)
    return Batch(rgb, sources, log_pixel_size, targets)


def shrink(values: Tensor, factor: int) -> Tensor:
    return functional.avg_pool2d(values.float(), factor)


def make_targets(labels: Tensor, inside: Tensor, id_count: int) -> Targets:
    """From labels at four times the output's resolution."""
    count, side = len(labels), labels.shape[-1]
    nuclear, steps = labels > 0, torch.arange(side)
    # The background is spread over spare ids, since a GPU's additions to one place queue up.
    keys = torch.where(nuclear, labels.long(), id_count + steps).flatten(1)

    def total(values: Tensor) -> Tensor:
        sums = torch.zeros(count, id_count + side)
        sums.scatter_add_(1, keys, values.float().expand_as(labels).flatten(1))
        return sums.gather(1, keys).view_as(labels)

    area = total(torch.ones(()))
    fine = [total(along) / area - along for along in (steps[:, None], steps)]
    foreground = shrink(nuclear, 4)
    lengths = shrink(torch.cat([*fine, (area / math.pi).sqrt()], 1) * nuclear, 4)
    lengths /= 4 * foreground.clamp(min=1e-3)

    highest = dilate(labels)
    interior = shrink(nuclear & (highest == -dilate(-labels)), 4)
    between_nuclei = shrink(highest > -dilate(-torch.where(nuclear, labels, id_count)), 4)
    weight = 1 + 3 * functional.avg_pool2d(between_nuclei, 3, 1, 1)
    valid = (shrink(inside, 4) > 0.99).float()
    return Targets(foreground, interior, lengths[:, :2], lengths[:, 2:], weight, valid)


def dilate(values: Tensor) -> Tensor:
    down = functional.max_pool2d(values, (7, 1), 1, (3, 0))
    return functional.max_pool2d(down, (1, 7), 1, (0, 3))
