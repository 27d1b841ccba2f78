"""Outlines an image's nuclei: finds candidates, which is slow, then selects, which is quick."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from napari_histonuclei.core.chunked import ChunkedLabels, Labels
from napari_histonuclei.core.image import Image, as_image
from napari_histonuclei.core.nuclei import Nuclei
from napari_histonuclei.core.parallel import LOCAL, Workers
from napari_histonuclei.core.pixel_size import PixelSize
from napari_histonuclei.core.progress import Progress, silent
from napari_histonuclei.core.window import Window
from napari_histonuclei.network.runner import shipped_network
from napari_histonuclei.segmentation.brightfield import require_brightfield
from napari_histonuclei.segmentation.enlarging import network_grid
from napari_histonuclei.segmentation.network_method import NetworkMethod, ThoroughMethod
from napari_histonuclei.segmentation.scale import estimate_pixel_size
from napari_histonuclei.segmentation.settings import Settings
from napari_histonuclei.segmentation.stages.edits import StageEdits
from napari_histonuclei.segmentation.stages.pipeline import Calibration, StagesMethod
from napari_histonuclei.segmentation.tiles import TILE, Candidates, Method, outline_tile

if TYPE_CHECKING:
    from napari_histonuclei.core.regions import Regions


@dataclass(frozen=True)
class Outliner:
    """An image, with its scale and a method settled once for all its tiles."""

    image: Image
    pixel_size: PixelSize
    method: Method

    @classmethod
    def prepare(cls, image: Image, settings: Settings, edits: StageEdits | None = None) -> Outliner:
        pixel_size = settle_pixel_size(image)
        if settings.method == "stages":
            calibration = Calibration(image, pixel_size.um)
            calibration.thresholds(settings.stages)
            edits = (edits or StageEdits()).on(calibration.grid)
            stages = StagesMethod(calibration, settings.stages, edits)
            return cls(image, pixel_size, stages)
        given = shipped_network(), network_grid(image, pixel_size.um, shipped_network())
        if settings.thorough:
            return cls(image, pixel_size, ThoroughMethod(*given, image, pixel_size.um))
        return cls(image, pixel_size, NetworkMethod(*given))

    def tiles(
        self, window: Window | None = None, regions: Regions | None = None, side: int | None = None
    ) -> list[Window]:
        window = window or Window.whole(self.image.shape)
        tiles = window.tiles(round((side or self._tile_side(window)) / self.method.grid.zoom))
        return [tile for tile in tiles if regions is None or regions.touch(tile)]

    def _tile_side(self, window: Window) -> float:
        """Larger tiles spend less on their margins. Only a few fit in memory."""
        larger = self.method.tile_growth * TILE
        are_few = len(window.tiles(round(larger / self.method.grid.zoom))) <= 4
        return larger if are_few else TILE

    def __call__(self, tile: Window) -> Candidates:
        return outline_tile(self.image, self.method, self.pixel_size.um, tile)

    def assemble(
        self, tiles: Iterable[Candidates], settings: Settings, regions: Regions | None = None
    ) -> Nuclei:
        """Select each tile's nuclei, and number them in the tiles' order."""
        shape = self.image.shape
        labels: Labels = ChunkedLabels(shape) if self.image.is_slide else np.zeros(shape, np.uint32)
        scores = (
            score for part in paint(labels, tiles, settings, regions) for score in part.tolist()
        )
        return Nuclei(labels, self.pixel_size, dict(enumerate(scores, 1)))


def paint(
    labels: Labels, tiles: Iterable[Candidates], settings: Settings, regions: Regions | None
) -> list[np.ndarray]:
    """Put the tiles' nuclei into empty labels. Returns each tile's confidences, in order of id."""
    confidences, count = [], 0
    for tile in tiles:
        if len(tile.confidence):
            found, scores = tile.select(settings, regions, count + 1)
            labels[tile.window.slices] = np.maximum(labels[tile.window.slices], found, out=found)
            confidences.append(scores)
            count += len(scores)
    return confidences


def settle_pixel_size(image: Image) -> PixelSize:
    """The scale at which to outline a brightfield image."""
    require_brightfield(image)
    return image.pixel_size or estimate_pixel_size(image, shipped_network())


def segment(
    image: Image | np.ndarray,
    *,
    method: str | None = None,
    pixel_size: float | None = None,
    thorough: bool | None = None,
    settings: Settings | None = None,
    regions: Regions | None = None,
    workers: Workers = LOCAL,
    progress: Progress = silent,
) -> Nuclei:
    """Outline every nucleus of a brightfield image or slide, or of an RGB or grey array.

    `pixel_size` is in micrometres, and overrides the image's own; with neither, the scale is
    estimated. `method` ("network" or "stages") and `thorough` override those of `settings`.
    """
    settings = (settings or Settings()).overridden(method=method, thorough=thorough)
    outliner = Outliner.prepare(as_image(image, pixel_size), settings)
    tiles = workers.map(outliner, outliner.tiles(regions=regions), progress)
    return outliner.assemble(tiles, settings, regions)
