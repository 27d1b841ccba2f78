"""Estimates the pixel size from the nuclei themselves."""

import cv2
import numpy as np

from napari_histonuclei.core.image import Image
from napari_histonuclei.core.pixel_size import PixelSize
from napari_histonuclei.network.runner import Network
from napari_histonuclei.segmentation.grid import Grid
from napari_histonuclei.segmentation.patches import patch_windows

USUAL_UM = 0.25
SCANNERS_UM = (0.25, 0.5)  # an estimate near 40x or 20x most likely is that
PROBE_UM = 0.375  # the network judges scale best near this pixel size
TYPICAL_UM, SMALLEST_TYPICAL_UM = 6.0, 4.3  # the diameter of a tissue's typical nucleus
PATCH = 128  # working pixels
CLOSE_ENOUGH = np.log(1.25)
LEAST_EVIDENCE = 0.6  # about one small nucleus
# The network's answers lean towards the middle. These are its medians on held-out patients, and the
# true pixel sizes that gave them.
ANSWERS_UM, TRUTHS_UM = (0.06, 0.11, 0.255, 0.5, 0.92, 1.22), (0.05, 0.1, 0.25, 0.5, 1.0, 1.5)


def estimate_pixel_size(image: Image, network: Network, guess: float = USUAL_UM) -> PixelSize:
    """Look at a few patches, zoom to where their nuclei should look usual, and look again.

    An image with no nuclei keeps the first guess.
    """
    sample, best = image.sample(128), guess
    for _ in range(4):
        # Enlarging would blur the image, and blur is one of the signs of a high magnification.
        grid = Grid.for_zoom(min(1, guess / PROBE_UM))
        patches = [grid.read(image, w) for w in patch_windows(image, sample, grid, PATCH, 4)]
        logit, log_size = network.scale(np.hstack(patches))
        nuclear = (logit > 0).astype(np.float32)
        weights = cv2.resize(nuclear, log_size.shape[::-1], interpolation=cv2.INTER_AREA)
        if weights.sum() >= LEAST_EVIDENCE:
            seen = np.exp(np.average(log_size, weights=weights)) * grid.zoom
            best = float(np.interp(seen, ANSWERS_UM, TRUTHS_UM))
            # A blurred image passes for a magnified one, until its nuclei prove impossibly small.
            diameter = _typical_diameter(logit > 0) * 2 / grid.zoom
            if diameter * best < SMALLEST_TYPICAL_UM:
                best = min(TYPICAL_UM / diameter, TRUTHS_UM[-1])
            guess = best
        elif grid.zoom < 1 and guess == best:  # the nuclei may have been shrunk to nothing
            guess = PROBE_UM
        else:
            break
        if abs(np.log(min(1, guess / PROBE_UM) / grid.zoom)) < CLOSE_ENOUGH and guess == best:
            break
    usual = (um for um in SCANNERS_UM if abs(np.log(best / um)) < CLOSE_ENOUGH)
    return PixelSize(next(usual, best), "estimate")


def _typical_diameter(mask: np.ndarray) -> float:
    """Of the patch that the middle pixel lies in, ranked by size, so that specks count for little."""
    areas = np.sort(cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:, cv2.CC_STAT_AREA])
    return float(2 * np.sqrt(areas[np.searchsorted(areas.cumsum(), areas.sum() / 2)] / np.pi))
