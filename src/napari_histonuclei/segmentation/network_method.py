"""Outlining with the network."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from napari_histonuclei.core.window import Window
from napari_histonuclei.network.runner import Network
from napari_histonuclei.segmentation.grid import Grid
from napari_histonuclei.segmentation.votes import decode


@dataclass(frozen=True)
class NetworkMethod:
    network: Network
    grid: Grid
    thorough: bool = False
    margin: ClassVar[int] = 128  # in integers, even a far pixel can tip a rounding

    def outline(self, rgb: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
        return decode(self.network.maps(rgb, self.thorough), window.shape)
