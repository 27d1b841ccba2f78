"""What each stage gives for one window, under the names that users see."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_histonuclei.core.chunked import Labels
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.window import Window
from napari_histonuclei.segmentation.settings import Settings
from napari_histonuclei.segmentation.stages.edits import StageEdits
from napari_histonuclei.segmentation.stages.pipeline import StageRun
from napari_histonuclei.segmentation.stages.stains import StainModel
from napari_histonuclei.segmentation.tiles import Candidates
from napari_histonuclei.stains.chromatin import image_threshold, split_chromatin
from napari_histonuclei.stains.separation import to_grey


@dataclass(frozen=True, eq=False)
class StageViews:
    """Each layer's array starts at the window's corner, and comes with the width of its pixels."""

    window: Window
    working_window: Window
    stain_model: StainModel
    layers: dict[str, tuple[np.ndarray, float]]


def view_stages(
    image: Image, run: StageRun, settings: Settings, edits: StageEdits, nuclei: Labels | None
) -> StageViews:
    """Chromatin and the localized image are of `nuclei`, or if there are none, of the stages' own."""
    stages, grid = settings.stages, run.calibration.grid
    window = run.window.clipped(image.shape)
    inside, shown = (
        window.within(run.window).slices,
        tuple(slice(round(n * grid.zoom) or 1) for n in window.shape),
    )
    stains, seeds, traced = run.stains(stages), run.seeds(stages), run.boundaries(stages, edits)
    um = run.calibration.pixel_um * grid.zoom
    found = Candidates.of(window, window, traced.labels[inside], traced.confidence, um).select(
        settings
    )[0]
    rgb = image.read(window)
    if nuclei is None:
        labels, threshold = (
            found,
            image_threshold(Image([rgb], image.name), found, stages.chromatin),
        )
    else:
        labels, threshold = nuclei[window.slices], image_threshold(image, nuclei, stages.chromatin)
    preprocessed = cv2.resize(stains.preprocessed, run.window.shape[::-1])[inside]
    working = {
        "haematoxylin": stains.haematoxylin,
        "eosin": stains.eosin,
        "preprocessed": stains.preprocessed,
        "enhanced grey": 1 - seeds.maps.darkness,
        "DoG": seeds.maps.dog,
        "HLoG": seeds.maps.hlog,
        "combined mask": seeds.mask.view(np.uint8),
        "cut regions": run.regions(stages, edits),
        "CORF": traced.corf,
    }
    full_size = {
        "stage nuclei": found,
        "localized": preprocessed * (labels > 0)[..., None],
        "chromatin": split_chromatin(to_grey(rgb), labels, threshold),
    }
    layers = {name: (values[shown], 1 / grid.zoom) for name, values in working.items()}
    layers["seeds"] = edits.apply_to_seeds(seeds.points, run.working_window)[0], 1 / grid.zoom
    layers |= {name: (values, 1.0) for name, values in full_size.items()}
    return StageViews(window, run.working_window, run.calibration.stains(stages), layers)
