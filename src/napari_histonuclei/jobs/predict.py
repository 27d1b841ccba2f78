"""Applies a model of any kind to one image."""

from dataclasses import replace
from os import PathLike

import numpy as np

from napari_histonuclei.classification.images.predict import ImagePrediction, classify_image
from napari_histonuclei.classification.model import Model, Trained, open_model
from napari_histonuclei.classification.nuclei.predict import classify_nuclei, name_classes
from napari_histonuclei.classification.pixels.predict import PixelPrediction, classify_pixels
from napari_histonuclei.classification.scale import scale_for_model
from napari_histonuclei.core.image import Image, as_image
from napari_histonuclei.core.nuclei import Nuclei, as_nuclei
from napari_histonuclei.core.progress import Progress, portion, silent
from napari_histonuclei.measurement.table import measure_all
from napari_histonuclei.segmentation.outline import segment


def predict(
    model: Model | Trained | str | PathLike[str],
    image: Image | np.ndarray,
    nuclei: Nuclei | np.ndarray | None = None,
    *,
    pixel_size: float | None = None,
    progress: Progress = silent,
) -> ImagePrediction | Nuclei | PixelPrediction:
    """A model of nuclei gives the nuclei back with classes; it outlines them if none are given."""
    if isinstance(model, Trained):
        model = model.model
    elif not isinstance(model, Model):
        model = open_model(model)
    image = as_image(image, pixel_size)
    if model.about.kind == "images":
        return classify_image(model, image, progress=progress)
    if model.about.kind == "pixels":
        return classify_pixels(model, image, progress=progress)
    if nuclei is None:
        nuclei = segment(image, progress=portion(progress, 0, 0.4))
    else:
        nuclei = as_nuclei(nuclei)
        image = image.with_pixel_size(pixel_size or nuclei.known_um)
    columns = measure_all(image, nuclei.labels, progress=portion(progress, 0.4, 0.6))[1]
    um, rest = scale_for_model(image, model), portion(progress, 0.6, 1)
    classes = name_classes(
        model, columns, classify_nuclei(model, image, um, columns, progress=rest)
    )
    return replace(nuclei, classes=classes, guessed=frozenset(classes))
