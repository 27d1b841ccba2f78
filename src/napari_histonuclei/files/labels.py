"""Label images on disk."""

from pathlib import Path

import cv2
import numpy as np
import tifffile

from napari_histonuclei.core.chunked import ChunkedLabels, Labels
from napari_histonuclei.core.colour import has_alpha
from napari_histonuclei.core.errors import HistonucleiError, reading
from napari_histonuclei.core.image import MAX_PIXELS
from napari_histonuclei.core.labels import as_labels
from napari_histonuclei.files.atomic import atomic_file
from napari_histonuclei.files.images import read_plane
from napari_histonuclei.files.label_zarr import read_label_zarr, write_label_zarr

LABEL_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".zarr")


def read_labels(path: Path) -> Labels:
    """A label image with its ids as they are stored."""
    with reading(path, "a label image"):
        if path.is_dir():
            return read_label_zarr(path)
        if path.suffix.lower() in (".jpg", ".jpeg"):
            raise HistonucleiError("JPEG alters pixel values, so it cannot hold labels.")
        pixels, _ = read_plane(path, indices=True)
        if pixels.ndim == 3:
            colours = pixels[..., :3] if pixels.shape[2] > 2 else pixels[..., :1]
            if (colours != colours[..., :1]).any():
                raise HistonucleiError("it is a colour picture, not an id for each nucleus.")
            pixels = (
                _seen(colours[..., 0], pixels[..., -1]) if has_alpha(pixels) else colours[..., 0]
            )
        return as_labels(pixels)


def _seen(grey: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """What is clear is background, and black marks on it are marks."""
    if alpha.all() or not alpha.any():
        return grey
    seen = grey * (alpha > 0)
    return seen if seen.any() else alpha > alpha.max() / 2


def on_black(labels: np.ndarray) -> np.ndarray:
    """A mask whose one value fills most of it and of its rim, round holes, has black nuclei."""
    rim = np.r_[labels[0], labels[-1], labels[:, 0], labels[:, -1]]
    if min(np.count_nonzero(x) / x.size for x in (rim, labels)) <= 0.5:
        return labels
    black = labels == 0
    is_mask = np.all(black | (labels == labels.max()))
    walled = np.pad(black, 1, constant_values=True).view(np.uint8)
    has_holes = cv2.connectedComponents(walled)[0] > 2
    return black.astype(np.uint32) if is_mask and has_holes else labels


def write_labels(path: Path, labels: Labels, pixel_size_um: float | None = None) -> None:
    """Write an OME-Zarr if the name ends in .zarr, else a compressed TIFF that ImageJ opens."""
    if path.suffix.lower() == ".zarr":
        write_label_zarr(path, ChunkedLabels.of(labels), pixel_size_um)
        return
    if labels.shape[0] * labels.shape[1] > MAX_PIXELS:
        raise HistonucleiError(f"{path}: labels this large need a name that ends in .zarr.")
    resolution = (
        {"resolution": (1e4 / pixel_size_um,) * 2, "resolutionunit": "centimeter"}
        if pixel_size_um
        else {}
    )
    with atomic_file(path) as file:
        tifffile.imwrite(
            file, np.asarray(labels), compression="zlib", compressionargs={"level": 1}, **resolution
        )
