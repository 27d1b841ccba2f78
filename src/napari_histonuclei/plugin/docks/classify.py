"""The Classify dock."""

from typing import Any

from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QTabWidget

from napari_histonuclei.plugin.docks.classify_tabs.images import ImagesTab
from napari_histonuclei.plugin.docks.classify_tabs.nuclei import NucleiTab
from napari_histonuclei.plugin.docks.classify_tabs.pixels import PixelsTab
from napari_histonuclei.plugin.widgets.frame import is_closing, settle_in


class ClassifyDock(QTabWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.images, self.nuclei, self.pixels = (
            tab(napari_viewer) for tab in (ImagesTab, NucleiTab, PixelsTab)
        )
        for tab, title in (
            (self.images, "Images"),
            (self.nuclei, "Nuclei"),
            (self.pixels, "Pixels"),
        ):
            self.addTab(tab, title)
        self.currentChanged.connect(lambda: self._on_sight(True))

    def _on_sight(self, is_in_sight: bool) -> None:
        for number in range(self.count()):
            self.widget(number).on_sight(is_in_sight and number == self.currentIndex())

    def event(self, event: QEvent) -> bool:
        if is_closing(self, event):
            for number in range(self.count()):
                self.widget(number).closed()
        settle_in(self, event, self._on_sight)
        return super().event(event)
