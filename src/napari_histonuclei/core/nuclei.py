"""The result of outlining, whichever method made it."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from napari_histonuclei.core.chunked import Labels, extents_of
from napari_histonuclei.core.labels import as_labels
from napari_histonuclei.core.pixel_size import PixelSize

USUAL_CONFIDENCE = 0.55  # the least that the usual sensitivity keeps
LEAST_CONFIDENCE = 0.2  # and the highest


@dataclass(frozen=True, eq=False)
class Nuclei:
    """A label image (uint32, 0 for background) with what is known of each nucleus, by id.

    `labels` is an array; for a slide too large for one, it is something that slices like one.
    `confidence` runs from 0 to 1. `pixel_size` is the scale at which the nuclei were outlined.
    """

    labels: Labels
    pixel_size: PixelSize | None = None
    confidence: dict[int, float] = field(default_factory=dict, repr=False)
    classes: dict[int, str] = field(default_factory=dict, repr=False)
    guessed: frozenset[int] = field(default=frozenset(), repr=False)  # whose class is a model's

    @property
    def ids(self) -> np.ndarray:
        return extents_of(self.labels).ids

    @property
    def known_um(self) -> float | None:
        return self.pixel_size.known_um if self.pixel_size else None

    def __len__(self) -> int:
        return len(self.ids)


def as_nuclei(source: Nuclei | np.ndarray) -> Nuclei:
    """An array with one value besides 0 is a mask, and each of its patches a nucleus."""
    if isinstance(source, Nuclei):
        return source
    labels = as_labels(np.asarray(source))
    nuclear = labels > 0
    if nuclear.any() and labels.min(where=nuclear, initial=(highest := labels.max())) == highest:
        count, patches = cv2.connectedComponents(nuclear.view(np.uint8))
        labels = patches.view(np.uint32) if count > 2 else labels
    return Nuclei(labels)
