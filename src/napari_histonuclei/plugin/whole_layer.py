"""Hands napari's Save and Duplicate what a layer lacks: its classes, and all beyond its window."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from napari_histonuclei.core.chunked import ChunkedLabels
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import MAX_PIXELS
from napari_histonuclei.correction.work import State
from napari_histonuclei.plugin.layers import LayerData, class_features, placement


@dataclass(eq=False)
class WholeLabels:
    """They become an array only on demand, since our own writers need none."""

    labels: ChunkedLabels
    shown: np.ndarray
    dtype = np.dtype(np.uint32)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if self.labels.shape[0] * self.labels.shape[1] > MAX_PIXELS:
            raise HistonucleiError(
                "These labels are too large for napari to hold. Export them in the Measure dock."
            )
        return np.asarray(self.labels, dtype)

    def __deepcopy__(self, _: Any) -> np.ndarray:
        return np.asarray(self)


def whole_layer_data(layer: Any, state: State, base: Any) -> LayerData:
    """`base` is the image of a layer that holds only a window of it."""
    shown, options, kind = type(layer).as_layer_data_tuple(layer)
    if state.classes or state.predicted:
        options |= {"features": with_classes(layer.features, state), "properties": None}
    if base is None:
        return shown, options, kind
    return WholeLabels(state.labels.copy(), shown), options | placement(base), kind


def with_classes(features: pd.DataFrame, state: State) -> pd.DataFrame:
    """A layer's features, with the present classes in place of any that it came with."""
    classes = pd.DataFrame(class_features(state.all_classes, state.guessed))
    others = features.drop(columns=["class", "guessed"], errors="ignore")
    others = others if "index" in others else others.reset_index()
    return classes.merge(others, "outer", on="index")
