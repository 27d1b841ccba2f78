"""Writes what each stage sees, as pictures."""

from pathlib import Path

import cv2
import numpy as np

from napari_histonuclei.core.chunked import Labels
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.palette import COLOURS
from napari_histonuclei.core.pixel_size import PixelSize
from napari_histonuclei.core.window import Window
from napari_histonuclei.files.images import write_picture
from napari_histonuclei.files.overlay import OUTLINE_COLOUR, draw_outlines
from napari_histonuclei.segmentation.settings import Settings
from napari_histonuclei.segmentation.stages.edits import StageEdits
from napari_histonuclei.segmentation.stages.pipeline import Calibration, StageRun
from napari_histonuclei.segmentation.stages.views import StageViews
from napari_histonuclei.stains.chromatin import CHROMATIN_COLOURS

LARGEST_SIDE = 4096  # of a larger image, the middle is pictured


def stage_pictures(
    image: Image, pixel_size: PixelSize, settings: Settings, labels: Labels
) -> dict[str, np.ndarray]:
    """8-bit pictures at full resolution. The last three show `labels`, whichever method made them."""
    calibration = Calibration(image, pixel_size.um)
    window = Window.whole(image.shape).middle(LARGEST_SIDE).aligned(calibration.grid.step)
    run = StageRun(calibration, calibration.grid.read(image, window), window)
    views = StageViews(image, run, settings, StageEdits(), labels)

    def layer(name: str) -> np.ndarray:
        return views.layer(name)[0]

    def enlarged(values: np.ndarray) -> np.ndarray:
        if values.dtype.kind == "f":
            values = cv2.convertScaleAbs(
                values.clip(0), alpha=255 / max(np.percentile(values, 99.8), 0.05)
            )
        return cv2.resize(values, views.window.shape[::-1])

    rgb, regions = image.read(views.window), layer("cut regions")
    marked = rgb.copy()
    for y, x in (layer("seeds") + 0.5) / calibration.grid.zoom:
        cv2.circle(marked, (int(x), int(y)), 2, OUTLINE_COLOUR, cv2.FILLED)
    maps = ("haematoxylin", "eosin", "preprocessed", "enhanced grey", "DoG", "HLoG")
    return {
        **{name.lower().replace(" ", "-"): enlarged(layer(name)) for name in maps},
        "combined-mask": enlarged(layer("combined mask") * np.uint8(255)),
        "seeds": marked,
        "regions": enlarged(
            np.array(COLOURS, np.uint8)[regions % len(COLOURS)] * (regions > 0)[..., None]
        ),
        "corf": enlarged(layer("CORF")),
        "nuclei": draw_outlines(rgb, labels[views.window.slices]),
        "localized": layer("localized"),
        "chromatin": np.array([(255, 255, 255), *CHROMATIN_COLOURS.values()], np.uint8)[
            layer("chromatin")
        ],
    }


def save_stage_pictures(
    folder: Path, image: Image, pixel_size: PixelSize, settings: Settings, labels: Labels
) -> None:
    for number, (name, picture) in enumerate(
        stage_pictures(image, pixel_size, settings, labels).items(), 1
    ):
        write_picture(folder / f"{number:02}-{name}.png", picture)
