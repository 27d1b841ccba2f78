"""Runs a method on one tile. Each nucleus belongs to the one tile that holds its centroid."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import cv2
import numpy as np

from napari_histonuclei.core.image import Image
from napari_histonuclei.core.labels import Runs, find_runs, largest_pieces, paint_runs, run_extents
from napari_histonuclei.core.nuclei import LEAST_CONFIDENCE, USUAL_CONFIDENCE
from napari_histonuclei.core.window import Window
from napari_histonuclei.segmentation.grid import Grid
from napari_histonuclei.segmentation.settings import Settings

if TYPE_CHECKING:
    from napari_histonuclei.core.regions import Regions

TILE = 1024  # working pixels
GLASS_VIEW = 10  # working pixels to one of the coarse view, in which a nucleus still shows
GLASS_RANGE = 10  # grey levels


class Method(Protocol):
    """A way to outline, with everything that depends on the whole image already settled."""

    @property
    def grid(self) -> Grid: ...

    @property
    def margin(self) -> int:
        """How many working pixels around a tile can change its nuclei."""

    @property
    def tile_growth(self) -> float:
        """How much wider than TILE its memory lets a tile be."""

    def outline(self, rgb: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Take a window's working pixels; give full-size labels and a confidence for each id."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """All that might be a nucleus of the tile `core`, numbered from 0, as runs within `window`."""

    core: Window
    window: Window
    runs: Runs
    confidence: np.ndarray
    diameters_um: np.ndarray
    centroids: np.ndarray

    @classmethod
    def of(
        cls, core: Window, window: Window, labels: np.ndarray, confidence: np.ndarray, um: float
    ) -> Candidates:
        runs = largest_pieces(find_runs(labels))
        extents = run_extents(runs).moved(window.origin)
        owned = core.holds(*extents.centroids.T)
        ids = extents.ids[owned]
        kept = np.isin(runs.ids, ids)
        numbered = np.searchsorted(ids, runs.ids), *runs[1:]
        runs = Runs(*(values[kept].astype(np.uint16) for values in numbered))
        diameters = 2 * np.sqrt(extents.areas[owned] / np.pi) * um
        return cls(core, window, runs, confidence[ids], diameters, extents.centroids[owned])

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Candidates:
        core, window, runs, *others = arrays.values()
        return cls(Window(*core.tolist()), Window(*window.tolist()), Runs(*runs), *others)

    def select(
        self, settings: Settings, regions: Regions | None = None, first_id: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Apply the sensitivity, size range and regions.

        Returns the window's labels, numbered on from `first_id`, and their confidence in order.
        """
        least_confidence = np.interp(
            settings.sensitivity, [0, 0.5, 1], [0.95, USUAL_CONFIDENCE, LEAST_CONFIDENCE]
        )
        kept = (
            (self.confidence >= least_confidence)
            & (self.diameters_um >= settings.min_diameter_um)
            & (self.diameters_um <= settings.max_diameter_um)
        )
        if regions is not None:
            kept &= regions.allow(self.centroids)
        ids = (np.cumsum(kept) + first_id - 1) * kept
        labels = paint_runs(self.runs._replace(ids=ids[self.runs.ids]), self.window.shape)
        return labels, self.confidence[kept]


def outline_tile(image: Image, method: Method, pixel_size_um: float, core: Window) -> Candidates:
    padded = method.grid.surround(core, method.margin, image.shape)
    window = padded.clipped(image.shape)
    if is_glass(image, window, GLASS_VIEW / method.grid.zoom):
        return Candidates.of(core, core, np.zeros((1, 1), np.uint32), np.zeros(1), pixel_size_um)
    labels, confidence = method.outline(method.grid.read(image, padded), padded)
    return Candidates.of(
        core, window, labels[window.within(padded).slices], confidence, pixel_size_um
    )


def is_glass(image: Image, window: Window, coarseness: float) -> bool:
    """Whether a coarse view is featureless. One faint nucleus is enough to make it tissue."""
    view = cv2.blur(image.glance(window, coarseness / 2)[..., 1], (2, 2))
    return int(view.max()) - int(view.min()) < GLASS_RANGE
