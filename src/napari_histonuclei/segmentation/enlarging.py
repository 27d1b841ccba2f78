"""Chooses how far to enlarge a coarse image for the network.

Enlarging parts a sharp image's small nuclei, but turns a soft one's into a haze in which none is found.
"""

import cv2
import numpy as np

from napari_histonuclei.core.image import Image
from napari_histonuclei.core.nuclei import USUAL_CONFIDENCE
from napari_histonuclei.network.runner import Network
from napari_histonuclei.segmentation.grid import ENLARGED_UM, Grid
from napari_histonuclei.segmentation.patches import patch_windows
from napari_histonuclei.segmentation.votes import decode

COARSE_UM = 0.52  # just past the 20x of every scanner
SHARES = (1, 2 / 3, 1 / 3, 0)  # of the whole enlargement, as powers of it
PATCH, MOST_PATCHES = 256, 6


def network_grid(image: Image, um: float, network: Network) -> Grid:
    """For a coarse image, the one at which a few patches show the most nuclei clearly."""
    if um <= COARSE_UM:
        return Grid.for_pixel_size(um)
    whole = um / ENLARGED_UM
    windows = patch_windows(image, image.sample(128), Grid.for_zoom(whole), PATCH, 4)
    step = -(-len(windows) // MOST_PATCHES)
    patches = [image.read(window.clipped(image.shape)) for window in windows[::step]]

    def merit(share: float) -> float:
        found = sum(_clear_nuclei(patch, whole**share, network) for patch in patches)
        return found * (1 + 0.1 * share)  # as many nuclei are outlined better when larger

    return Grid.for_zoom(whole ** max(SHARES, key=merit))


def _clear_nuclei(rgb: np.ndarray, zoom: float, network: Network) -> float:
    maps = network.maps(cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC))
    confidence = decode(maps, maps.shape[1:])[1]
    return float(np.maximum(confidence - USUAL_CONFIDENCE, 0).sum())
