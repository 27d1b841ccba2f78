"""The user's classes, with their colours and a note on each."""

from collections.abc import Iterable, Mapping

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
from napari_histonuclei.correction.work import Work
from napari_histonuclei.plugin.session import Session
from napari_histonuclei.plugin.widgets.dock import Dock


class ClassList(QWidget):
    """All open images teach one model, so a class is renamed or removed on all of them."""

    picked = Signal()
    renamed = Signal(str, str)  # the new name is empty for a class that was removed

    def __init__(self, dock: Dock, example: str) -> None:
        super().__init__()
        self._dock = dock
        self.names: list[str] = []
        self.list, self.new_name = QListWidget(), QLineEdit()
        self.list.setFixedHeight(92)
        self.new_name.setPlaceholderText(f"a name, such as {example}")
        add = dock.button("Add class", self._add)
        rename = dock.button(
            "Rename",
            self._rename,
            "Give the chosen class the typed name. Another's name joins them.",
        )
        remove = dock.button(
            "Remove", lambda: self._replace(None), "Remove the chosen class, on every open image."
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

    def refresh(self) -> None:
        raise NotImplementedError

    def work_of(self, session: Session) -> Work:
        raise NotImplementedError

    def carry_over(self, session: Session | None) -> None:
        """The classes of the last image are offered on the next."""
        if session:
            for name in self.names:
                self.work_of(session).number_of(name)

    @property
    def current(self) -> str | None:
        return self.names[self.list.currentRow()] if self.list.currentRow() >= 0 else None

    def show_notes(self, notes: Mapping[str, str]) -> None:
        session, chosen, place = self._dock.session, self.current, self.list.currentRow()
        self.names = list(self.work_of(session).state.class_names) if session else []
        self.list.clear()
        for name, colour in class_colours(self.names).items():
            swatch = QPixmap(12, 12)
            swatch.fill(QColor(*colour))
            icon = QIcon(swatch)
            icon.addPixmap(swatch, QIcon.Mode.Selected)
            self.list.addItem(QListWidgetItem(icon, f"{name}    {notes.get(name, '')}"))
        place = self.names.index(chosen) if chosen in self.names else max(place, 0)
        self.list.setCurrentRow(min(place, len(self.names) - 1))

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
        self.work_of(self._dock.require_session()).number_of(name)
        self.new_name.clear()
        self.refresh()
        self.pick(name)

    def _rename(self) -> None:
        if not (new := self._typed(name for name in self.names if name != self.current)):
            raise HistonucleiError("Type the class's new name first.")
        self.new_name.clear()
        self._replace(new)

    def _replace(self, new: str | None) -> None:
        own, old = self._dock.require_session(), self.current
        if old is None:
            raise HistonucleiError("Add a class first.")
        if new == old:
            return
        # Another layer of the same image, such as its truth, is not the user's teaching.
        works = [
            self.work_of(session)
            for session in self._dock.workspace.sessions
            if session is own or session.image_layer not in (None, own.image_layer)
        ]
        for work in works:
            work.rename_class(old, new, works)
        self.refresh()
        self.renamed.emit(old, new or "")
        if self.names:
            self.pick(new or self.names[self.list.currentRow()])
