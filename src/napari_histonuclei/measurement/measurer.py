"""Measures nuclei tile by tile, so that memory stays small and an edit costs only its tile."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from napari_histonuclei.core.chunked import SIDE, Excerpt, Labels, boxes_of
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.labels import Boxes, Extents
from napari_histonuclei.core.parallel import LOCAL, Workers
from napari_histonuclei.core.progress import Progress, silent
from napari_histonuclei.core.window import Window
from napari_histonuclei.measurement.pixels import NucleusPixels
from napari_histonuclei.measurement.shape import measure_shape
from napari_histonuclei.measurement.staining import cytoplasm_rings, measure_staining
from napari_histonuclei.measurement.texture import measure_texture
from napari_histonuclei.stains.chromatin import ChromatinSettings, image_threshold
from napari_histonuclei.stains.separation import to_grey

RING_UM = 3
ASSUMED_UM = 0.25  # sets the ring's width and the neighbourhood's radius where no size is known

type Columns = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Batch:
    """Some nuclei, and the labels of a window that holds them and their rings."""

    ids: np.ndarray
    window: Window
    labels: Excerpt


@dataclass(frozen=True)
class Measurer:
    """An image with the one thing that its measurements share: the chromatin threshold."""

    image: Image
    chromatin_threshold: int

    @classmethod
    def of(cls, image: Image, labels: Labels, settings: ChromatinSettings) -> Measurer:
        if labels.shape != image.shape:
            raise HistonucleiError(
                f"{image.title} is {image.shape[1]} × {image.shape[0]} pixels, but its labels are "
                f"{labels.shape[1]} × {labels.shape[0]}."
            )
        return cls(image, image_threshold(image, labels, settings))

    @property
    def scale_um(self) -> float:
        return self.image.known_um or ASSUMED_UM

    @property
    def reach(self) -> int:
        """How far from a nucleus another can lie and still take part of its ring."""
        return int(2 * RING_UM / self.scale_um) + 3

    def batches(self, labels: Labels, boxes: Boxes) -> list[Batch]:
        """The nuclei in groups of near neighbours, each with the labels that it needs."""
        batches = []
        for ids, held in boxes.groups(2 * SIDE if self.image.is_slide else SIDE):
            window = held.grown(self.reach).clipped(labels.shape)
            batches.append(Batch(ids, window, Excerpt.of(labels, window)))
        return batches

    def measure(
        self,
        labels: Labels,
        extents: Extents,
        workers: Workers = LOCAL,
        progress: Progress = silent,
    ) -> Columns:
        """Every column but the neighbourhood's, in pixels, for these nuclei in order of id."""
        parts = workers.map(self, self.batches(labels, extents.as_boxes()), progress)
        return join_columns([no_columns(), *parts])

    def __call__(self, batch: Batch) -> Columns:
        ids, window, nearby = batch.ids, batch.window, batch.labels.read()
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
def no_columns() -> Columns:
    """A table of no nuclei. It takes its names and types from a one-pixel nucleus."""
    labels = np.ones((1, 1), np.uint32)
    measurer = Measurer(Image([labels.astype(np.uint8)], "example"), 0)
    (batch,) = measurer.batches(labels, boxes_of(labels))
    return {name: values[:0] for name, values in measurer(batch).items()}
