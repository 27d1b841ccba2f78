"""Refuses images whose nuclei are bright on dark."""

import numpy as np

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.window import Window


def require_brightfield(image: Image) -> None:
    """Raise unless light comes through most of some part of the image.

    Asking only for a part lets through brightfield images with a wide black border.
    """
    sample = image.sample(96)
    brightness = np.maximum(np.maximum(sample[..., 0], sample[..., 1]), sample[..., 2])
    darkest, middle, brightest = np.percentile(brightness, [5, 50, 99.9])
    dark = min(0.4 * brightest, 80)
    if middle >= dark or brightest - darkest < 10:
        return
    blocks = Window.whole(brightness.shape).tiles(16)
    lit = [np.percentile(brightness[block.slices], 10) >= dark for block in blocks]
    if np.mean(lit) < 0.08:
        raise HistonucleiError(
            f"{image.title}: bright objects on a dark background, as in a fluorescence image. "
            "Nuclei can be outlined only in brightfield images such as H&E."
        )
