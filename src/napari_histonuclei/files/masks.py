"""Masks of classes, in which every value is a class."""

from pathlib import Path

import cv2
import numpy as np

from napari_histonuclei.core.errors import HistonucleiError, reading
from napari_histonuclei.files.images import open_image
from napari_histonuclei.files.labels import read_labels

MOST_CLASSES = 32
LEAST_SPACING = 24  # grey levels; compression blurs classes that are any nearer into one another


def read_mask(path: Path) -> np.ndarray:
    """The stray greys that JPEG or smooth resizing leaves along the edges go to the nearest class."""
    is_lossy = path.suffix.lower() in (".jpg", ".jpeg")
    if not is_lossy:
        mask = np.asarray(read_labels(path))
        if len(np.unique(mask)) <= MOST_CLASSES:
            return mask
    else:
        rgb = open_image(path).read()
        mask = rgb[..., 0]
    with reading(path, "a mask"):
        if mask.max() > 255 or (is_lossy and np.ptp(rgb, axis=2).mean() > 1):
            raise HistonucleiError(
                f"a mask needs one grey value for each of up to {MOST_CLASSES} classes."
            )
        return _snapped(mask.astype(np.uint8))


def _snapped(grey: np.ndarray) -> np.ndarray:
    is_flat = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8)) == 0
    counts = np.bincount(grey[is_flat], minlength=256)
    levels: list[int] = []
    for value in np.argsort(-counts)[: np.count_nonzero(counts >= 8)].tolist():
        if all(abs(value - level) >= LEAST_SPACING for level in levels):
            levels.append(value)
        elif counts[value] > 0.01 * grey.size:
            levels = []
            break
    if not levels:
        raise HistonucleiError(
            "its grey values are too many or too close to tell the classes apart. "
            "Save it as a PNG with one value for each class."
        )
    if grey.max() > max(levels) + 128:  # marks too thin to have a flat part
        levels.append(255)
    nearest = np.array(levels, np.uint8)[np.abs(np.arange(256)[:, None] - levels).argmin(1)]
    snapped = nearest[grey]
    # An edge between the outer two of three classes passes through the middle one's grey.
    return (cv2.medianBlur(snapped, 3) if len(levels) > 2 else snapped).astype(np.uint32)
