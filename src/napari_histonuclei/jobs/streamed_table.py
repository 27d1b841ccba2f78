"""An image's table in parts, so that a slide's is never whole in memory."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from napari_histonuclei.core.chunked import Labels, extents_of
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.parallel import Workers
from napari_histonuclei.core.progress import Progress
from napari_histonuclei.jobs.shelf import Shelf
from napari_histonuclei.measurement.measurer import Columns, Measurer, join_columns, no_columns
from napari_histonuclei.measurement.neighbourhood import AVERAGED, measure_neighbourhood
from napari_histonuclei.stains.chromatin import ChromatinSettings

PART_ROWS = 20_000
_GATHERED = ("label", "x", "y", "heterochromatin_area_px2", *AVERAGED)


class StreamedTable:
    """`brief` has the few columns that need every nucleus at once: neighbourhood and summary."""

    def __init__(
        self,
        image: Image,
        labels: Labels,
        chromatin: ChromatinSettings,
        folder: Path | None,
        workers: Workers,
        progress: Progress,
    ) -> None:
        extents = extents_of(labels)
        measurer = Measurer.of(image, labels, chromatin)
        self._shelf = Shelf(folder, measurer, measurer.batches(labels, extents), workers, progress)
        nothing = {name: no_columns()[name] for name in _GATHERED}
        gathered = join_columns([nothing, *self._shelf.gather(_GATHERED)])
        self._neighbourhood = measure_neighbourhood(gathered, measurer.scale_um)
        self.brief = gathered | self._neighbourhood

    def __iter__(self) -> Iterator[Columns]:
        """At least one part. Each holds nuclei that lie near one another, in order of id."""
        pending, rows = [no_columns()], 0
        for batch in self._shelf:
            if rows >= PART_ROWS:
                yield self._completed(pending)
                pending, rows = [], 0
            pending.append(batch)
            rows += len(batch["label"])
        yield self._completed(pending)

    def _completed(self, batches: list[Columns]) -> Columns:
        part = join_columns(batches)
        rows = np.searchsorted(self.brief["label"], part["label"])
        return part | {name: values[rows] for name, values in self._neighbourhood.items()}
