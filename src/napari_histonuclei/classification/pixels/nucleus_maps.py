"""Maps of where the nuclei of each size lie. Saved models depend on them, so they never change."""

from itertools import product

import cv2
import numpy as np
from scipy.spatial import KDTree

from napari_histonuclei.classification.activations import Maps
from napari_histonuclei.segmentation.pieces import sigmoid
from napari_histonuclei.segmentation.votes import Election, cast_votes, tally

DIAMETERS, RADII, REACHES = (12, 18, 24, 30, 38), (8, 14, 20, 28), (5, 10, 16, 24)  # image pixels
DISCS = tuple(f"a nucleus over {d} px, within {r} px" for d, r in product(DIAMETERS, RADII))
BUMPS = tuple(f"nuclei over {d} px, within {r} px" for d, r in product(DIAMETERS, REACHES))
NEAREST = 6  # nuclei that a cell looks at


def discs(network_maps: np.ndarray, stride: int) -> Maps:
    """1 in a disc round each nucleus, overlapping or not. The network's cells are `stride` wide."""
    pieces = Election.of_first_look(network_maps).pieces
    area, nuclear, _, y, x = pieces.sums[:5, pieces.areas > 0]
    cells = np.indices([length // 2 for length in network_maps.shape[1:]]).transpose(1, 2, 0)
    tree = KDTree(np.column_stack([y / area, x / area]))
    distances, nearest = tree.query(2 * cells + 0.5, NEAREST)
    diameters = np.append(2 * stride * np.sqrt(nuclear / np.pi), 1)  # the last stands for none
    large = [sigmoid(10 * np.log(diameters / least, dtype="f4"))[nearest.T] for least in DIAMETERS]
    near = [sigmoid((radius - stride * distances.T).astype("f4") / 3) for radius in RADII]
    return Maps(np.dstack([(a * b).max(0).T for a, b in product(large, near)]), 2 * stride)


def bumps(network_maps: np.ndarray, stride: int) -> Maps:
    """What models of format versions 2 and 3 read: a bump about 1 high for each nucleus."""
    probability = sigmoid(network_maps[0])
    votes = tally(cast_votes(network_maps).reshape(-1, 2), probability.ravel(), probability.shape)
    area = cv2.boxFilter(votes, -1, (3, 3), normalize=False).clip(1e-3)
    share, diameter = votes / area, 2 * stride * np.sqrt(area / np.pi)
    centres = [share * sigmoid(10 * np.log(diameter / least)) for least in DIAMETERS]
    blurred = [
        cv2.GaussianBlur(values, (0, 0), sigma) * np.float32(2 * np.pi * sigma**2)
        for values, sigma in product(centres, np.divide(REACHES, stride))
    ]
    return Maps(cv2.merge(blurred), stride)
