"""Measures nuclei tile by tile, so that memory stays small and an edit costs only its tile."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.progress import Progress, silent, tracked
from napari_histonuclei.core.window import Window
from napari_histonuclei.measurement.pixels import NucleusPixels
from napari_histonuclei.measurement.shape import measure_shape
from napari_histonuclei.measurement.staining import cytoplasm_rings, measure_staining
from napari_histonuclei.measurement.texture import measure_texture
from napari_histonuclei.stains.chromatin import ChromatinSettings, chromatin_threshold
from napari_histonuclei.stains.separation import to_grey

RING_UM = 3
ASSUMED_UM = 0.25  # sets the ring's width and the neighbourhood's radius where no size is known
TILE = 512
WORKERS = 4

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Measurer:
    """An image with the one thing that its measurements share: the chromatin threshold."""

    image: Image
    chromatin_threshold: int

    @classmethod
    def of(cls, image: Image, labels: np.ndarray, settings: ChromatinSettings) -> Measurer:
        if labels.shape != image.shape:
            raise HistonucleiError(
                f"{image.title} is {image.shape[1]} × {image.shape[0]} pixels, but its labels are "
                f"{labels.shape[1]} × {labels.shape[0]}."
            )
        tiles = Window.whole(image.shape).tiles(4 * TILE)
        nuclear = [to_grey(image.read(tile))[labels[tile.slices] > 0] for tile in tiles]
        return cls(image, chromatin_threshold(np.concatenate(nuclear), settings))

    @property
    def pixel_size_um(self) -> float | None:
        return self.image.pixel_size.known_um if self.image.pixel_size else None

    @property
    def scale_um(self) -> float:
        return self.pixel_size_um or ASSUMED_UM

    @property
    def reach(self) -> int:
        """How far from a nucleus another can lie and still take part of its ring."""
        return int(2 * RING_UM / self.scale_um) + 3

    def measure(
        self, labels: Any, ids: np.ndarray, boxes: np.ndarray, progress: Progress = silent
    ) -> Columns:
        """Every column but the neighbourhood's, in pixels, for these nuclei in order of id."""
        if not len(ids):
            return {name: values[:0] for name, values in _example_columns().items()}
        tile = boxes[:, 0] // TILE << 32 | boxes[:, 1] // TILE
        order = np.argsort(tile, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(tile[order])) + 1)
        pool = ThreadPoolExecutor(WORKERS)
        try:
            jobs = [pool.submit(self._measure_group, labels, ids[g], boxes[g]) for g in groups]
            return join_columns([job.result() for job in tracked(jobs, progress)])
        finally:
            pool.shutdown(cancel_futures=True)

    def _measure_group(self, labels: Any, ids: np.ndarray, boxes: np.ndarray) -> Columns:
        bounds = Window(*boxes[:, :2].min(0).tolist(), *boxes[:, 2:].max(0).tolist())
        window = bounds.grown(self.reach).clipped(self.image.shape)
        nearby = np.asarray(labels[window.slices])
        rings = cytoplasm_rings(nearby, RING_UM / self.scale_um)
        rgb = np.pad(self.image.read(window), ((1, 1), (1, 1), (0, 0)))
        nuclei = NucleusPixels(np.pad(nearby, 1), ids)
        y, x = (nuclei.centroids + window.origin - 1).T
        return {
            "label": nuclei.ids.astype(np.uint32),
            "x": x,
            "y": y,
            **measure_shape(nuclei),
            **measure_texture(nuclei, to_grey(rgb), self.chromatin_threshold),
            **measure_staining(nuclei, NucleusPixels(np.pad(rings, 1), ids), rgb),
        }


def join_columns(parts: list[Columns]) -> Columns:
    """One table from several, in order of id."""
    order = np.argsort(np.concatenate([part["label"] for part in parts]))
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}


@cache
def _example_columns() -> Columns:
    """The columns of a one-pixel nucleus, from which an empty table takes its names and types."""
    measurer = Measurer(Image([np.zeros((1, 1), np.uint8)], "example"), 0)
    return measurer.measure(np.ones((1, 1), np.uint32), np.ones(1), np.array([[0, 0, 1, 1]]))
