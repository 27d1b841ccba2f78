"""Works a real napari window with the mouse and the keyboard."""

import itertools

import napari
import numpy as np
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt, QTimer
from qtpy.QtGui import QMouseEvent, QWheelEvent
from qtpy.QtWidgets import QApplication

from napari_histonuclei.plugin.layers import to_world
from napari_histonuclei.plugin.task import Turns
from napari_histonuclei.plugin.widgets import dialogs
from napari_histonuclei.plugin.workspace import workspace_of

LEFT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton


class User:
    def __init__(self, qtbot, monkeypatch):
        self.qtbot, self._monkeypatch = qtbot, monkeypatch
        self.viewer = napari.Viewer()
        self.viewer.window.resize(1366, 768)
        self.workspace = workspace_of(self.viewer)
        self.canvas = self.viewer.window._qt_viewer.canvas.native
        self._docks = []

    def dock(self, name):
        frame, dock = self.viewer.window.add_plugin_dock_widget(
            "napari-histonuclei", name, tabify=True
        )
        self._docks.append(dock)
        self.settle()
        frame.raise_()
        self.settle()
        if len(self._docks) == 1:  # the first one narrows the canvas
            self.viewer.reset_view()
        return dock

    def close_dock(self, name):
        self.viewer.window.remove_dock_widget(
            self.viewer.window.add_plugin_dock_widget("napari-histonuclei", name)[0]
        )

    def settle(self):
        """Wait until no task is running and no delayed action is due."""

        def is_idle():
            owners = [self.workspace, *self._docks]
            timers = [timer for owner in owners for timer in owner.findChildren(QTimer)]
            return not any(t.isActive() and (t.isSingleShot() or type(t) is Turns) for t in timers)

        self.qtbot.wait(5)
        self.qtbot.waitUntil(is_idle, timeout=90_000)

    def press(self, dock, text, choosing=None, wait=True):
        """Press a button. `choosing` is the answer to the file dialog that it opens."""
        for name in ("ask_file", "ask_folder", "ask_target"):
            self._monkeypatch.setattr(dialogs, name, lambda *_: choosing)
        self.qtbot.mouseClick(dock.buttons[text], LEFT)
        if wait:
            self.settle()

    def type(self, field, text):
        field.selectAll()
        self.qtbot.keyClick(field, Qt.Key.Key_Delete)
        self.qtbot.keyClicks(field, text)
        self.qtbot.keyClick(field, Qt.Key.Key_Return)
        self.settle()

    def key(self, key, control=False):
        modifier = (
            Qt.KeyboardModifier.ControlModifier if control else Qt.KeyboardModifier.NoModifier
        )
        self.qtbot.keyClick(self.canvas, getattr(Qt.Key, f"Key_{key}"), modifier)
        self.settle()

    def drag(self, layer, *pixels):
        """Press at the first (row, column) of the layer, move through the rest, and let go."""
        places = [self._on_screen(layer, pixel) for pixel in pixels]
        self._mouse(QEvent.Type.MouseButtonPress, places[0], LEFT, LEFT)
        for place in places[1:]:
            self._mouse(QEvent.Type.MouseMove, place, NONE, LEFT)
            self.qtbot.wait(15)
        self._mouse(QEvent.Type.MouseButtonRelease, places[-1], LEFT, NONE)
        self.settle()

    click = drag

    def lasso(self, layer, top, left, bottom, right):
        corners = np.array(
            [(top, left), (top, right), (bottom, right), (bottom, left), (top, left)]
        )
        self.drag(
            layer,
            *(point for a, b in itertools.pairwise(corners) for point in np.linspace(a, b, 5)[:-1]),
        )

    def hover(self, layer, pixel):
        self._mouse(QEvent.Type.MouseMove, self._on_screen(layer, pixel), NONE, NONE)
        self.qtbot.wait(15)

    def scroll(self, widget):
        here, turn = QPointF(5, 5), QPoint(0, -120)
        keys, phase = Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase
        QApplication.sendEvent(
            widget, QWheelEvent(here, here, turn, turn, NONE, keys, phase, False)
        )

    def _on_screen(self, layer, pixel):
        camera, middle = self.viewer.scene.camera, np.divide(self.viewer.canvas.size, 2)
        return (to_world(layer, pixel) - camera.center[-2:]) * camera.zoom + middle

    def _mouse(self, kind, place, button, buttons):
        point = QPointF(place[1], place[0])
        event = QMouseEvent(
            kind,
            point,
            self.canvas.mapToGlobal(point),
            button,
            buttons,
            Qt.KeyboardModifier.NoModifier,
        )
        QApplication.sendEvent(self.canvas, event)

    def close(self):
        self.viewer.close()
        self.qtbot.wait(10)
