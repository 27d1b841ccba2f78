"""The result of outlining, whichever method made it."""

from dataclasses import dataclass, field

import numpy as np

from napari_histonuclei.core.chunked import Labels, extents_of
from napari_histonuclei.core.labels import as_labels
from napari_histonuclei.core.pixel_size import PixelSize

USUAL_CONFIDENCE = 0.55  # the least that the usual sensitivity keeps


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

    def __len__(self) -> int:
        return len(self.ids)


def as_nuclei(source: Nuclei | np.ndarray) -> Nuclei:
    return source if isinstance(source, Nuclei) else Nuclei(as_labels(np.asarray(source)))
