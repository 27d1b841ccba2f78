"""A second opinion on each outline, from the click network, which looks at one nucleus at a time."""

import numpy as np

from napari_histonuclei.core.image import Image
from napari_histonuclei.core.labels import find_extents
from napari_histonuclei.core.window import Window
from napari_histonuclei.segmentation.click import CLOSE_UM, SMALL_UM, WIDE_UM, logits_around
from napari_histonuclei.segmentation.votes import EDGE_LOGIT

WEIGHT = 0.4  # of the click network's logits, beside the maps'
LONGEST_UM = 18  # a longer nucleus may leave the wide patch


def redrawn(image: Image, um: float, labels: np.ndarray, logit: np.ndarray) -> np.ndarray:
    """Each pixel goes to the nucleus that both networks favour. `logit` is the maps'."""
    extents, result = find_extents(labels), np.zeros_like(labels)
    best = np.zeros(labels.shape, np.float32)
    for label, centroid, box in zip(extents.ids, extents.centroids, extents.boxes, strict=True):
        window = Window(*box)
        if (length := max(window.shape) * um) > LONGEST_UM:
            odds = np.where(labels[window.slices] == label, np.inf, 0)
        else:
            step = (WIDE_UM if length > SMALL_UM else CLOSE_UM) / um
            window, second = logits_around(image, step, centroid)
            first = logit[window.slices] - EDGE_LOGIT
            first = np.where(labels[window.slices] == label, first, np.minimum(first, 0))
            odds = (1 - WEIGHT) * first + WEIGHT * (second - EDGE_LOGIT)
        wins = odds > best[window.slices]
        best[window.slices][wins], result[window.slices][wins] = odds[wins], label
    return result
