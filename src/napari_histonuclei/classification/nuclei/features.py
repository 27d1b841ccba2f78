"""What describes a nucleus: its measurements, and the activations at it and around it."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from napari_histonuclei.classification.activations import STRIDES, encode
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.parallel import LOCAL, Workers
from napari_histonuclei.core.progress import Progress, silent
from napari_histonuclei.core.window import Window
from napari_histonuclei.measurement.measurer import Columns
from napari_histonuclei.measurement.units import column_in_units
from napari_histonuclei.network.runner import ENCODER_WIDTHS, Network
from napari_histonuclei.segmentation.grid import Grid
from napari_histonuclei.segmentation.tiles import TILE

MARGIN = 160  # working pixels: the encoder's reach and the blur's
ACTIVATION_NAMES = [
    f"network level {depth}, {where}"
    for depth, width in enumerate(ENCODER_WIDTHS, 1)
    for where in ("at the nucleus", "around it")
    for _ in range(width)
]


def measured_names(columns: Columns) -> list[str]:
    """Position and id say nothing of a class that would hold in another image."""
    return [name for name in columns if name not in ("label", "x", "y")]


def measured_features(columns: Columns, names: Sequence[str], scale_um: float) -> np.ndarray:
    return np.column_stack([columns[n] * column_in_units(n, scale_um)[1] for n in names]).astype(
        np.float32
    )


def activations_at(
    network: Network,
    image: Image,
    scale_um: float,
    points: np.ndarray,
    workers: Workers = LOCAL,
    progress: Progress = silent,
) -> np.ndarray:
    """For each (row, column), in half precision, since a slide has a million."""
    grid = Grid.for_pixel_size(scale_um)
    tile = (points // (TILE / grid.zoom)).astype(int) @ [1 << 32, 1]
    order = np.argsort(tile, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(tile[order])) + 1) if len(order) else []
    result = np.empty((len(points), len(ACTIVATION_NAMES)), np.float16)
    found = workers.map(
        partial(_activations, network, image, grid), [points[g] for g in groups], progress
    )
    for group, values in zip(groups, found, strict=True):
        result[group] = values
    return result


def _activations(network: Network, image: Image, grid: Grid, points: np.ndarray) -> np.ndarray:
    window = grid.surround(Window.around(*points.T), MARGIN, image.shape)
    levels = encode(network, grid.read(image, window))
    places = (points - window.origin + 0.5) * grid.zoom - 0.5
    views = (
        view
        for stride in STRIDES
        for view in (
            levels[stride].blurred(max(4 / stride, 0.3)),
            levels[stride].coarsened(16).blurred(1.5),
        )
    )
    return np.hstack([view.at(places) for view in views]).astype(np.float16)
