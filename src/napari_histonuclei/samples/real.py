"""Real tissue from scikit-image."""

from skimage import data

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import Image


def ihc() -> Image:
    """Colonic glands in haematoxylin and DAB. It ships with scikit-image."""
    return Image([data.immunohistochemistry()], "ihc")


def skin() -> Image:
    """Skin in H&E at 10x. scikit-image downloads it on first use."""
    try:
        return Image([data.skin()], "skin")
    except OSError as error:
        raise HistonucleiError(
            "The skin sample is downloaded on first use, and the download failed. "
            "Connect to the internet, or open the synthetic or the ihc sample."
        ) from error
