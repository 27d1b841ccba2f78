"""Random training crops, and the maps that the network should give for them."""

import cv2
import numpy as np

from training.augment import cover_with_blank, rephotograph, restain
from training.datasets import Example, example_odds

SIDE = 128
# Outlining runs in the usual range. The wide one teaches the network to tell when it is outside it.
USUAL_PIXEL_SIZES_UM = (0.28, 0.56)
WIDE_PIXEL_SIZES_UM = (0.11, 1.5)
WIDE_SHARE = 0.2
TARGETS = ("foreground", "interior", "dy", "dx", "log_pixel_size", "valid", "weight", "radius")


def draw_batch(
    examples: list[Example], size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return 8-bit crops (N, SIDE, SIDE, 3) and their TARGETS (N, 8, SIDE / 2, SIDE / 2)."""
    chosen = rng.choice(len(examples), size, p=example_odds(examples))
    crops = [draw_crop(examples[number], rng) for number in chosen]
    images, targets = zip(*crops, strict=True)
    return np.stack(images), np.stack(targets)


def draw_crop(example: Example, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    sizes = WIDE_PIXEL_SIZES_UM if rng.random() < WIDE_SHARE else USUAL_PIXEL_SIZES_UM
    pixel_size = np.exp(rng.uniform(*np.log(sizes)))
    # Cut at twice the resolution and then average, as outlining does when it shrinks an image.
    step, extent = pixel_size / example.pixel_size_um / 2, np.array(example.labels.shape[::-1])
    inset = np.minimum(0.8 * step * SIDE, extent / 2)
    warp = random_warp(rng.uniform(inset, extent - inset), step, 2 * SIDE, rng)
    rgb, labels, valid = cut(example, warp, 2 * SIDE)
    if rng.random() < 0.04:
        cover_with_blank(rgb, labels, rng)
    rgb = cv2.resize(rgb, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return rephotograph(restain(rgb, rng), rng), make_targets(labels, valid, pixel_size)


def cut(example: Example, warp: np.ndarray, side: int) -> tuple[np.ndarray, ...]:
    """A crop's pixels, its labels, and where it lies within the image."""

    def sample(source: np.ndarray, matrix: np.ndarray, flags: int, border: int) -> np.ndarray:
        flags |= cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(source, matrix, (side, side), flags=flags, borderMode=border)

    shifted = np.column_stack([warp[:, :2], warp[:, 2] - example.label_shift])
    masks = example.labels, np.ones(example.labels.shape, np.uint8)
    rgb = sample(example.rgb, warp, cv2.INTER_LINEAR, cv2.BORDER_REFLECT)
    return rgb, *(sample(mask, shifted, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT) for mask in masks)


def random_warp(centre: np.ndarray, step: float, side: int, rng: np.random.Generator) -> np.ndarray:
    """An affine map from crop to image: any turn, a flip, and a mild stretch."""

    def turn() -> np.ndarray:
        angle = rng.uniform(0, 2 * np.pi)
        return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])

    stretch = np.exp(rng.normal(0, 0.08))
    linear = step * turn() @ np.diag([stretch, rng.choice([-1, 1]) / stretch]) @ turn()
    return np.column_stack([linear, centre - linear @ np.full(2, (side - 1) / 2)])


def make_targets(labels: np.ndarray, valid: np.ndarray, pixel_size: float) -> np.ndarray:
    """Reduce labels at four times the output's resolution to TARGETS, in output pixels."""
    side = len(labels) // 4

    def shrink(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)

    rows, columns = np.nonzero(labels)
    ids = labels[rows, columns]
    area = np.maximum(np.bincount(ids, minlength=1), 1)
    radius = np.sqrt(area / np.pi) / 4
    fine = np.zeros((*labels.shape, 3), np.float32)
    fine[rows, columns, 0] = (np.bincount(ids, rows, 1) / area)[ids] - rows
    fine[rows, columns, 1] = (np.bincount(ids, columns, 1) / area)[ids] - columns
    fine[rows, columns, 2] = 4 * radius[ids]
    foreground = shrink(labels > 0)
    dy, dx, radii = np.moveaxis(shrink(fine), -1, 0) / (4 * np.maximum(foreground, 1e-3))

    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))
    highest = cv2.dilate(labels, disc)
    interior = shrink((labels > 0) & (highest == cv2.erode(labels, disc)))
    lowest = cv2.erode(labels - 1, disc) + 1  # unsigned wrap-around leaves the background out
    between_nuclei = cv2.blur(shrink(highest != lowest), (3, 3))
    return np.stack(
        [
            foreground,
            interior,
            dy,
            dx,
            np.full((side, side), np.log(pixel_size), np.float32),
            shrink(valid) > 0.99,
            1 + 3 * between_nuclei,
            radii,
        ]
    ).astype(np.float32)
