"""A picture of where the nuclei of a slide lie, for when they are too small to see."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from napari_histonuclei.core.chunked import ChunkedLabels
from napari_histonuclei.core.palette import class_colours

SIDE = 1024  # cells along the longer side, at most
SMALLEST_CELL = 64


def density_map(
    labels: ChunkedLabels, classes: Mapping[int, str], names: Sequence[str]
) -> tuple[np.ndarray, int]:
    """RGBA cells, and their width in pixels. Colour shows the density, or else the commonest class."""
    cell = max(SMALLEST_CELL, -(-max(labels.shape) // SIDE))
    rows, columns = (-(-length // cell) for length in labels.shape)
    extents = labels.extents()
    places = extents.centroids.astype(int) // cell @ [columns, 1]

    def density(among: np.ndarray) -> np.ndarray:
        counts = np.bincount(among, minlength=rows * columns).reshape(rows, columns)
        return cv2.GaussianBlur(counts.astype(np.float32), (0, 0), 1)

    total = density(places)
    share = (total / np.percentile(total[total > 0], 99)).clip(0, 1)
    if classes:
        colours = class_colours([*names, *classes.values()])
        own = np.array([classes.get(label, "") for label in extents.ids.tolist()], object)
        commonest = np.argmax([density(places[own == name]) for name in colours], axis=0)
        rgb = np.array(list(colours.values()), np.uint8)[commonest]
    else:
        rgb = cv2.applyColorMap((255 * share).astype(np.uint8), cv2.COLORMAP_VIRIDIS)[..., ::-1]
    return np.dstack([rgb, (200 * np.minimum(4 * share, 1)).astype(np.uint8)]), cell
