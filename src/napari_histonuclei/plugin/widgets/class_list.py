"""The user's classes, with their colours and a note on each."""

from collections.abc import Iterable, Mapping, Sequence

from qtpy.QtCore import Signal
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QPushButton, QWidget

from napari_histonuclei.core.palette import class_colours
from napari_histonuclei.plugin.widgets.layout import panel, row


class ClassList(QWidget):
    added = Signal(str)
    picked = Signal()
    renamed = Signal(str, str)
    refused = Signal(str)

    def __init__(self, example: str) -> None:
        super().__init__()
        self.names: list[str] = []
        self.list, self.new_name, add = QListWidget(), QLineEdit(), QPushButton("Add class")
        self.rename_button = QPushButton("Rename")
        self.rename_button.setToolTip("Give the chosen class the name that you typed.")
        self.list.setFixedHeight(92)
        self.new_name.setPlaceholderText(f"a name, such as {example}")
        self.setLayout(row(panel(row(self.new_name, add, self.rename_button), self.list)))
        self.setFixedHeight(self.sizeHint().height() + 8)
        add.clicked.connect(self._add)
        self.rename_button.clicked.connect(self._rename)
        self.new_name.returnPressed.connect(self._add)
        self.list.itemClicked.connect(self.picked)

    @property
    def current(self) -> str | None:
        return self.names[self.list.currentRow()] if self.list.currentRow() >= 0 else None

    def show_classes(self, names: Sequence[str], notes: Mapping[str, str]) -> None:
        chosen, self.names = self.current, list(names)
        self.list.clear()
        for name, colour in class_colours(names).items():
            swatch = QPixmap(12, 12)
            swatch.fill(QColor(*colour))
            icon = QIcon(swatch)
            icon.addPixmap(swatch, QIcon.Mode.Selected)
            self.list.addItem(QListWidgetItem(icon, f"{name}    {notes.get(name, '')}"))
        self.list.setCurrentRow(self.names.index(chosen) if chosen in self.names else 0)

    def pick(self, name: str) -> None:
        self.list.setCurrentRow(self.names.index(name))
        self.picked.emit()

    def _typed(self, known: Iterable[str]) -> str:
        """A name that differs from a known one only in case or spacing is that one."""
        typed = " ".join(self.new_name.text().split())
        return next((name for name in known if name.casefold() == typed.casefold()), typed)

    def _rename(self) -> None:
        old = self.current
        new = self._typed(name for name in self.names if name != old)
        if old is None or not new or new in self.names:
            self.refused.emit("Choose a class, and type a name that no class has yet.")
            return
        self.new_name.clear()
        self.names[self.list.currentRow()] = new
        self.renamed.emit(old, new)

    def _add(self) -> None:
        if name := self._typed(self.names):
            self.new_name.clear()
            self.added.emit(name)
            if name in self.names:
                self.pick(name)
