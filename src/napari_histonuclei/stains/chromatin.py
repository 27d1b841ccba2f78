"""Heterochromatin and euchromatin: the dark and the bright pixels of nuclei (Kurmi et al. 3.2)."""

import cv2
import numpy as np

from napari_histonuclei.core.chunked import ChunkedLabels, Labels, keys_in, window_of
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.settings import SettingsModel, setting
from napari_histonuclei.core.window import Window
from napari_histonuclei.stains.separation import to_grey

MOST_TILES = 64  # that the threshold is taken from
HETEROCHROMATIN, EUCHROMATIN = 1, 2
CHROMATIN_COLOURS = {HETEROCHROMATIN: (20, 40, 160), EUCHROMATIN: (255, 190, 0)}


class ChromatinSettings(SettingsModel):
    threshold_factor: float = setting(
        1.0,
        "Threshold factor",
        "Multiplies Otsu's threshold of the nuclear pixels. Higher gives more heterochromatin.",
        ge=0.5,
        le=2,
    )


def image_threshold(image: Image, labels: Labels, settings: ChromatinSettings) -> int:
    """The brightest grey that is still heterochromatin, from the pixels inside an image's nuclei."""
    if isinstance(labels, ChunkedLabels):
        keys = sorted(labels.chunks)
    else:
        keys = [
            key
            for key in keys_in(Window.whole(labels.shape))
            if labels[window_of(key).slices].any()
        ]
    if not keys:
        return 127
    tiles = [window_of(key).clipped(image.shape) for key in keys[:: len(keys) // MOST_TILES + 1]]
    nuclear = np.concatenate([to_grey(image.read(tile))[labels[tile.slices] > 0] for tile in tiles])
    otsu, _ = cv2.threshold(nuclear.reshape(1, -1), 0, 1, cv2.THRESH_OTSU)
    return min(255, int(otsu * settings.threshold_factor))


def split_chromatin(grey: np.ndarray, labels: np.ndarray, threshold: int) -> np.ndarray:
    """An image of HETEROCHROMATIN and EUCHROMATIN, with 0 outside the nuclei."""
    return ((grey > threshold) + np.uint8(HETEROCHROMATIN)) * (labels > 0)
