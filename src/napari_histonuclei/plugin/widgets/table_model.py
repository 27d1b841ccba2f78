"""A Qt model over a session's measurements that formats only the cells in sight."""

from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt

from napari_histonuclei.measurement.units import column_in_units
from napari_histonuclei.plugin.session import Session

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

    @property
    def ids(self) -> np.ndarray:
        """Of the rows shown, in their order."""
        return self._columns["label"][self._rows] if self._columns else np.zeros(0, np.uint32)

    def refresh(self) -> None:
        table = self.session and self.session.measuring.table
        self.beginResetModel()
        self._columns = table.columns if table is not None else {}
        self.names, self._rows = [], np.zeros(0, int)
        if self.session and self._columns:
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
            name, descending = self._sorting if self._sorting[0] in self.names else ("label", False)
            keys = self._values(name, rows)
            self._rows = rows[np.argsort(keys)[:: -1 if descending else 1]]
        self.endResetModel()

    def _values(self, name: str, rows: np.ndarray) -> np.ndarray:
        if name not in TEXT_COLUMNS or self.session is None:
            return self._columns[name][rows]
        if name == "class":
            state, ids = self.session.work.state, self._columns["label"][rows].tolist()
            return np.array([state.classes.get(i) or state.predicted.get(i, "") for i in ids], str)
        regions, places = self.session.regions.current, [self._columns[axis][rows] for axis in "yx"]
        return (
            regions.names_at(np.column_stack(places)).astype(str)
            if regions
            else np.full(len(rows), "")
        )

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
        value = self._values(name, self._rows[row : row + 1])[0]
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
