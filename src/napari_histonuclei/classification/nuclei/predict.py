"""Applies a classifier of nuclei."""

import numpy as np

from napari_histonuclei.classification.model import Model
from napari_histonuclei.classification.nuclei.features import activations_at, measured_features
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.parallel import LOCAL, Workers
from napari_histonuclei.core.progress import Progress, silent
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


def classify_nuclei(
    model: Model,
    image: Image,
    scale_um: float,
    columns: Columns,
    workers: Workers = LOCAL,
    progress: Progress = silent,
) -> np.ndarray:
    """Each row's class, as its place among the model's."""
    model.require("nuclei")
    if not len(columns["label"]):
        return np.zeros(0, int)
    points = np.column_stack([columns["y"], columns["x"]])
    activations = activations_at(model.network, image, scale_um, points, workers, progress)
    return nucleus_probabilities(model, columns, activations, scale_um).argmax(1)


def name_classes(model: Model, columns: Columns, places: np.ndarray) -> dict[int, str]:
    names = np.array(model.about.classes, object)[places]
    return dict(zip(columns["label"].tolist(), names.tolist(), strict=True))
