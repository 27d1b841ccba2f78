"""Runs a method tile by tile. Each nucleus belongs to the one tile that holds its centroid."""

from typing import TYPE_CHECKING, Protocol

import numpy as np

from napari_histonuclei.core.image import Image
from napari_histonuclei.core.labels import find_extents, relabel
from napari_histonuclei.core.progress import Progress, tracked
from napari_histonuclei.core.window import Window
from napari_histonuclei.segmentation.grid import Grid

if TYPE_CHECKING:
    from napari_histonuclei.core.regions import Regions

TILE = 1024  # working pixels


class Method(Protocol):
    """A way to outline, with everything that depends on the whole image already settled."""

    @property
    def grid(self) -> Grid: ...

    @property
    def margin(self) -> int:
        """How many working pixels around a tile can change its nuclei."""

    def outline(self, rgb: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Take a window's working pixels; give full-size labels and a confidence for each id."""


def outline_tiles(
    image: Image,
    method: Method,
    window: Window,
    regions: "Regions | None",
    progress: Progress,
    tile: int = TILE,
) -> tuple[np.ndarray, dict[int, float]]:
    """Outline, whole, each nucleus whose centroid lies in the window and the regions."""
    labels = np.zeros(image.shape, np.uint32)
    confidence: dict[int, float] = {}
    tiles = window.tiles(round(tile / method.grid.zoom))
    for core in tracked([t for t in tiles if regions is None or regions.touch(t)], progress):
        padded = method.grid.surround(core, method.margin, image.shape)
        inside = padded.clipped(image.shape)
        found, scores = method.outline(method.grid.read(image, padded), padded)
        found = found[inside.within(padded).slices]
        extents = find_extents(found)
        centroids = extents.centroids + padded.origin
        owned = core.holds(*centroids.T)
        if regions is not None:
            owned &= regions.allow(centroids)
        old = extents.ids[owned]
        new = np.arange(len(old)) + len(confidence) + 1
        confidence.update(zip(new.tolist(), scores[old].tolist(), strict=True))
        target = labels[inside.slices]
        np.maximum(target, relabel(found, old, new), out=target)
    return labels, confidence
