"""Keeps an open image's activations, so that a click or an edit computes only what is new."""

import numpy as np

from napari_histonuclei.classification.nuclei.features import ACTIVATION_NAMES, activations_at
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.progress import Progress, silent
from napari_histonuclei.network.runner import Network


class KnownActivations:
    """They depend only on where a nucleus lies, so they are kept by position."""

    def __init__(self, network: Network, scale_um: float) -> None:
        self.network, self.scale_um = network, scale_um
        self._keys = np.zeros(0, complex)
        self._values = np.zeros((0, len(ACTIVATION_NAMES)), np.float16)

    def at(self, image: Image, points: np.ndarray, progress: Progress = silent) -> np.ndarray:
        keys = points @ [1, 1j]
        places = np.searchsorted(self._keys, keys)
        is_new = np.append(self._keys, np.nan)[places] != keys
        if is_new.any():
            fresh = activations_at(
                self.network, image, self.scale_um, points[is_new], progress=progress
            )
            self._keys, order = np.unique(np.append(self._keys, keys[is_new]), return_index=True)
            self._values = np.vstack([self._values, fresh])[order]
            places = np.searchsorted(self._keys, keys)
        return self._values[places]
