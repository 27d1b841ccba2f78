"""The table of nuclei, linked both ways with the canvas."""

from collections.abc import Generator
from typing import Any

import numpy as np
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from napari_histonuclei.correction.tools import nuclei_along
from napari_histonuclei.plugin.layers import to_pixels
from napari_histonuclei.plugin.session import Session
from napari_histonuclei.plugin.widgets.gestures import CLICK_PIXELS
from napari_histonuclei.plugin.widgets.table_model import NucleusTableModel


class NucleusTable(QTableView):
    picked = Signal(object)  # the label of a row; it can be too large for a C int

    def __init__(self) -> None:
        super().__init__()
        self.rows = NucleusTableModel()
        self.selected_label = 0
        self._layer: Any = None
        self._is_following = False
        self._titles: list[Any] = []
        self.setModel(self.rows)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.horizontalHeader().setSortIndicator(0, Qt.SortOrder.AscendingOrder)
        self.horizontalHeader().setHighlightSections(
            False
        )  # which would ask every row if it is selected
        self.setSortingEnabled(True)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.setMinimumHeight(140)
        self.selectionModel().currentRowChanged.connect(self._on_row)
        self.rows.modelReset.connect(self._on_reset)

    def show_session(self, session: Session | None) -> None:
        if self._layer is not None:
            self._layer.mouse_drag_callbacks.remove(self._on_press)
        self.rows.session, self.rows.kept, self.selected_label = session, None, 0
        self._layer = session.view.layer if session else None
        if self._layer is not None:
            self._layer.mouse_drag_callbacks.append(self._on_press)
        self.rows.refresh()

    def select(self, label: int, scroll: bool = True) -> None:
        self.selected_label, self._is_following = label, True
        for row in np.flatnonzero(self.rows.ids == label):
            self.setAutoScroll(False)
            self.selectRow(int(row))
            self.setAutoScroll(True)
            if scroll:
                self.verticalScrollBar().setValue(max(0, int(row) - 3))
        self._is_following = False

    def _on_reset(self) -> None:
        titles = [
            self.rows.headerData(n, Qt.Orientation.Horizontal) for n in range(len(self.rows.names))
        ]
        if titles != self._titles:
            self._titles = titles
            for column, title in enumerate(titles):
                self.setColumnWidth(
                    column, max(66, self.fontMetrics().horizontalAdvance(title) + 30)
                )
        self.select(self.selected_label, scroll=False)

    def _on_row(self, index: Any) -> None:
        if self.rows.session and index.isValid() and not self._is_following:
            self.selected_label = int(self.rows.ids[index.row()])
            self.picked.emit(self.selected_label)

    def _on_press(self, layer: Any, event: Any) -> Generator[None]:
        start, session = np.array(event.pos), self.rows.session
        yield
        while event.type == "mouse_move":
            yield
        is_click = np.hypot(*(event.pos - start)) <= CLICK_PIXELS
        if session and is_click and layer.mode in ("pan_zoom", "pick") and not session.gesture:
            ids = nuclei_along(session.work, to_pixels(session.base, event.position)[None])
            label = int(ids[0]) if len(ids) else 0
            self.select(label)
            session.point_out(label, move=False)
