"""Writes what each stage sees, as pictures."""

from pathlib import Path

import cv2
import numpy as np

from napari_histonuclei.core.chunked import Labels, extents_of
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.palette import COLOURS
from napari_histonuclei.core.pixel_size import PixelSize
from napari_histonuclei.core.window import Window
from napari_histonuclei.files.images import write_picture
from napari_histonuclei.files.overlay import OUTLINE_COLOUR, draw_outlines
from napari_histonuclei.measurement.measurer import Measurer
from napari_histonuclei.segmentation.settings import Settings
from napari_histonuclei.segmentation.stages.edits import StageEdits
from napari_histonuclei.segmentation.stages.pipeline import Calibration, StageRun
from napari_histonuclei.segmentation.stages.stains import localize
from napari_histonuclei.stains.chromatin import CHROMATIN_COLOURS, split_chromatin
from napari_histonuclei.stains.separation import to_grey

LARGEST_SIDE = 4096  # of a larger image, the middle is pictured


def stage_pictures(
    image: Image, pixel_size: PixelSize, settings: Settings, labels: Labels
) -> dict[str, np.ndarray]:
    """8-bit pictures at full resolution. The last three show `labels`, whichever method made them."""
    calibration = Calibration(image, pixel_size.um)
    shown = Window.whole(image.shape).middle(LARGEST_SIDE)
    window = shown.aligned(calibration.grid.step)
    run = StageRun(calibration, calibration.grid.read(image, window), window)
    stages, edits = settings.stages, StageEdits()
    stains, seeds = run.stains(stages), run.seeds(stages)

    def enlarged(values: np.ndarray) -> np.ndarray:
        how = cv2.INTER_LINEAR if values.dtype.kind == "f" else cv2.INTER_NEAREST_EXACT
        if values.dtype.kind == "f":
            values = cv2.convertScaleAbs(values.clip(0), alpha=255 / max(np.percentile(values, 99.8), 0.05))
        return cv2.resize(values, window.shape[::-1], interpolation=how)[shown.within(window).slices]

    rgb, nuclei, preprocessed = image.read(shown), labels[shown.slices], enlarged(stains.preprocessed)
    marked = rgb.copy()
    for y, x in np.rint((seeds.points + 0.5) / calibration.grid.zoom - shown.within(window).origin):
        cv2.circle(marked, (int(x), int(y)), 2, OUTLINE_COLOUR, cv2.FILLED)
    regions = run.regions(stages, edits)
    threshold = Measurer.of(image, labels, extents_of(labels), stages.chromatin).chromatin_threshold
    chromatin = split_chromatin(to_grey(rgb), nuclei, threshold)
    return {
        "haematoxylin": enlarged(stains.haematoxylin),
        "eosin": enlarged(stains.eosin),
        "preprocessed": preprocessed,
        "enhanced-grey": enlarged(1 - seeds.maps.darkness),
        "dog": enlarged(seeds.maps.dog),
        "hlog": enlarged(seeds.maps.hlog),
        "combined-mask": enlarged(seeds.mask * np.uint8(255)),
        "seeds": marked,
        "regions": enlarged(np.array(COLOURS, np.uint8)[regions % len(COLOURS)] * (regions > 0)[..., None]),
        "corf": enlarged(run.boundaries(stages, edits).corf),
        "nuclei": draw_outlines(rgb, nuclei),
        "localized": localize(preprocessed, nuclei),
        "chromatin": np.array([(255, 255, 255), *CHROMATIN_COLOURS.values()], np.uint8)[chromatin],
    }


def save_stage_pictures(
    folder: Path, image: Image, pixel_size: PixelSize, settings: Settings, labels: Labels
) -> None:
    for number, (name, picture) in enumerate(stage_pictures(image, pixel_size, settings, labels).items(), 1):
        write_picture(folder / f"{number:02}-{name}.png", picture)
