"""Picks the few places from which to estimate something about a whole image."""

import cv2
import numpy as np

from napari_histonuclei.core.image import Image
from napari_histonuclei.core.window import Window
from napari_histonuclei.segmentation.grid import Grid

MOST_PATCHES = 24


def patch_windows(
    image: Image, sample: np.ndarray, grid: Grid, side: int, fewest: int
) -> list[Window]:
    """Equal windows on the grid, `side` working pixels wide, that are likely to hold nuclei.

    Nuclei show in `sample` as dark spots of the red channel.
    """
    extent = Window.whole(image.shape).aligned(grid.step).shape
    height, width = (min(round(side / grid.zoom), length) for length in extent)
    rows, columns = extent[0] // height, extent[1] // width
    red = sample[..., 0].astype(np.float32)
    spots = np.maximum(cv2.blur(red, (5, 5)) - red, 0)
    spots = cv2.resize(spots, (columns, rows), interpolation=cv2.INTER_AREA).ravel()
    count = int(np.clip(len(spots) // 8, fewest, MOST_PATCHES))
    ranked = np.argsort(-spots, kind="stable")
    # Spread over all that is clearly tissue, so that one dense corner does not speak for the rest.
    tissue = max(int((spots > 0.4 * spots[ranked[min(count, len(spots)) // 2]]).sum()), 1)
    chosen = ranked[np.unique(np.linspace(0, tissue, count, endpoint=False).astype(int))]
    return [
        Window(row * height, column * width, (row + 1) * height, (column + 1) * width)
        for row, column in (divmod(int(place), columns) for place in chosen)
    ]
