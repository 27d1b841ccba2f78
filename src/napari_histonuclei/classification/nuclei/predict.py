"""Applies a classifier of nuclei."""

from collections.abc import Iterable

import numpy as np

from napari_histonuclei.classification.model import Model
from napari_histonuclei.classification.nuclei.features import activations_at, measured_features
from napari_histonuclei.classification.scale import scale_for_model
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.parallel import LOCAL, Workers
from napari_histonuclei.core.progress import Progress, portion, silent
from napari_histonuclei.measurement.measurer import Columns

ROWS = 20_000  # whose features are held at once


def nucleus_probabilities(
    model: Model, columns: Columns, activations: np.ndarray, scale_um: float
) -> np.ndarray:
    if missing := set(model.about.columns) - set(columns):
        raise HistonucleiError(
            f"The model needs measurements that this release lacks: {', '.join(missing)}."
        )
    measured = measured_features(columns, model.about.columns, scale_um)
    starts = range(0, max(len(measured), 1), ROWS)
    return np.concatenate(
        [
            model.probabilities(np.hstack([measured[n : n + ROWS], activations[n : n + ROWS]]))
            for n in starts
        ]
    )


def classify_parts(
    model: Model,
    image: Image,
    parts: Iterable[Columns],
    total: int,
    workers: Workers = LOCAL,
    progress: Progress = silent,
) -> dict[int, str]:
    """The class of each of the `total` nuclei in the parts of an image's table."""
    model.require("nuclei")
    classes: dict[int, str] = {}
    um, names = scale_for_model(image, model), np.array(model.about.classes, object)
    for columns in parts:
        if count := len(columns["label"]):
            step = portion(progress, len(classes) / total, (len(classes) + count) / total)
            points = np.column_stack([columns["y"], columns["x"]])
            activations = activations_at(model.network, image, um, points, workers, step)
            best = nucleus_probabilities(model, columns, activations, um).argmax(1)
            classes.update(zip(columns["label"].tolist(), names[best].tolist(), strict=True))
    return classes
