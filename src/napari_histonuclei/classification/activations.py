"""The encoder's activations as maps that can be blurred, resampled and read at points."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from napari_histonuclei.network.runner import Network

STRIDES = (2, 4, 8, 16)


@dataclass(frozen=True, eq=False)
class Maps:
    """`values` is (rows, columns, channels); each cell is `stride` pixels wide."""

    values: np.ndarray
    stride: float

    def _each(self, operation: Callable[[np.ndarray], np.ndarray], stride: float) -> Maps:
        return Maps(np.atleast_3d(operation(self.values)), stride)

    def blurred(self, sigma: float) -> Maps:
        """`sigma` is in cells."""
        side = (2 * round(2.5 * sigma) + 1,) * 2
        return self._each(lambda values: cv2.GaussianBlur(values, side, sigma), self.stride)

    def coarsened(self, stride: int) -> Maps:
        factor = round(stride / self.stride)
        rows, columns = (length // factor for length in self.values.shape[:2])
        cells = self.values[: rows * factor, : columns * factor]
        return Maps(cells.reshape(rows, factor, columns, factor, -1).mean((1, 3)), stride)

    def _between(self, pixels: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        last = self.values.shape[axis] - 1
        place = ((pixels + 0.5) / self.stride - 0.5).clip(0, last)
        low = place.astype(int)
        return low, np.minimum(low + 1, last), (place - low).astype(np.float32)[:, None]

    def at(self, points: np.ndarray) -> np.ndarray:
        """Interpolated at (row, column) pixels: (points, channels)."""
        (top, bottom, down), (left, right, across) = (
            self._between(points[:, n], n) for n in (0, 1)
        )
        upper, lower = (
            self.values[r, left] * (1 - across) + self.values[r, right] * across
            for r in (top, bottom)
        )
        return upper * (1 - down) + lower * down

    def on_grid(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Interpolated at every pair of these rows and columns."""
        top, bottom, down = self._between(rows, 0)
        left, right, across = self._between(columns, 1)
        lines = self.values[top]
        if down.any():
            lines += (self.values[bottom] - lines) * down[..., None]
        cells = lines[:, left]
        if across.any():
            cells += (lines[:, right] - cells) * across
        return cells


def encode(network: Network, rgb: np.ndarray, shrunk_by: int = 1) -> dict[int, Maps]:
    """Each of the encoder's levels, by its stride in `rgb`. Positions are in the unshrunk image."""
    return {
        stride: Maps(np.ascontiguousarray(level.transpose(1, 2, 0)), stride * shrunk_by)
        for stride, level in zip(STRIDES, network.activations(rgb), strict=True)
    }
