"""How far a network's maps are from the labels, and from the teacher's maps."""

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from training.crops import Batch, Targets, shrink


def map_loss(maps: Tensor, targets: Targets) -> Tensor:
    foreground, interior, offsets = maps.float().split([1, 1, 2], 1)
    weight = targets.weight * targets.valid
    # A vote may miss by more in a large nucleus before it lands in a neighbour.
    miss = ((offsets - targets.offsets).square().sum(1, keepdim=True) + 0.05).sqrt()
    voters = targets.foreground * weight
    return (
        cross_entropy(foreground, targets.foreground, weight.sqrt())
        + 0.5 * cross_entropy(interior, targets.interior, weight)
        + 1.5 * (miss / (targets.radius + 1) * voters).sum() / (voters.sum() + 100)
    )


def label_loss(maps: Tensor, targets: Targets) -> Tensor:
    found, true = maps[:, :1].float().sigmoid() * targets.valid, targets.foreground * targets.valid
    # Per crop, so that sparse tissue counts as much as crowded tissue, as it does in the scores.
    dice = (2 * (found * true).sum((2, 3)) + 30) / ((found + true).sum((2, 3)) + 30)
    return map_loss(maps, targets) + 0.5 * (1 - dice.mean())


def teacher_loss(maps: Tensor, taught: Tensor, batch: Batch) -> Tensor:
    return map_loss(maps, taught_targets(taught, batch))


def taught_targets(taught: Tensor, batch: Batch) -> Targets:
    foreground, interior, offsets = taught.float().split([1, 1, 2], 1)
    labelled = batch.targets
    usual_radius = 1.5 / batch.log_pixel_size.exp()
    radius = torch.where(labelled.foreground > 0, labelled.radius, usual_radius)
    everywhere = torch.ones_like(radius)
    return Targets(
        foreground.sigmoid(), interior.sigmoid(), offsets, radius, labelled.weight, everywhere
    )


def scale_loss(log_pixel_size: Tensor, batch: Batch) -> Tensor:
    """Counts mostly on nuclei, which is where outlining reads the answer."""
    share = shrink(batch.targets.foreground, 4) + 0.02
    error = functional.smooth_l1_loss(
        log_pixel_size.float(), batch.log_pixel_size.expand_as(share), reduction="none", beta=0.2
    )
    return 0.15 * (error * share).sum() / share.sum()


def likeness_loss(guesses: list[Tensor], features: Tensor) -> Tensor:
    """How far guesses at the teacher's features, of any size, are from them."""
    standard = functional.batch_norm(features.float(), None, None, training=True)
    return 0.15 * sum(
        functional.mse_loss(guess.float(), shrink(standard, standard.shape[-1] // guess.shape[-1]))
        for guess in guesses
    )
