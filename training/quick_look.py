"""Trains the narrow second look that a default run uses, from the wide one's maps."""

from contextlib import ExitStack

import torch
from torch import Tensor, nn

from training.atlas import Atlas
from training.augment import COARSENESSES, film_cheaply
from training.crops import Targets, draw_batch
from training.fitting import fit, half_precision
from training.losses import map_loss, taught_targets
from training.model import Network
from training.pruning import folded, layers, narrowed
from training.second_look import BothLooks, SecondLook

KERNEL_STEPS = 64  # each side of zero, in the kernels that run as integers
BATCH = 16
REPEATS = 6  # of each crop, on average. Making one costs a CPU more than learning from it.


def train_quick_look(atlas: Atlas, wide: BothLooks, steps: int) -> BothLooks:
    lessons = make_lessons(atlas, wide, -(-steps // REPEATS))
    first, rgb = rounded(wide.first), draw_batch(atlas, 160).rgb
    maps, _, *encoded = first(rgb)
    return learn(first, narrowed(wide.second, [rgb, maps, *encoded]), lessons, steps)


@torch.no_grad()
def make_lessons(atlas: Atlas, wide: BothLooks, batches: int) -> list[Tensor]:
    """Crops, and then each of their targets."""
    lessons = []
    for _ in range(batches):
        batch = draw_batch(atlas, BATCH)
        good, poor = batch.rgb.split([BATCH - 1, 1])
        rgb = torch.cat([good, film_cheaply(poor, COARSENESSES[len(lessons) % 3])]).round()
        with half_precision():
            (taught,) = wide(rgb.contiguous(memory_format=torch.channels_last))
        lessons.append([rgb.byte(), *(part.half() for part in taught_targets(taught, batch))])
    return [torch.cat(parts) for parts in zip(*lessons, strict=True)]


def learn(first: Network, second: SecondLook, lessons: list[Tensor], steps: int) -> BothLooks:
    both = BothLooks(first, second)

    def next_loss() -> Tensor:
        chosen = torch.randint(len(lessons[0]), (BATCH,))
        rgb, *targets = (part[chosen].float() for part in lessons)
        rgb, targets = turned_at_random(rgb, Targets(*targets))
        with half_precision():
            (maps,) = both(rgb.contiguous(memory_format=torch.channels_last))
        return map_loss(maps, targets)

    # Of all the layers, these lose most when their outputs are bytes.
    touchy = first.maps, second.stem, second.first_maps, second.hints[0], second.merges[-1].narrow
    with ExitStack() as hooks:
        for layer in touchy:
            hooks.enter_context(layer.register_forward_hook(as_if_in_bytes))
        fit(second, next_loss, steps, top_rate=3e-4)
    return both


def as_if_in_bytes(_: nn.Module, __: tuple, output: Tensor) -> Tensor:
    """Round to 200 steps of a batch's range. The gradient learns that a wide range costs."""
    step = (output.amax() - output.amin()) / 200
    steps = output.detach() / step.detach()
    return output + step * (steps.round() - steps)


def turned_at_random(rgb: Tensor, targets: Targets) -> tuple[Tensor, Targets]:
    """Each crop in any of its eight flips and turns, which three mirrors reach."""
    for mirror, redirect in (
        (lambda x: x.flip(2), lambda dy, dx: (-dy, dx)),
        (lambda x: x.flip(3), lambda dy, dx: (dy, -dx)),
        (lambda x: x.mT, lambda dy, dx: (dx, dy)),
    ):
        chosen = torch.rand(len(rgb), 1, 1, 1) < 0.5
        offsets = torch.stack(redirect(*targets.offsets.unbind(1)), 1)
        pairs = zip((rgb, *targets._replace(offsets=offsets)), (rgb, *targets), strict=True)
        rgb, *parts = (torch.where(chosen, mirror(new), old) for new, old in pairs)
        targets = Targets(*parts)
    return rgb, targets


def rounded(first: Network) -> Network:
    """With kernels as they will ship, so that the second look learns to mend their rounding."""
    first = folded(first).requires_grad_(False)
    for layer in layers(first).values():
        step = layer.weight.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-12) / KERNEL_STEPS
        layer.weight.copy_((layer.weight / step).round() * step)
    return first
