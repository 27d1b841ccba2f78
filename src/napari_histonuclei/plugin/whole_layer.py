"""Hands napari's Save and Duplicate all of a layer's labels, where it holds only a window."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_histonuclei.core.chunked import ChunkedLabels
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import MAX_PIXELS
from napari_histonuclei.plugin.layers import LayerData, placement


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


def whole_layer_data(layer: Any, base: Any, labels: ChunkedLabels) -> LayerData:
    shown, options, kind = type(layer).as_layer_data_tuple(layer)
    return WholeLabels(labels.copy(), shown), options | placement(base), kind
