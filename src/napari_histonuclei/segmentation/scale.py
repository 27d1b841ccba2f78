"""Estimates the pixel size from the nuclei themselves."""

import cv2
import numpy as np

from napari_histonuclei.core.image import Image
from napari_histonuclei.core.pixel_size import PixelSize
from napari_histonuclei.network.runner import Network
from napari_histonuclei.segmentation.grid import Grid
from napari_histonuclei.segmentation.patches import patch_windows

USUAL_UM = 0.25
RANGE_UM = (0.06, 1.4)
PROBE_UM = 0.375  # the network judges scale best near this pixel size
PATCH = 128  # working pixels
CLOSE_ENOUGH = np.log(1.35)
LEAST_EVIDENCE = 2.0  # about one nucleus


def estimate_pixel_size(image: Image, network: Network, guess: float = USUAL_UM) -> PixelSize:
    """Look at a few patches, zoom to where their nuclei should look usual, and look again.

    An image with no nuclei keeps the first guess.
    """
    sample = image.sample(128)
    for _ in range(4):
        grid = Grid.for_zoom(guess / PROBE_UM)
        patches = [
            grid.read(image, window) for window in patch_windows(image, sample, grid, PATCH, 4)
        ]
        logit, log_size = network.scale(np.hstack(patches))
        nuclear = (logit > 0).astype(np.float32)
        weights = cv2.resize(nuclear, log_size.shape[::-1], interpolation=cv2.INTER_AREA)
        if weights.sum() < LEAST_EVIDENCE:
            break
        seen = np.exp(np.average(log_size, weights=weights)) * grid.zoom
        previous, guess = guess, float(np.clip(seen, *RANGE_UM))
        if abs(np.log(guess / previous)) < CLOSE_ENOUGH:
            break
    return PixelSize(guess, "estimate")
