"""The resolution at which a method works, on a grid that every tile of an image shares."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_histonuclei.core.image import Image
from napari_histonuclei.core.window import Window

CELL = 32  # working pixels; a multiple of the network's stride
# Images from FINEST_UM to COARSEST_UM, 20x among them, are taken as they are. Finer ones are shrunk
# to the first, and coarser ones enlarged to ENLARGED_UM.
FINEST_UM, COARSEST_UM, ENLARGED_UM = 0.375, 0.65, 0.48


@dataclass(frozen=True)
class Grid:
    """Maps each square of `step` image pixels onto CELL working pixels.

    A window that starts on the grid is resampled just as the whole image would be, which is why
    tiles agree where they meet.
    """

    step: int

    @classmethod
    def for_zoom(cls, zoom: float) -> Grid:
        return cls(max(1, round(CELL / zoom)))

    @classmethod
    def for_pixel_size(cls, um: float) -> Grid:
        return cls.for_zoom(um / ENLARGED_UM if um > COARSEST_UM else min(1, um / FINEST_UM))

    @property
    def zoom(self) -> float:
        return CELL / self.step

    def read(self, image: Image, window: Window) -> np.ndarray:
        """An aligned window at working resolution, mirrored where it overhangs the image."""
        rgb = image.read(window.clipped(image.shape))
        height, width = window.shape
        rgb = cv2.copyMakeBorder(
            rgb, 0, height - rgb.shape[0], 0, width - rgb.shape[1], cv2.BORDER_REFLECT
        )
        size = (width // self.step * CELL, height // self.step * CELL)
        return cv2.resize(
            rgb, size, interpolation=cv2.INTER_AREA if self.zoom < 1 else cv2.INTER_CUBIC
        )

    def surround(self, window: Window, margin: int, shape: tuple[int, int]) -> Window:
        """The aligned window that gives `window` a margin, in working pixels, inside the image."""
        return window.grown(round(margin / self.zoom)).clipped(shape).aligned(self.step)
