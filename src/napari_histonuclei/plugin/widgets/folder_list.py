"""The folders that a model learns from, besides the open images."""

from pathlib import Path

from qtpy.QtWidgets import QWidget

from napari_histonuclei.plugin.widgets import dialogs
from napari_histonuclei.plugin.widgets.dock import Dock
from napari_histonuclei.plugin.widgets.layout import note, row


class FolderList(QWidget):
    """Edits `folders` in place. It is hidden while there are none."""

    def __init__(self, dock: Dock, folders: list[Path]) -> None:
        super().__init__()
        self._folders, self.note = folders, note()
        layout = row(self.note, dock.button("Forget", self._forget, "Stop learning from these."))
        layout.setStretchFactor(self.note, 1)
        self.setLayout(layout)
        self.hide()

    def ask(self, title: str) -> None:
        folder = dialogs.ask_folder(self, title)
        if folder and folder not in self._folders:
            self._folders.append(folder)
            self.note.setText("Also learning from " + ", ".join(f.name for f in self._folders))
            self.show()

    def _forget(self) -> None:
        self._folders.clear()
        self.hide()
