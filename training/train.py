"""Train the network.

    python -m training.train RUN_DIR --steps N
    python -m training.train RUN_DIR --steps M --finish

The first call holds the validation patients out and keeps the learning rate level; settings are
chosen on its checkpoints. The second goes on from there with every patient while the rate falls.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from training.crops import draw_batch
from training.datasets import load_examples
from training.model import Network
from training.optimiser import make_optimisers, take_step

BATCH = 8
LEARNING_RATE = 3e-3
WARM_UP_STEPS = 100
CHECKPOINT_STEPS = 500


def losses(maps: Tensor, log_pixel_size: Tensor, targets: Tensor) -> Tensor:
    """The foreground, overlap, interior, offset and scale terms."""
    foreground, interior, dy, dx, true_log_size, valid, weight, radius = targets.unbind(1)
    cross_entropy = functional.binary_cross_entropy_with_logits
    weight = weight * valid
    predicted, nuclear = maps[:, 0].sigmoid() * valid, foreground * valid
    # Per crop, so that sparse tissue counts as much as crowded tissue, as it does in the scores.
    dice = (2 * (predicted * nuclear).sum((1, 2)) + 30) / ((predicted + nuclear).sum((1, 2)) + 30)
    # A vote may miss by more in a large nucleus before it lands in a neighbour.
    miss = ((maps[:, 2] - dy) ** 2 + (maps[:, 3] - dx) ** 2 + 0.05).sqrt() / (radius + 1)
    voters = foreground * weight
    share = functional.avg_pool2d(nuclear, 4) + 0.02
    scale_error = functional.smooth_l1_loss(
        log_pixel_size[:, 0], true_log_size[:, ::4, ::4], reduction="none", beta=0.2
    )
    return torch.stack(
        [
            cross_entropy(maps[:, 0], foreground, weight.sqrt()),
            0.5 * (1 - dice.mean()),
            0.5 * cross_entropy(maps[:, 1], interior, weight),
            1.5 * (miss * voters).sum() / (voters.sum() + 100),
            0.15 * (scale_error * share).sum() / share.sum(),
        ]
    )


def train(run: Path, steps: int, finish: bool) -> None:
    examples = [example for example in load_examples() if finish or not example.held_out]
    torch.manual_seed(0)
    network = Network().to(memory_format=torch.channels_last)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.998), use_buffers=True)
    optimisers = make_optimisers(network, LEARNING_RATE)
    parts = {"network": network, "average": average, **optimisers}
    first = 0
    if (run / "held-out.pt").exists():
        saved = torch.load(run / "held-out.pt", weights_only=True)
        first = saved["step"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    last = first + steps if finish else steps
    total, started = torch.zeros(5), time.monotonic()
    for step in range(first + 1, last + 1):
        rate = (last - step + 1) / steps if finish else min(1, step / WARM_UP_STEPS)
        images, targets = draw_batch(examples, BATCH, np.random.default_rng(step))
        maps, log_pixel_size, *_ = network(torch.from_numpy(images).permute(0, 3, 1, 2).float())
        terms = losses(maps, log_pixel_size, torch.from_numpy(targets))
        terms.sum().backward()
        take_step(optimisers, LEARNING_RATE * rate)
        average.update_parameters(network)
        total += terms.detach()
        if step % CHECKPOINT_STEPS == 0 or step == last:
            seconds = time.monotonic() - started
            print(step, (total / CHECKPOINT_STEPS).numpy().round(4), f"{seconds:.0f} s", flush=True)
            total.zero_()
            state = {name: part.state_dict() for name, part in parts.items()}
            torch.save({"step": step, **state}, run / "partial.pt")
            (run / "partial.pt").replace(run / ("final.pt" if finish else "held-out.pt"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--finish", action="store_true")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    arguments.run.mkdir(parents=True, exist_ok=True)
    train(arguments.run, arguments.steps, arguments.finish)
