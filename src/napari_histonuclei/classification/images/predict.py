"""Applies a classifier of images. A larger image is judged field by field."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from napari_histonuclei.classification.images.features import feature_row, image_features
from napari_histonuclei.classification.model import Model
from napari_histonuclei.classification.scale import scale_for_model
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.parallel import LOCAL, Workers
from napari_histonuclei.core.progress import Progress, silent
from napari_histonuclei.core.window import Window
from napari_histonuclei.files.shelf import Arrays, Shelf
from napari_histonuclei.segmentation.brightfield import require_brightfield
from napari_histonuclei.segmentation.tiles import is_glass

ONE_FIELD = 3  # an image of up to this many fields is judged whole
SMALLEST_FIELD = 128  # pixels


@dataclass(frozen=True, eq=False)
class ImagePrediction:
    """`heat` is (rows, columns, classes), in squares `field` pixels wide; NaN where no nuclei lie.

    The image's probabilities are the fields' mean, weighted by their nuclei.
    """

    probabilities: dict[str, float]
    heat: np.ndarray
    field: int

    @property
    def class_name(self) -> str:
        return max(self.probabilities, key=self.probabilities.__getitem__)


def classify_image(
    model: Model,
    image: Image,
    workers: Workers = LOCAL,
    progress: Progress = silent,
    folder: Path | None = None,
) -> ImagePrediction:
    """`folder` keeps the finished fields, and gives back those of a stopped run."""
    model.require("images")
    require_brightfield(image)
    um, (height, width) = scale_for_model(image, model), image.shape
    field = max(SMALLEST_FIELD, round((model.about.field_of_view_um or 0) / um))
    if height * width <= ONE_FIELD * field**2:
        field = max(height, width)
    # Fields at the far edges move inwards, so that each is whole.
    tops, lefts = (
        [max(0, min(start, n - field)) for start in range(0, n, field)] for n in image.shape
    )
    windows = [Window(y, x, y + field, x + field).clipped(image.shape) for y in tops for x in lefts]
    shelf = Shelf(folder, partial(_judge, model, image, um), windows, workers, progress)
    judged = np.array([arrays["judged"] for arrays in shelf])
    weights, odds = judged[:, 0], judged[:, 1:]
    if not weights.any():
        raise HistonucleiError(
            f"{image.title}: it shows no nuclei, so there is nothing to classify."
        )
    mean = np.average(odds, axis=0, weights=weights)
    heat = np.where(weights[:, None] > 0, odds, np.nan).reshape(len(tops), len(lefts), -1)
    return ImagePrediction(dict(zip(model.about.classes, mean.tolist(), strict=True)), heat, field)


def _judge(model: Model, image: Image, um: float, window: Window) -> Arrays:
    """The field's density of nuclei, then its probability of each class."""
    if is_glass(image, window, 4 / um):
        return {"judged": np.zeros(1 + len(model.about.classes))}
    features = image_features(image.read(window), um, model.about.recipe, model.network)
    density = features["values"][features["names"] == "image density_per_mm2"][0]
    odds = model.probabilities(feature_row(features, model.codebook)[None])[0]
    return {"judged": np.array([density, *odds], float)}
