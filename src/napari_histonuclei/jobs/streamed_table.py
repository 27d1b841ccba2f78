"""An image's table in parts, so that a slide's is never whole in memory."""

from pathlib import Path

import numpy as np

from napari_histonuclei.core.chunked import Labels, boxes_of
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.parallel import Workers
from napari_histonuclei.core.progress import Progress
from napari_histonuclei.files.shelf import Shelf
from napari_histonuclei.measurement.measurer import Columns, Measurer, join_columns, no_columns
from napari_histonuclei.measurement.neighbourhood import (
    AVERAGED,
    FARTHEST_UM,
    measure_neighbourhood,
)
from napari_histonuclei.stains.chromatin import ChromatinSettings

PART_ROWS = 20_000
_OF_NEIGHBOURS = ("label", "x", "y", *AVERAGED)


class StreamedTable:
    """At least one part. Each holds nuclei that lie near one another, in order of id."""

    def __init__(
        self,
        image: Image,
        labels: Labels,
        chromatin: ChromatinSettings,
        folder: Path | None,
        workers: Workers,
        progress: Progress,
    ) -> None:
        measurer = Measurer.of(image, labels, chromatin)
        batches = measurer.batches(labels, boxes_of(labels))
        self._shelf = Shelf(folder, measurer, batches, workers, progress)
        self._scale_um = measurer.scale_um
        self._windows = np.array([batch.window for batch in batches]).reshape(-1, 4)
        self._parts: list[list[int]] = [[]]  # the numbers of their batches
        rows = 0
        for number, batch in enumerate(batches):
            if rows >= PART_ROWS:
                self._parts.append([])
                rows = 0
            self._parts[-1].append(number)
            rows += len(batch.ids)

    def __len__(self) -> int:
        return len(self._parts)

    def part(self, number: int) -> Columns:
        own = self._parts[number]
        part = join_columns([no_columns(), *map(self._shelf.get, own)])
        among = join_columns(
            [{name: part[name] for name in _OF_NEIGHBOURS}]
            + [self._shelf.get(other, _OF_NEIGHBOURS) for other in self._around(own)]
        )
        return part | measure_neighbourhood(part, self._scale_um, among)

    def _around(self, own: list[int]) -> list[int]:
        """The other batches that can hold a neighbour of a nucleus in these."""
        starts, ends = self._windows[:, :2], self._windows[:, 2:] + FARTHEST_UM / self._scale_um
        near = np.zeros(len(starts), bool)
        for number in own:
            near |= ((starts <= ends[number]) & (starts[number] <= ends)).all(1)
        near[own] = False
        return np.flatnonzero(near).tolist()
