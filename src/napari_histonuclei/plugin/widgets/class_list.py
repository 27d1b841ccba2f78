"""The user's classes, with their colours and a note on each."""

from abc import abstractmethod
from collections.abc import Container, Iterable, Mapping, Sequence

from qtpy.QtCore import Signal
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import (
    QGridLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QSizePolicy,
    QWidget,
)

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.palette import class_colours
from napari_histonuclei.plugin.session import Session
from napari_histonuclei.plugin.widgets.dock import Dock


class ClassList(QWidget):
    """A subclass keeps the classes of its dock's present session."""

    picked = Signal()

    def __init__(self, dock: Dock, example: str) -> None:
        super().__init__()
        self._dock = dock
        self.names: list[str] = []
        self.list, self.new_name = QListWidget(), QLineEdit()
        self.list.setFixedHeight(92)
        self.new_name.setPlaceholderText(f"a name, such as {example}")
        add = dock.button("Add class", self._add)
        rename = dock.button(
            "Rename", self._rename, "Give the chosen class the name that you typed."
        )
        remove = dock.button(
            "Remove", self._remove, "Take the chosen class off this image. Ctrl+Z brings it back."
        )
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.addWidget(self.new_name, 0, 0)
        grid.addWidget(self.list, 1, 0, 3, 1)
        for line, button in enumerate((add, rename, remove)):
            grid.addWidget(button, line, 1)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.new_name.returnPressed.connect(add.click)
        self.list.itemClicked.connect(self.picked)

    @abstractmethod
    def refresh(self) -> None: ...

    @abstractmethod
    def add(self, session: Session, name: str) -> None: ...

    @abstractmethod
    def rename(self, session: Session, old: str, new: str) -> None: ...

    @abstractmethod
    def remove(self, session: Session, name: str) -> None: ...

    @property
    def current(self) -> str | None:
        return self.names[self.list.currentRow()] if self.list.currentRow() >= 0 else None

    def show_classes(
        self, names: Sequence[str], notes: Mapping[str, str], hidden: Container[str] = ()
    ) -> None:
        chosen, self.names = self.current, [name for name in names if name not in hidden]
        self.list.clear()
        for name in self.names:
            swatch = QPixmap(12, 12)
            swatch.fill(QColor(*class_colours(names)[name]))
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

    def _add(self) -> None:
        if not (name := self._typed(self.names)):
            raise HistonucleiError("Type a name for the class first.")
        self.add(self._dock.require_session(), name)
        self.new_name.clear()
        self.refresh()
        self.pick(name)

    def _rename(self) -> None:
        old = self.current
        new = self._typed(name for name in self.names if name != old)
        if old is None or not new or new in self.names:
            raise HistonucleiError("Choose a class, and type a name that no class has yet.")
        self.new_name.clear()
        self.names[self.list.currentRow()] = new
        self.rename(self._dock.require_session(), old, new)
        self.refresh()

    def _remove(self) -> None:
        if (name := self.current) is None:
            raise HistonucleiError("There is no class to remove.")
        self.list.takeItem(self.list.currentRow())
        self.names.remove(name)
        self.remove(self._dock.require_session(), name)
        self.refresh()
        if self.names:
            self.picked.emit()
