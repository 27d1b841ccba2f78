"""Label images on disk."""

from pathlib import Path

import numpy as np
import tifffile

from napari_histonuclei.core.errors import HistonucleiError, reading
from napari_histonuclei.core.labels import as_labels
from napari_histonuclei.files.atomic import atomic_file
from napari_histonuclei.files.images import read_plane


def read_labels(path: Path) -> np.ndarray:
    """A label image with its ids as they are stored."""
    with reading(path, "a label image"):
        if path.suffix.lower() in (".jpg", ".jpeg"):
            raise HistonucleiError("JPEG alters pixel values, so it cannot hold labels.")
        pixels, _ = read_plane(path, indices=True)
        if pixels.ndim == 3:
            colours = pixels[..., :3] if pixels.shape[2] > 2 else pixels[..., :1]
            if (colours != colours[..., :1]).any():
                raise HistonucleiError("it is a colour picture, not an id for each nucleus.")
            pixels = colours[..., 0]
        return as_labels(pixels)


def write_labels(path: Path, labels: np.ndarray, pixel_size_um: float | None = None) -> None:
    """Write a compressed TIFF in strips, which ImageJ and QuPath both open."""
    resolution = (
        {"resolution": (1e4 / pixel_size_um,) * 2, "resolutionunit": "centimeter"}
        if pixel_size_um
        else {}
    )
    with atomic_file(path) as file:
        tifffile.imwrite(file, labels, compression="zlib", compressionargs={"level": 1}, **resolution)
