"""Measurements that follow edits, measuring again only what an edit can have changed."""

import numpy as np

from napari_histonuclei.core.chunked import ChunkedLabels
from napari_histonuclei.core.labels import label_ids
from napari_histonuclei.core.progress import Progress, silent
from napari_histonuclei.core.window import Window
from napari_histonuclei.measurement.measurer import Columns, Measurer
from napari_histonuclei.measurement.neighbourhood import FARTHEST_UM, measure_neighbourhood

SPARE_ROWS = 1024


class LiveTable:
    """Rows are in no order. Spare ones at the end save copying every column for each edit."""

    def __init__(self, measurer: Measurer, columns: Columns) -> None:
        self.measurer = measurer
        self.is_lent = False
        self._count = len(columns["label"])
        self._store = {name: np.pad(values, (0, SPARE_ROWS)) for name, values in columns.items()}

    def __len__(self) -> int:
        return self._count

    @property
    def columns(self) -> Columns:
        """Views, which the next update changes."""
        return {name: values[: self._count] for name, values in self._store.items()}

    def lend(self) -> Columns:
        """Columns that stay as they are, for another thread. The next update works on a copy."""
        self.is_lent = True
        return self.columns

    def copy(self) -> LiveTable:
        return LiveTable(self.measurer, self.columns)

    def affected(
        self, labels: ChunkedLabels, windows: list[Window], reshaped: np.ndarray
    ) -> np.ndarray:
        """The reshaped nuclei, and those near enough to a changed window for their rings to differ."""
        around = {window.grown(self.measurer.reach).clipped(labels.shape) for window in windows}
        return np.unique(np.concatenate([reshaped, *(label_ids(labels[w.slices]) for w in around)]))

    def update(self, labels: ChunkedLabels, ids: np.ndarray, progress: Progress = silent) -> None:
        """Measure these nuclei again, dropping those that are gone, and then their neighbourhoods."""
        if self.is_lent:
            self._store, self.is_lent = self.copy()._store, False
        fresh = self.measurer.measure(labels, labels.extents(ids), progress=progress)
        old = np.flatnonzero(np.isin(self.columns["label"], ids, kind="sort"))
        y, x = (np.concatenate([self._store[axis][old], fresh[axis]]) for axis in "yx")
        self._remove(old)
        self._append(fresh)
        if len(y):
            self._update_neighbourhoods(Window.around(y, x))

    def _remove(self, rows: np.ndarray) -> None:
        remaining = self._count - len(rows)
        holes, movers = (
            rows[rows < remaining],
            np.setdiff1d(np.arange(remaining, self._count), rows),
        )
        for values in self._store.values():
            values[holes] = values[movers]
        self._count = remaining

    def _append(self, columns: Columns) -> None:
        end = self._count + len(columns["label"])
        if (lacking := end - len(self._store["label"])) > 0:
            self._store = {n: np.pad(v, (0, lacking + SPARE_ROWS)) for n, v in self._store.items()}
        for name, values in columns.items():
            self._store[name][self._count : end] = values
        self._count = end

    def _update_neighbourhoods(self, changed: Window) -> None:
        reach = int(FARTHEST_UM / self.measurer.scale_um) + 1
        columns = self.columns
        context = np.flatnonzero(changed.grown(2 * reach).holds(columns["y"], columns["x"]))
        nearby = {name: values[context] for name, values in columns.items()}
        affected = changed.grown(reach).holds(nearby["y"], nearby["x"])
        for name, values in measure_neighbourhood(nearby, self.measurer.scale_um).items():
            columns[name][context[affected]] = values[affected]


def in_order_of_id(columns: Columns) -> Columns:
    order = np.argsort(columns["label"])
    return {name: values[order] for name, values in columns.items()}
