"""What every dock has: a choice of layer, a place for messages, and a task with its bar."""

from collections.abc import Callable
from typing import Any

from qtpy.compat import isalive
from qtpy.QtCore import QEvent, QSize, Qt
from qtpy.QtWidgets import (
    QComboBox,
    QFrame,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from napari_histonuclei.core.errors import HistonucleiError, describe
from napari_histonuclei.plugin.layers import is_image, is_labels
from napari_histonuclei.plugin.session import Session
from napari_histonuclei.plugin.spotlight import is_left_hidden, is_out_of_sight, spotlight
from napari_histonuclei.plugin.task import Task
from napari_histonuclei.plugin.widgets.frame import is_closing, settle_in
from napari_histonuclei.plugin.widgets.layout import choice, fill, form_layout, note, panel
from napari_histonuclei.plugin.widgets.task_bar import TaskBar
from napari_histonuclei.plugin.workspace import workspace_of

WIDTH = 380
ERROR_COLOUR = "#f0504a"


class Dock(QWidget):
    """A subclass lays out `top`, which always works, and `body`, which needs a session."""

    works_on = "Image"  # or "Nuclei", or nothing for a dock that needs no layer
    needs_session = True
    first_step = "Open an image first."

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.workspace = workspace_of(napari_viewer)
        self.viewer = self.workspace.viewer
        self.session: Session | None = None
        self.buttons: dict[str, QPushButton] = {}
        self.task, self.task_bar, self.message = Task(self), TaskBar(), note()
        self.saving = Task(self.workspace, queued=True)  # it outlives the dock
        self.picker, self.top, self.body = choice(), panel(), panel()
        self._hint = note(self.first_step)
        self._layers: list[Any] = []
        self._connections: list[tuple[Any, Any]] = []
        self._watched: set[Task] = set()
        self._autosave_failure = ""

        chooser = panel(form_layout(**{self.works_on or "Layer": self.picker}), self._hint)
        chooser.setVisible(bool(self.works_on))
        content = self.content = panel(self.top, chooser, self.body)
        content.layout().setStretchFactor(self.body, 1)
        scroll = self.scroll_area = QScrollArea()
        scroll.setWidget(content)
        scroll.setWidgetResizable(True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        fill(QVBoxLayout(self), scroll, self.task_bar, self.message).setContentsMargins(4, 0, 4, 4)
        self.setMinimumWidth(WIDTH - 20)
        self.say("")
        self.watch(self.task)
        self.watch(self.saving)
        self.picker.activated.connect(self._on_users_pick)
        self.workspace.layers_changed.connect(self.refresh_layers)
        self.workspace.session_opened.connect(self._on_session_opened)
        self.workspace.failed.connect(self._on_autosave_failed)

    def sizeHint(self) -> QSize:
        return QSize(WIDTH, 700)

    def on_session(self, session: Session | None) -> None:
        """Show another session. Signals joined with `follow` were let go just before."""

    def list_layers(self) -> None:
        """Fill the dock's other lists of layers, since the layers or the session changed."""

    def require_session(self) -> Session:
        """For something that the user asked for, which must never happen out of sight."""
        if (session := self.session) is None:
            raise HistonucleiError(self.first_step)
        if is_out_of_sight(self.viewer, session.image_layer):
            self.present(session)
        return session

    def say(self, text: str, colour: str = "") -> None:
        if not isalive(self):  # a save can end after the window has
            return
        self.message.setText(text)
        self.message.setStyleSheet(f"color: {colour}" if colour else "")
        self.message.setVisible(bool(text))

    def complain(self, text: str) -> None:
        self.say(text, ERROR_COLOUR)

    def attempt(self, action: Callable[[], object]) -> None:
        """Do something for the user, showing a failure as a message."""
        try:
            action()
        except Exception as error:
            self.complain(describe(error))

    def button(self, text: str, action: Callable[[], object], tip: str = "") -> QPushButton:
        button = self.buttons[text] = QPushButton(text)
        button.setToolTip(tip)
        button.clicked.connect(lambda: self.say(""))
        button.clicked.connect(lambda: self.attempt(action))
        return button

    def watch(self, task: Task) -> None:
        if task not in self._watched:
            self._watched.add(task)
            self.task_bar.watch(task)
            task.failed.connect(self.complain)

    def follow(self, signal: Any, slot: Callable[..., None]) -> None:
        """Join a signal of the present session, until there is another."""
        signal.connect(slot)
        self._connections.append((signal, slot))

    def refresh_layers(self) -> None:
        """List the layers that suit. A new one is chosen, as it is what the user just made."""
        suits = {"Image": is_image, "Nuclei": is_labels}.get(self.works_on)
        coming = filter(None, (session.view.layer for session in self.workspace.sessions))
        layers = [x for x in dict.fromkeys([*self.viewer.layers, *coming]) if suits and suits(x)]
        chosen = self._layers[self.picker.currentIndex()] if self._layers else None
        new = [layer for layer in layers if layer not in self._layers]
        self._layers = layers
        self.picker.clear()
        self.picker.addItems([layer.name for layer in layers])
        active = self.viewer.layers.selection.active
        chosen = active if active in new else new[-1] if new else chosen
        self.picker.setCurrentIndex(layers.index(chosen) if chosen in layers else len(layers) - 1)
        self._on_pick()

    def offer_layers(self, box: QComboBox, suits: Callable[[Any], bool]) -> None:
        """List them, the topmost first, but none that was made for another image."""
        image = self.session.image_layer if self.session else None
        others = [s for s in self.workspace.sessions if s.base is s.image_layer is not image]
        foreign = {layer for other in others for layer in other.derived.layers().values()}
        names = [x.name for x in self.viewer.layers if suits(x) and x not in foreign][::-1]
        chosen = box.currentText()
        box.clear()
        box.addItems(names)
        box.setCurrentIndex(max(box.findText(chosen), 0))

    def choose(self, layer: Any) -> None:
        if layer in self._layers:
            self.picker.setCurrentIndex(self._layers.index(layer))
            self._on_pick()

    def present(self, session: Session) -> None:
        """Show its image alone, and turn every dock to it."""
        if session.image_layer is not None:
            spotlight(self.workspace, session.image_layer)
        self.workspace.session_opened.emit(session)

    def _on_autosave_failed(self, text: str) -> None:
        self._autosave_failure = f"Unsaved work is not being put aside, so save a project. {text}"
        self.complain(self._autosave_failure)

    def _on_users_pick(self) -> None:
        before = self.session.image_layer if self.session else None
        self._on_pick()
        image = self.session.image_layer if self.session else None
        if self.session and image is not None and (not image.visible or image is not before):
            self.present(self.session)
        elif self.session and self.works_on == "Nuclei":  # other nuclei of the same image
            self.workspace.session_opened.emit(self.session)

    def _on_session_opened(self, session: Session) -> None:
        self.choose(session.image_layer if self.works_on == "Image" else session.view.layer)

    def _on_pick(self) -> None:
        session = None
        if self._layers:
            try:
                session = self.workspace.session_of(self._layers[self.picker.currentIndex()])
            except Exception as error:
                self.complain(describe(error))
        self._hint.setVisible(not self._layers)
        self.body.setEnabled(session is not None or not self.needs_session)
        if session is not self.session:
            for signal, slot in self._connections:
                signal.disconnect(slot)
            self._connections, self.session = [], session
            if session and self.message.text() != self._autosave_failure:  # it was of another image
                self.say("")
            if session and is_left_hidden(self.viewer, session.image_layer):
                spotlight(self.workspace, session.image_layer)
            self.attempt(lambda: self.on_session(session))
        self.list_layers()

    def closed(self) -> None:
        """Undo whatever the dock attached to layers."""
        self.task.cancel()

    def on_sight(self, is_in_sight: bool) -> None:
        """The dock's tab came to the front, or went behind another."""

    def event(self, event: QEvent) -> bool:
        if is_closing(self, event):
            self.closed()
        settle_in(self, event, self.on_sight)
        return super().event(event)
