"""A Qt model over a session's measurements that formats only the cells in sight."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt

from napari_histonuclei.core.progress import Progress, silent
from napari_histonuclei.measurement.live_table import LiveTable
from napari_histonuclei.measurement.measurer import Columns
from napari_histonuclei.measurement.units import column_in_units
from napari_histonuclei.plugin.measuring import LONG_TABLE
from napari_histonuclei.plugin.session import Session
from napari_histonuclei.plugin.task import Task

ROOT = QModelIndex()
TEXT_COLUMNS = ("class", "region")


class NucleusTableModel(QAbstractTableModel):
    """`kept` is a column in pixels with the lowest and highest value of the rows to show."""

    def __init__(self) -> None:
        super().__init__()
        self.session: Session | None = None
        self.kept: tuple[str, float, float] | None = None
        self.names: list[str] = []
        self._columns: dict[str, np.ndarray] = {}
        self._rows = np.zeros(0, int)
        self._sorting = "label", False
        self._sorter = Task(self)

    @property
    def ids(self) -> np.ndarray:
        """Of the rows shown, in their order."""
        return self._columns["label"][self._rows] if self._columns else np.zeros(0, np.uint32)

    def refresh(self) -> None:
        table = self.session and self.session.measuring.table
        self._sorter.cancel()
        self.beginResetModel()
        self._columns = table.columns if table is not None else {}
        self.names, self._rows = [], np.zeros(0, int)
        if self.session and table is not None:
            state = self.session.work.state
            has = {
                "class": state.classes or state.predicted,
                "region": self.session.regions.current,
            }
            self.names = [
                "label",
                *(name for name in TEXT_COLUMNS if has[name]),
                *list(self._columns)[1:],
            ]
            rows = np.arange(len(self._columns["label"]))
            if self.kept:
                name, low, high = self.kept
                rows = rows[(self._columns[name] >= low) & (self._columns[name] <= high)]
            self._rows = rows
            self._put_in_order(table)
        self.endResetModel()

    def _put_in_order(self, table: LiveTable) -> None:
        """A long table is slow to sort by text, so it stands unsorted until that is done."""
        name, descending = self._sorting if self._sorting[0] in self.names else ("label", False)
        is_slow = name in TEXT_COLUMNS and len(self._rows) > LONG_TABLE
        rows, values_of = self._rows, self._reader(name, table.lend() if is_slow else self._columns)

        def job(_: Progress) -> np.ndarray:
            keys = values_of(rows)
            keys = pd.factorize(keys, sort=True)[0] if name in TEXT_COLUMNS else keys
            return rows[np.argsort(keys)[:: -1 if descending else 1]]

        def take(ordered: np.ndarray) -> None:
            self.beginResetModel()
            self._rows = ordered
            self.endResetModel()

        if is_slow:
            self._sorter.start("Sorting", job, take)
        else:
            self._rows = job(silent)

    def _reader(self, name: str, columns: Columns) -> Callable[[np.ndarray], np.ndarray]:
        """Gives a column's values in some rows, in any thread."""
        if name not in TEXT_COLUMNS or self.session is None:
            return columns[name].take
        state, regions = self.session.work.state, self.session.regions.current

        def texts(rows: np.ndarray) -> np.ndarray:
            if name == "region" and regions:
                return regions.names_at(np.column_stack([columns[axis][rows] for axis in "yx"]))
            ids = columns["label"][rows].tolist()
            own = (state.classes.get(i) or state.predicted.get(i, "") for i in ids)
            return np.fromiter(own, object) if name == "class" else np.full(len(rows), "")

        return texts

    def _title_and_factor(self, column: int) -> tuple[str, float]:
        return column_in_units(
            self.names[column], self.session.image.known_um if self.session else None
        )

    def rowCount(self, parent: QModelIndex = ROOT) -> int:
        return len(self._rows)

    def columnCount(self, parent: QModelIndex = ROOT) -> int:
        return len(self.names)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        name, row = self.names[index.column()], index.row()
        value = self._reader(name, self._columns)(self._rows[row : row + 1])[0]
        if name == "label" or name in TEXT_COLUMNS:
            return str(value)
        value = value * self._title_and_factor(index.column())[1]
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        is_title = role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole)
        is_column = orientation == Qt.Orientation.Horizontal and section < len(self.names)
        return self._title_and_factor(section)[0] if is_title and is_column else None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if 0 <= column < len(self.names):
            self._sorting = self.names[column], order == Qt.SortOrder.DescendingOrder
            self.refresh()
