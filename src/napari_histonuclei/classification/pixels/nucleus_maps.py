"""How near each place is to the centres of nuclei of each size.

Saved models depend on these, so they come from the network's raw votes and not from its outlines.
"""

from itertools import product

import cv2
import numpy as np

from napari_histonuclei.classification.activations import Maps
from napari_histonuclei.segmentation.pieces import sigmoid
from napari_histonuclei.segmentation.votes import cast_votes, tally

DIAMETERS, REACHES = (12, 18, 24, 30, 38), (5, 10, 16, 24)  # in pixels of the image
NUCLEUS_MAPS = tuple(f"nuclei over {d} px, within {r} px" for d, r in product(DIAMETERS, REACHES))


def nucleus_maps(network_maps: np.ndarray, stride: int) -> Maps:
    """Each nucleus is a bump about 1 high. The network's maps have cells `stride` pixels wide."""
    probability = sigmoid(network_maps[0])
    votes = tally(cast_votes(network_maps).reshape(-1, 2), probability.ravel(), probability.shape)
    area = cv2.boxFilter(votes, -1, (3, 3), normalize=False).clip(1e-3)
    share, diameter = votes / area, 2 * stride * np.sqrt(area / np.pi)
    centres = [share * sigmoid(10 * np.log(diameter / least)) for least in DIAMETERS]
    bumps = [
        cv2.GaussianBlur(values, (0, 0), sigma) * np.float32(2 * np.pi * sigma**2)
        for values, sigma in product(centres, np.divide(REACHES, stride))
    ]
    return Maps(cv2.merge(bumps), stride)
