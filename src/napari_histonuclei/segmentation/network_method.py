"""Outlining with the network."""

from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from napari_histonuclei.core.image import Image, as_image
from napari_histonuclei.core.nuclei import LEAST_CONFIDENCE
from napari_histonuclei.core.window import Window
from napari_histonuclei.network.runner import Network
from napari_histonuclei.segmentation.grid import COARSEST_UM, Grid
from napari_histonuclei.segmentation.redrawing import redrawn
from napari_histonuclei.segmentation.votes import decode

CLOSER = 4 / 3  # as far as the image has the pixels: enlarging a soft one loses nuclei


@dataclass(frozen=True)
class NetworkMethod:
    network: Network
    grid: Grid
    margin: ClassVar[int] = 128  # in integers, even a far pixel can tip a rounding
    tile_growth: ClassVar[float] = 1.5

    def outline(self, rgb: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
        return decode(self.network.maps(rgb), window.shape)


@dataclass(frozen=True)
class ThoroughMethod(NetworkMethod):
    """Averages the wide look at the usual size with a closer one, which parts crowded nuclei.

    The click network then has its say on each outline.
    """

    image: Image
    pixel_size_um: float
    tile_growth: ClassVar[float] = 1

    def outline(self, rgb: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
        usual = self.network.wide_maps(rgb)
        maps = (usual + self._closer_maps(window, usual.shape[1:])) / 2
        labels, confidence = decode(maps, window.shape)
        if self.pixel_size_um > COARSEST_UM:  # the click network needs finer pixels
            return labels, confidence
        labels *= (confidence >= LEAST_CONFIDENCE)[labels]
        logit = cv2.resize(maps[0], window.shape[::-1], interpolation=cv2.INTER_CUBIC)
        seen = window.clipped(self.image.shape)
        inside, pixels = seen.within(window).slices, as_image(self.image.read(seen))
        labels[inside] = redrawn(pixels, self.pixel_size_um, labels[inside], logit[inside])
        return labels, confidence

    def _closer_maps(self, window: Window, shape: tuple[int, ...]) -> np.ndarray:
        """On the cells of the usual maps, and with offsets in those cells."""
        closer = Grid.for_zoom(max(self.grid.zoom, min(CLOSER * self.grid.zoom, 1)))
        around, ratio = window.aligned(closer.step), closer.zoom / self.grid.zoom
        maps = self.network.wide_maps(closer.read(self.image, around), mirrored=True)
        down, across = np.multiply(window.within(around).origin, closer.zoom / 2) + (ratio - 1) / 2
        warp = np.array([[ratio, 0, across], [0, ratio, down]])
        how = {"flags": cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, "borderMode": cv2.BORDER_REPLICATE}
        nuclear, interior, dy, dx = (cv2.warpAffine(x, warp, shape[::-1], **how) for x in maps)
        return np.stack([nuclear, interior, dy / ratio, dx / ratio])
