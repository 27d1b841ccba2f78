"""Train the teacher, the looks that learn from it, and the click network.

    python -m training.train RUN_DIR [--held-out]

Settings are chosen on a run with the validation patients held out. What ships has seen them all.
"""

import argparse
import copy
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from training.atlas import Atlas
from training.augment import partly_poor
from training.click import list_nuclei, train_click
from training.crops import draw_batch
from training.datasets import load_examples, load_unlabelled
from training.fitting import compiled, fit, half_precision
from training.losses import label_loss, likeness_loss, scale_loss, teacher_loss
from training.model import WIDTHS, Network
from training.quick_look import train_quick_look
from training.second_look import BothLooks, train_second_look
from training.teacher import WIDTHS as TEACHER_WIDTHS
from training.teacher import Teacher
from training.validation import outline, print_scores

STEPS = {
    "teacher": 7_000,
    "nuclei": 53_000,
    "toughening": 2_000,
    "second": 38_000,
    "quick": 13_200,
    "click": 13_000,
}


def train_teacher(atlas: Atlas, steps: int) -> Teacher:
    teacher = Teacher(atlas.odds)

    def next_loss() -> Tensor:
        batch = draw_batch(atlas, 32)
        with half_precision():
            return label_loss(teacher(batch.rgb, batch.sources)[0], batch.targets)

    fit(teacher, next_loss, steps)
    return teacher.requires_grad_(False)


def train_student(atlas: Atlas, teacher: Teacher, steps: int) -> Network:
    """It copies the teacher's maps, which gives better held-out scores than the labels do.

    Its two deepest levels also guess the teacher's features, so that they keep what classifiers
    need of the tissue.
    """
    network = Network()
    guessers = nn.ModuleList(nn.Conv2d(width, TEACHER_WIDTHS[-1], 1) for width in WIDTHS[2:])
    quick_teacher = compiled(teacher)

    def next_loss() -> Tensor:
        batch = draw_batch(atlas, 64)
        with half_precision():
            taught, features = quick_teacher(batch.rgb)
            maps, log_pixel_size, *levels = network(batch.rgb)
            guesses = [guess(level) for guess, level in zip(guessers, levels[2:], strict=True)]
        return (
            teacher_loss(maps, taught, batch)
            + scale_loss(log_pixel_size, batch)
            + likeness_loss(guesses, features)
        )

    fit(nn.ModuleList([network, guessers]), next_loss, steps)
    return network


def toughen(atlas: Atlas, network: Network, steps: int) -> None:
    """Teach it to find in a poor picture what it finds in a good one, and to change nothing else."""
    before = copy.deepcopy(network).eval().requires_grad_(False)

    def next_loss() -> Tensor:
        batch = draw_batch(atlas, 8)
        rgb = partly_poor(batch.rgb, 1)
        maps, log_pixel_size, *_ = network.eval()(rgb)  # too few crops to normalise by
        return teacher_loss(maps, before(batch.rgb)[0], batch) + scale_loss(log_pixel_size, batch)

    fit(network, next_loss, steps, top_rate=1.5e-4)
    # Half way back keeps most of the gain on poor pictures, and most of the scores on good ones.
    for weights, earlier in zip(network.parameters(), before.parameters(), strict=True):
        weights.data.lerp_(earlier, 0.5)


def train(run: Path, hold_out: bool, length: float) -> None:
    everything = load_examples()
    examples = [example for example in everything if not (hold_out and example.held_out)]
    atlas, steps = Atlas(examples), {name: round(n * length) for name, n in STEPS.items()}
    run.mkdir(parents=True, exist_ok=True)

    def keep(name: str, trained: nn.Module) -> None:
        torch.save(trained.state_dict(), run / f"{name}.pt")

    torch.manual_seed(0)
    keep("teacher", teacher := train_teacher(atlas, steps["teacher"]))
    network = train_student(atlas, teacher, steps["nuclei"])
    toughen(atlas, network, steps["toughening"])
    keep("nuclei", network)
    more = [replace(example, labels=outline(teacher, example)) for example in load_unlabelled()]
    wider_atlas = Atlas(examples + more)
    both = BothLooks(network, train_second_look(wider_atlas, teacher, network, steps["second"]))
    keep("second", both.second)
    quick = train_quick_look(wider_atlas, both, steps["quick"])
    keep("quick", quick.second)
    keep("click", train_click(atlas, list_nuclei(examples, network), steps["click"]))
    if hold_out:
        for trained in (teacher, network, both, quick):
            print_scores(trained, [example for example in everything if example.held_out])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--length", type=float, default=1, help="a share of the usual steps")
    arguments = parser.parse_args()
    train(arguments.run, arguments.held_out, arguments.length)
