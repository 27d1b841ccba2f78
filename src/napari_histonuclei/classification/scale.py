"""The scale of a set of images. Estimating it for each would erase the size of their nuclei."""

from collections.abc import Callable, Sequence

import numpy as np

from napari_histonuclei.classification.model import Model
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.pixel_size import PixelSize
from napari_histonuclei.network.runner import shipped_network
from napari_histonuclei.segmentation.scale import estimate_pixel_size

PROBED_IMAGES = 15
STEPS_PER_DOUBLING = 3  # estimates are rounded, so that one more image leaves cached features valid
MISMATCH = 3  # beyond this ratio, nuclear size cannot explain the difference


def scale_of_set(openers: Sequence[Callable[[], Image]]) -> PixelSize:
    """The median pixel size of some of the images: as stated if any state one, else estimated."""
    probed = [opener() for opener in openers[:: len(openers) // PROBED_IMAGES + 1]]
    stated = [image.pixel_size for image in probed if image.pixel_size and image.known_um]
    if stated:
        return sorted(stated, key=lambda size: size.um)[len(stated) // 2]
    median = np.median([estimate_pixel_size(image, shipped_network()).um for image in probed])
    steps = np.round(np.log2(median) * STEPS_PER_DOUBLING)
    return PixelSize(float(2 ** (steps / STEPS_PER_DOUBLING)), "estimate")


def scale_for_model(image: Image, model: Model) -> float:
    """An image with no pixel size is taken to be like the training images, unless it clearly is not."""
    trained_at = model.about.scale_um or 1
    if image.known_um:
        return image.known_um
    seen = estimate_pixel_size(image, model.network, trained_at)
    if not 1 / MISMATCH < seen.um / trained_at < MISMATCH:
        raise HistonucleiError(
            f"{image.title}: it has no pixel size and looks like {seen.magnification:.0f}x, but the "
            f"model was trained at about {10 / trained_at:.0f}x. Give the image's pixel size."
        )
    return trained_at
