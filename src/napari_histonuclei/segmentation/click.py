"""Finds the outline of the one nucleus that the user points at."""

import cv2
import numpy as np

from napari_histonuclei.core.chunked import Labels
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.window import Window
from napari_histonuclei.network.click import PATCH, PIXEL_UM, click_logits

# Most missed nuclei are small, and a close look outlines those best.
CLOSE_UM = 0.25
SMALL_UM = 8  # the longest that a nucleus may be for that


def outline_at(
    image: Image, pixel_size_um: float, point: np.ndarray, others: Labels
) -> tuple[Window, np.ndarray]:
    """A window, and in it the mask of the nucleus at `point`, which leaves the other nuclei alone."""
    window, mask = _outline_within(image, CLOSE_UM / pixel_size_um, point, others)
    if max(Window.around(*mask.nonzero()).shape) * pixel_size_um > SMALL_UM:
        return _outline_within(image, PIXEL_UM / pixel_size_um, point, others)
    return window, mask


def _outline_within(
    image: Image, step: float, point: np.ndarray, others: Labels
) -> tuple[Window, np.ndarray]:
    """From a patch, each of whose pixels is `step` of the image's wide."""
    reach = max(2, round(PATCH / 2 * step))
    square = Window.around(*np.rint(point)[:, None]).grown(reach)
    window = square.clipped(image.shape)
    inside = window.within(square)
    overhang = [
        (inside.top, square.bottom - window.bottom),
        (inside.left, square.right - window.right),
    ]
    taken = others[window.slices] > 0
    patches = (
        np.pad(image.read(window), [*overhang, (0, 0)], mode="symmetric"),
        np.pad(taken.astype(np.float32), overhang),
    )
    how = cv2.INTER_AREA if square.shape[0] > PATCH else cv2.INTER_CUBIC
    logits = click_logits(
        *(cv2.resize(patch, (PATCH, PATCH), interpolation=how) for patch in patches)
    )
    mask = (
        cv2.resize(logits, square.shape, interpolation=cv2.INTER_CUBIC)[inside.slices] > 0
    ) & ~taken
    click = reach - inside.top, reach - inside.left
    mask[click] = True
    pieces = cv2.connectedComponents(mask.view(np.uint8))[1]
    return window, pieces == pieces[click]
