"""The genetic search as it runs."""

from typing import Any

import numpy as np
from qtpy.QtCore import Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QWidget

from napari_histonuclei.classification.report import search_text
from napari_histonuclei.plugin.widgets.layout import note, panel, row
from napari_histonuclei.plugin.widgets.plot import Plot


class SearchView(QWidget):
    reported = Signal(object)  # any thread may emit it

    def __init__(self) -> None:
        super().__init__()
        self.plot, self.note = Plot(70), note()
        self.setLayout(row(panel(self.plot, self.note)))
        self.reported.connect(self._show)

    def _show(self, search: dict[str, Any]) -> None:
        best, mean = np.array(search["fitness"]).T
        self.plot.show_values(
            curves=[(best, QColor("#00c853")), (mean, QColor("#2196f3"))],
            captions=("0", "best and mean fitness by generation", str(len(best) - 1)),
            bottom=mean.min() - 0.01,
        )
        self.note.setText(search_text(search))
        self.show()
