"""Real tissue, from scikit-image and from OpenSlide's test data."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pooch
from skimage import data

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import Image

SLIDE_URL = "https://openslide.cs.cmu.edu/download/openslide-testdata/Aperio/CMU-1-Small-Region.svs"
SLIDE_SHA256 = "ed92d5a9f2e86df67640d6f92ce3e231419ce127131697fbbce42ad5e002c8a7"


@contextmanager
def _downloading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:  # pooch gives the second for a wrong checksum
        raise HistonucleiError(
            f"The {name} sample is downloaded on first use, and the download failed. "
            "Connect to the internet, or open the synthetic or the colon sample."
        ) from error


def ihc() -> Image:
    """Colonic glands in haematoxylin and DAB. It ships with scikit-image."""
    return Image([data.immunohistochemistry()], "ihc")


def skin() -> Image:
    """Skin in H&E at 10x."""
    with _downloading("skin"):
        return Image([data.skin()], "skin")


def download_slide() -> Path:
    """A small public-domain Aperio slide of skin in H&E at 20x."""
    with _downloading("slide"):
        folder = pooch.os_cache("napari-histonuclei")
        return Path(pooch.retrieve(SLIDE_URL, SLIDE_SHA256, Path(SLIDE_URL).name, folder))
