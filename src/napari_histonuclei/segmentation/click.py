"""Finds the outline of the one nucleus that the user points at."""

import cv2
import numpy as np

from napari_histonuclei.core.chunked import Labels
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.window import Window
from napari_histonuclei.network.click import PATCH, PIXEL_UM, click_logits


def outline_at(
    image: Image, pixel_size_um: float, point: np.ndarray, others: Labels
) -> tuple[Window, np.ndarray]:
    """A window, and in it the mask of the nucleus at `point`, which leaves the other nuclei alone."""
    reach = max(2, round(PATCH / 2 * PIXEL_UM / pixel_size_um))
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
