"""Keeps an image's table in step with its nuclei, measuring only what an edit has changed."""

from collections.abc import Callable

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_histonuclei.core.chunked import ChunkedLabels
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.progress import Progress, silent
from napari_histonuclei.core.window import Window
from napari_histonuclei.correction.work import Change, Work
from napari_histonuclei.measurement.live_table import LiveTable
from napari_histonuclei.measurement.table import measure_all
from napari_histonuclei.plugin.task import Task, delay
from napari_histonuclei.stains.chromatin import ChromatinSettings

IN_PLACE_PIXELS = 100_000  # changes within a box of this area are not worth a thread and a copy
LONG_TABLE = 20_000  # more rows than this are copied and sorted off the window's thread


class Measuring(QObject):
    """Nothing is measured until something asks for the table."""

    measured = Signal()

    def __init__(
        self, owner: QObject, work: Work, inputs: Callable[[], tuple[Image, ChromatinSettings]]
    ) -> None:
        super().__init__(owner)
        self.table: LiveTable | None = None
        self.last_measured: np.ndarray | None = None  # the ids, after a small edit
        self.task = Task(self)
        self._work, self._inputs = work, inputs
        self._stale: list[Change] = []
        self._is_wanted = False
        self._waiting: list[Callable[[LiveTable], None]] = []
        self._pause = delay(self, self._catch_up)
        self.task.failed.connect(self._give_up)
        self.task.abandoned.connect(self._give_up)
        work.listeners.append(self._on_change)

    @property
    def is_current(self) -> bool:
        return self.table is not None and not self._stale and not self.task.is_running

    def request(self, then: Callable[[LiveTable], None] | None = None) -> None:
        """Start measuring if need be, and call `then` once the table is up to date."""
        self._is_wanted = True
        if then:
            self._waiting.append(then)
        self._catch_up()

    def start_afresh(self) -> None:
        """For a new pixel size or chromatin threshold, which changes every row."""
        self.task.cancel()
        self.table = self.last_measured = None
        self.measured.emit()
        self._pause.start(200)

    def close(self) -> None:
        if self._waiting:
            self.task.failed.emit("The layer went before it was measured, so that was not done.")

    def _give_up(self) -> None:
        self._waiting.clear()
        self._is_wanted = self.table is not None  # or each edit would start it all again

    def _on_change(self, change: Change) -> None:
        if change.windows and (self.table is not None or self.task.is_running):
            self._stale.append(change)
        # The edit is drawn first. A run's tiles come in a stream, and are measured after it.
        self._pause.start(80 if _is_small([change]) else 200)

    def _catch_up(self) -> None:
        if not self._is_wanted or self.task.is_running:
            return
        if self.table is not None and _is_small(self._stale) and not _is_slow_to_change(self.table):
            changes, self._stale = self._stale, []
            self.last_measured = _update(self.table, self._work.labels, changes)
            self.measured.emit()
        if self.table is not None and not self._stale:
            waiting, self._waiting = self._waiting, []
            for then in waiting:
                then(self.table)
            return
        labels, table, stale = self._work.labels.copy(), self.table, list(self._stale)
        image, chromatin = self._inputs()

        def job(progress: Progress) -> LiveTable:
            if table is not None and 2 * sum(len(change.reshaped) for change in stale) < len(table):
                _update(updated := table.copy(), labels, stale, progress)
                return updated
            return LiveTable(*measure_all(image, labels, chromatin, progress=progress))

        def take(result: LiveTable) -> None:
            self.table, self._stale = result, self._stale[len(stale) :]
            self.last_measured = None
            self.measured.emit()

        self.task.start("Measuring", job, take, self._catch_up)


def _windows(changes: list[Change]) -> list[Window]:
    return [window for change in changes for window in change.windows]


def _is_small(changes: list[Change]) -> bool:
    windows = _windows(changes)
    return bool(windows) and Window.enclosing(windows).area < IN_PLACE_PIXELS


def _is_slow_to_change(table: LiveTable) -> bool:
    return table.is_lent and len(table) > LONG_TABLE


def _update(
    table: LiveTable, labels: ChunkedLabels, changes: list[Change], progress: Progress = silent
) -> np.ndarray:
    """Measure again the nuclei that the changes affect, and return their ids."""
    reshaped = np.concatenate([change.reshaped for change in changes])
    ids = table.affected(labels, _windows(changes), reshaped)
    table.update(labels, ids, progress)
    return ids
