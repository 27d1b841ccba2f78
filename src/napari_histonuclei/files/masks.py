"""Masks of classes, in which every value is a class."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from napari_histonuclei.core.errors import HistonucleiError, reading
from napari_histonuclei.files.images import open_image, read_plane
from napari_histonuclei.files.labels import LABEL_SUFFIXES, read_labels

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


def require_one_palette(paths: Iterable[Path]) -> None:
    """Programs number a picture's colours afresh in each file, which would swap its classes."""
    first_seen: dict[int, tuple[list[int], Path]] = {}
    for path in paths:
        for index, colour in _palette(path).items():
            earlier, other = first_seen.setdefault(index, (colour, path))
            if colour != earlier:
                raise HistonucleiError(
                    f"{path}: its palette gives the value {index} another colour than that of "
                    f"{other.name}. Save them in grey, with one value for each class."
                )


def _palette(path: Path) -> dict[int, list[int]]:
    """The colours that its values show in, unless it is plain grey."""
    if path.suffix.lower() not in LABEL_SUFFIXES or path.is_dir():
        return {}
    with reading(path, "a mask"):
        colours = read_plane(path)[0]
        if colours.ndim == 2 or (indices := read_plane(path, indices=True)[0]).ndim == 3:
            return {}
    values, places = np.unique(indices, return_index=True)
    shown = colours[np.unravel_index(places, indices.shape)][:, :3]
    shown = shown >> 8 if shown.max() > 255 else shown  # a TIFF's palette has 16 bits
    return dict(zip(values.tolist(), shown.tolist(), strict=True))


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
