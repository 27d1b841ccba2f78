"""Small inputs with known answers."""

import numpy as np
import tifffile
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

IDS = st.sampled_from([0, 0, 1, 2, 3, 70_000, 2**32 - 1])
label_images = arrays(np.uint32, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=IDS)


def discs(shape, *circles):
    """Labels from 1 for each (row, column, radius); earlier ones lie on top."""
    rows, columns = np.indices(shape)
    labels = np.zeros(shape, np.uint32)
    for label, (row, column, radius) in reversed(list(enumerate(circles, 1))):
        labels[np.hypot(rows - row, columns - column) <= radius] = label
    return labels


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def write_pyramid(path, rgb, um=0.25):
    options = {"tile": (128, 128), "photometric": "rgb", "compression": "zlib"}
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(
            rgb, subifds=1, resolution=(1e4 / um,) * 2, resolutionunit="centimeter", **options
        )
        tiff.write(rgb[::4, ::4], subfiletype=1, **options)
    return path


def treat_as_slides(monkeypatch, above=100_000):
    """Let a small file take the path of a slide, in several tiles."""
    # The source goes last, or a module first imported here would keep the low limit for good.
    for name in ("files.slides", "files.polygons", "classification.pixels.predict", "core.image"):
        monkeypatch.setattr(f"napari_histonuclei.{name}.SLIDE_PIXELS", above)
    monkeypatch.setattr("napari_histonuclei.segmentation.outline.TILE", 160)
