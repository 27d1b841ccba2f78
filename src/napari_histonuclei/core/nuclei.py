"""The result of outlining, whichever method made it."""

from dataclasses import dataclass, field

import numpy as np

from napari_histonuclei.core.labels import label_ids
from napari_histonuclei.core.pixel_size import PixelSize


@dataclass(frozen=True, eq=False)
class Nuclei:
    """A label image (uint32, 0 for background) with what is known of each nucleus, by id.

    `confidence` runs from 0 to 1. `pixel_size` is the scale at which the nuclei were outlined.
    """

    labels: np.ndarray
    pixel_size: PixelSize | None = None
    confidence: dict[int, float] = field(default_factory=dict)
    classes: dict[int, str] = field(default_factory=dict)

    @property
    def ids(self) -> np.ndarray:
        return label_ids(self.labels)

    def __len__(self) -> int:
        return len(self.ids)
