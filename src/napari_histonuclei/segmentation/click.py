"""Finds the outline of the one nucleus that the user points at."""

import cv2
import numpy as np

from napari_histonuclei.core.image import Image
from napari_histonuclei.core.window import Window
from napari_histonuclei.network.click import PATCH, click_logits

# Most missed nuclei are small, and a close look outlines those best.
CLOSE_UM, WIDE_UM = 0.25, 0.375
SMALL_UM = 11  # the longest that a nucleus may be for the close look


def outline_at(image: Image, pixel_size_um: float, point: np.ndarray) -> tuple[Window, np.ndarray]:
    """A window, and in it the mask of the nucleus at `point`."""
    window, mask = _outline_within(image, CLOSE_UM / pixel_size_um, point)
    if max(Window.around(*mask.nonzero()).shape) * pixel_size_um > SMALL_UM:
        return _outline_within(image, WIDE_UM / pixel_size_um, point)
    return window, mask


def piece_at(mask: np.ndarray, place: np.ndarray) -> np.ndarray:
    """The part of a mask that hangs together with a pixel, and that pixel in any case."""
    mask, pixel = mask.astype(np.uint8), tuple(np.rint(place).astype(int))
    mask[pixel] = 1
    pieces = cv2.connectedComponents(mask)[1]
    return pieces == pieces[pixel]


def _outline_within(image: Image, step: float, point: np.ndarray) -> tuple[Window, np.ndarray]:
    window, logits = logits_around(image, step, point)
    return window, piece_at(logits > 0, np.rint(point) - window.origin)


def logits_around(image: Image, step: float, point: np.ndarray) -> tuple[Window, np.ndarray]:
    """From a patch, each of whose pixels is `step` of the image's wide."""
    square = Window.around(*np.rint(point)[:, None]).grown(max(2, round(PATCH / 2 * step)))
    window = square.clipped(image.shape)
    inside = window.within(square)
    overhang = [
        (inside.top, square.bottom - window.bottom),
        (inside.left, square.right - window.right),
        (0, 0),
    ]
    patch = np.pad(image.read(window), overhang, mode="symmetric")
    how = cv2.INTER_AREA if square.shape[0] > PATCH else cv2.INTER_CUBIC
    logits = click_logits(cv2.resize(patch, (PATCH, PATCH), interpolation=how))
    return window, cv2.resize(logits, square.shape, interpolation=cv2.INTER_CUBIC)[inside.slices]
