"""What each stage gives for one window, under the names that users see."""

from collections.abc import Callable
from functools import cached_property

import cv2
import numpy as np

from napari_histonuclei.core.chunked import Labels
from napari_histonuclei.core.image import Image
from napari_histonuclei.segmentation.settings import Settings
from napari_histonuclei.segmentation.stages.edits import StageEdits
from napari_histonuclei.segmentation.stages.pipeline import StageRun
from napari_histonuclei.segmentation.tiles import Candidates
from napari_histonuclei.stains.chromatin import image_threshold, split_chromatin
from napari_histonuclei.stains.separation import to_grey


class StageViews:
    """A layer is worked out when it is asked for, so an early stage need not wait for later ones.

    Chromatin and the localized image are of `nuclei`, or if there are none, of the stages' own.
    """

    def __init__(
        self,
        image: Image,
        run: StageRun,
        settings: Settings,
        edits: StageEdits,
        nuclei: Labels | None,
    ) -> None:
        self._image, self._run, self._settings = image, run, settings
        self.grid = run.calibration.grid
        self._edits = edits.on(self.grid)
        self._nuclei = nuclei
        self.window, self.working_window = run.window.clipped(image.shape), run.working_window
        self._inside = self.window.within(run.window).slices
        self.stain_model = run.calibration.stains(settings.stages)

    def layer(self, name: str) -> tuple[np.ndarray, float]:
        """An array that starts at the window's corner, and the width of its pixels."""
        run, stages, edits = self._run, self._settings.stages, self._edits
        full_size = {
            "stage nuclei": lambda: self._found,
            "localized": self._localized,
            "chromatin": self._chromatin,
        }
        working: dict[str, Callable[[], np.ndarray]] = {
            "haematoxylin": lambda: run.stains(stages).haematoxylin,
            "eosin": lambda: run.stains(stages).eosin,
            "preprocessed": lambda: run.stains(stages).preprocessed,
            "enhanced grey": lambda: 1 - run.seeds(stages).maps.darkness,
            "DoG": lambda: run.seeds(stages).maps.dog,
            "HLoG": lambda: run.seeds(stages).maps.hlog,
            "combined mask": lambda: run.seeds(stages).mask.view(np.uint8),
            "cut regions": lambda: run.regions(stages, edits),
            "CORF": lambda: run.boundaries(stages, edits).corf,
        }
        zoom = self.grid.zoom
        if name in full_size:
            return full_size[name](), 1.0
        height, width = (round(length * zoom) or 1 for length in self.window.shape)
        if name == "seeds":
            seeds = edits.apply_to_seeds(run.seeds(stages).points, run.working_window)[0]
            return seeds[(seeds < (height, width)).all(1)], 1 / zoom
        return working[name]()[:height, :width], 1 / zoom

    @cached_property
    def _found(self) -> np.ndarray:
        traced = self._run.boundaries(self._settings.stages, self._edits)
        um = self._run.calibration.pixel_um * self.grid.zoom
        labels = traced.labels[self._inside]
        candidates = Candidates.of(self.window, self.window, labels, traced.confidence, um)
        return candidates.select(self._settings)[0]

    @cached_property
    def _labels(self) -> np.ndarray:
        return self._found if self._nuclei is None else self._nuclei[self.window.slices]

    def _localized(self) -> np.ndarray:
        preprocessed = self._run.stains(self._settings.stages).preprocessed
        enlarged = cv2.resize(preprocessed, self._run.window.shape[::-1])[self._inside]
        return enlarged * (self._labels > 0)[..., None]

    def _chromatin(self) -> np.ndarray:
        rgb, own = self._image.read(self.window), self._settings.stages.chromatin
        if self._nuclei is None:
            threshold = image_threshold(Image([rgb], self._image.name), self._found, own)
        else:
            threshold = image_threshold(self._image, self._nuclei, own)
        return split_chromatin(to_grey(rgb), self._labels, threshold)
