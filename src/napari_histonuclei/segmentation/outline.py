"""Outlines an image's nuclei: finds candidates, which is slow, then selects, which is quick."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from napari_histonuclei.core.image import Image, as_image
from napari_histonuclei.core.labels import find_extents, only
from napari_histonuclei.core.nuclei import Nuclei
from napari_histonuclei.core.pixel_size import PixelSize
from napari_histonuclei.core.progress import Progress, silent
from napari_histonuclei.core.window import Window
from napari_histonuclei.network.runner import shipped_network
from napari_histonuclei.segmentation.brightfield import require_brightfield
from napari_histonuclei.segmentation.network_method import NetworkMethod
from napari_histonuclei.segmentation.scale import estimate_pixel_size
from napari_histonuclei.segmentation.settings import Settings
from napari_histonuclei.segmentation.grid import Grid
from napari_histonuclei.segmentation.stages.edits import StageEdits
from napari_histonuclei.segmentation.stages.pipeline import Calibration, StagesMethod
from napari_histonuclei.segmentation.tiles import Method, outline_tiles

if TYPE_CHECKING:
    from napari_histonuclei.core.regions import Regions


@dataclass(frozen=True, eq=False)
class Candidates:
    """Everything that might be a nucleus, with each one's confidence and diameter."""

    labels: np.ndarray
    pixel_size: PixelSize
    ids: np.ndarray
    confidence: np.ndarray
    diameters_um: np.ndarray

    @classmethod
    def of(
        cls, labels: np.ndarray, confidence: dict[int, float], pixel_size: PixelSize
    ) -> "Candidates":
        extents = find_extents(labels)
        scores = np.array([confidence[label] for label in extents.ids.tolist()])
        diameters = 2 * np.sqrt(extents.areas / np.pi) * pixel_size.um
        return cls(labels, pixel_size, extents.ids, scores, diameters)

    def select(self, settings: Settings) -> Nuclei:
        """Apply the sensitivity and the size range."""
        least_confidence = np.interp(settings.sensitivity, [0, 0.5, 1], [0.95, 0.6, 0.2])
        kept = (
            (self.confidence >= least_confidence)
            & (self.diameters_um >= settings.min_diameter_um)
            & (self.diameters_um <= settings.max_diameter_um)
        )
        confidence = dict(zip(self.ids[kept].tolist(), self.confidence[kept].tolist(), strict=True))
        return Nuclei(only(self.labels, self.ids[kept]), self.pixel_size, confidence)


def settle_pixel_size(image: Image) -> PixelSize:
    """The scale at which to outline a brightfield image."""
    require_brightfield(image)
    return image.pixel_size or estimate_pixel_size(image, shipped_network())


def prepare_method(image: Image, settings: Settings, pixel_size: PixelSize, edits: StageEdits | None = None) -> Method:
    if settings.method == "network":
        grid = Grid.for_pixel_size(pixel_size.um)
        return NetworkMethod(shipped_network(), grid, settings.thorough)
    return StagesMethod(Calibration(image, pixel_size.um), settings.stages, edits or StageEdits())


def find_candidates(
    image: Image,
    settings: Settings,
    window: Window | None = None,
    regions: "Regions | None" = None,
    progress: Progress = silent,
    edits: StageEdits | None = None,
) -> Candidates:
    pixel_size = settle_pixel_size(image)
    method = prepare_method(image, settings, pixel_size, edits)
    window = window or Window.whole(image.shape)
    return Candidates.of(*outline_tiles(image, method, window, regions, progress), pixel_size)


def segment(
    image: Image | np.ndarray,
    *,
    method: str | None = None,
    pixel_size: float | None = None,
    thorough: bool | None = None,
    settings: Settings | None = None,
    regions: "Regions | None" = None,
    progress: Progress = silent,
) -> Nuclei:
    """Outline every nucleus of a brightfield image, or of an RGB or grey array.

    `pixel_size` is in micrometres, and overrides the image's own; with neither, the scale is
    estimated. `method` ("network" or "stages") and `thorough` override those of `settings`.
    """
    given = {"method": method, "thorough": thorough}
    settings = (settings or Settings()).changed(**{k: v for k, v in given.items() if v is not None})
    image = as_image(image, pixel_size)
    return find_candidates(image, settings, None, regions, progress).select(settings)
