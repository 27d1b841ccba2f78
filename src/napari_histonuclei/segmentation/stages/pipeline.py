"""Runs the stages in order, and again only from the first whose input has changed."""

from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from napari_histonuclei.core.image import Image
from napari_histonuclei.core.window import Window
from napari_histonuclei.segmentation.grid import CELL, Grid
from napari_histonuclei.segmentation.patches import patch_windows
from napari_histonuclei.segmentation.stages.boundaries import (
    Boundaries,
    find_edges,
    trace_boundaries,
)
from napari_histonuclei.segmentation.stages.edits import StageEdits
from napari_histonuclei.segmentation.stages.regions import cut_regions
from napari_histonuclei.segmentation.stages.seeds import (
    Seeds,
    find_seeds,
    otsu_thresholds,
    seed_maps,
)
from napari_histonuclei.segmentation.stages.settings import StageSettings
from napari_histonuclei.segmentation.stages.stains import (
    StainModel,
    Stains,
    fit_stains,
    separate_stains,
)


class Latest:
    """Remembers each step's last result, and what it was computed from."""

    def __init__(self) -> None:
        self._results: dict[str, tuple[Hashable, Any]] = {}

    def get[Result](self, step: str, inputs: Hashable, compute: Callable[[], Result]) -> Result:
        known = self._results.get(step)
        if known is None or known[0] != inputs:
            known = self._results[step] = inputs, compute()
        return known[1]


class Calibration:
    """The stains and thresholds of a whole image, estimated from patches of it."""

    def __init__(self, image: Image, pixel_size_um: float) -> None:
        self.grid = Grid.for_pixel_size(pixel_size_um)
        self.pixel_um = pixel_size_um / self.grid.zoom
        windows = patch_windows(image, image.sample(256), self.grid, 128, 12)
        self._mosaic = np.hstack([self.grid.read(image, window) for window in windows])
        self._latest = Latest()

    def stains(self, settings: StageSettings) -> StainModel:
        own = settings.stains
        sample = np.ascontiguousarray(self._mosaic[::3, ::3])
        inputs = own.vectors, own.haematoxylin, own.eosin
        return self._latest.get("stains", inputs, lambda: fit_stains(sample, own))

    def thresholds(self, settings: StageSettings) -> list[float]:
        def compute() -> list[float]:
            stains = separate_stains(self._mosaic, self.stains(settings), settings.stains)
            return otsu_thresholds(seed_maps(stains.preprocessed, settings.seeds, self.pixel_um))

        return self._latest.get("thresholds", (settings.stains, settings.seeds.of_maps), compute)


class StageRun:
    """The stages of one aligned window. All results but the nuclei are in working pixels."""

    def __init__(self, calibration: Calibration, rgb: np.ndarray, window: Window) -> None:
        self.calibration, self.rgb, self.window = calibration, rgb, window
        self.working_window = Window(*(edge // calibration.grid.step * CELL for edge in window))
        self._latest = Latest()

    def stains(self, settings: StageSettings) -> Stains:
        def compute() -> Stains:
            return separate_stains(self.rgb, self.calibration.stains(settings), settings.stains)

        return self._latest.get("stains", settings.stains, compute)

    def seeds(self, settings: StageSettings) -> Seeds:
        stains, pixel_um = self.stains(settings), self.calibration.pixel_um

        def compute() -> Seeds:
            make_maps = partial(seed_maps, stains.preprocessed, settings.seeds, pixel_um)
            maps = self._latest.get("maps", (stains, settings.seeds.of_maps), make_maps)
            return find_seeds(maps, self.calibration.thresholds(settings), settings.seeds, pixel_um)

        return self._latest.get("seeds", (stains, settings.seeds), compute)

    def _cut(self, settings: StageSettings, edits: StageEdits) -> np.ndarray:
        seeds = self.seeds(settings)

        def compute() -> np.ndarray:
            points, pinned = edits.apply_to_seeds(seeds.points, self.working_window)
            pixel_um = self.calibration.pixel_um
            darkness = seeds.maps.darkness
            return cut_regions(darkness, seeds.mask, points, pinned, settings.regions, pixel_um)

        inputs = seeds, settings.regions, edits.added, edits.deleted
        return self._latest.get("regions", inputs, compute)

    def regions(self, settings: StageSettings, edits: StageEdits) -> np.ndarray:
        return edits.apply_to_regions(self._cut(settings, edits), self.working_window)

    def boundaries(self, settings: StageSettings, edits: StageEdits) -> Boundaries:
        seeds = self.seeds(settings)

        def compute() -> Boundaries:
            darkness, own, pixel_um = (
                seeds.maps.darkness,
                settings.boundaries,
                self.calibration.pixel_um,
            )
            of_darkness = settings.stains, settings.seeds.black, settings.seeds.knee
            corf_inputs = of_darkness, own.corf_sigma_um, own.corf_radius_um, own.corf_threshold
            with ThreadPoolExecutor(1) as beside:  # the edges do not wait for the regions
                edges = beside.submit(
                    self._latest.get,
                    "edges",
                    corf_inputs,
                    partial(find_edges, darkness, own, pixel_um),
                )
                regions = self.regions(settings, edits)
            traced = trace_boundaries(
                darkness, regions, own, pixel_um, self.window.shape, edges.result()
            )
            # What the user seeded or painted is a nucleus, however faint.
            points, pinned = edits.apply_to_seeds(seeds.points, self.working_window)
            places = np.rint(points[pinned]).astype(int).clip(0, np.array(regions.shape) - 1)
            traced.confidence[regions[tuple(places.T)]] = 1
            traced.confidence[self._cut(settings, edits).max() + 1 :] = 1
            return traced

        inputs = seeds, settings.regions, settings.boundaries, edits
        return self._latest.get("boundaries", inputs, compute)


@dataclass(frozen=True)
class StagesMethod:
    calibration: Calibration
    settings: StageSettings
    edits: StageEdits
    margin: ClassVar[int] = 128
    tile_growth: ClassVar[float] = 1

    @property
    def grid(self) -> Grid:
        return self.calibration.grid

    def outline(self, rgb: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
        traced = StageRun(self.calibration, rgb, window).boundaries(self.settings, self.edits)
        return traced.labels, traced.confidence
