"""Clicks and strokes on a layer, for tools of our own."""

from collections.abc import Callable, Generator
from typing import Any

import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtGui import QColor, QCursor, QPainter, QPaintEvent, QPen, QPolygon
from qtpy.QtWidgets import QApplication, QWidget

from napari_histonuclei.plugin.layers import to_pixels
from napari_histonuclei.plugin.session import NUCLEI, Session

CLICK_PIXELS = 5  # on the screen; a hand moves this much in a click


class Trail(QWidget):
    """The stroke so far, drawn over the canvas."""

    def __init__(self, canvas: QWidget) -> None:
        super().__init__(canvas)
        self.points: list[QPoint] = []
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("background: transparent")
        self.resize(canvas.size())
        self.show()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.setPen(QPen(QColor("yellow"), 2))
        painter.drawPolyline(QPolygon(self.points))


class Gesture:
    """While armed, hands each click or stroke on the nuclei layer to `act`, as (row, column) points.

    A session has one armed gesture at most. Picking one of napari's own tools or layers disarms it.
    """

    def __init__(
        self,
        session: Session,
        act: Callable[[np.ndarray], None],
        strokes: bool,
        on_disarm: Callable[[], None],
    ) -> None:
        self._session, self._act, self._strokes, self._on_disarm = session, act, strokes, on_disarm
        self._layer = layer = session.view.layer
        if session.gesture:
            session.gesture.disarm()
        session.gesture = self
        session.derived.select(NUCLEI)
        layer.visible, layer.mode = True, "pan_zoom"
        layer.mouse_pan, layer.cursor = not strokes, "cross"
        layer.mouse_drag_callbacks.append(self._on_press)
        layer.events.mode.connect(self._on_mode)
        self._selection = session.viewer.layers.selection
        self._selection.events.active.connect(self._on_mode)

    def disarm(self) -> None:
        if self._session.gesture is self:
            self._session.gesture = None
            self._layer.mouse_drag_callbacks.remove(self._on_press)
            self._layer.events.mode.disconnect(self._on_mode)
            self._selection.events.active.disconnect(self._on_mode)
            if self._layer.mode == "pan_zoom":
                self._layer.mouse_pan, self._layer.cursor = True, "standard"
            self._on_disarm()

    def _on_mode(self) -> None:
        if self._layer.mode != "pan_zoom" or self._selection.active is not self._layer:
            self.disarm()

    def _on_press(self, layer: Any, event: Any) -> Generator[None]:
        if event.button != 1:
            return
        # With Shift held, a stroke tool lets the drag pan the view.
        is_stroke = self._strokes and "Shift" not in event.modifiers
        layer.mouse_pan = not is_stroke
        start, points = np.array(event.pos), [to_pixels(self._session.base, event.position)]
        canvas = QApplication.widgetAt(QCursor.pos()) if is_stroke else None
        trail, reach = Trail(canvas) if canvas else None, 0.0
        try:
            yield
            while event.type == "mouse_move":
                points.append(to_pixels(self._session.base, event.position))
                reach = max(reach, float(np.hypot(*(event.pos - start))))
                if trail:
                    trail.points.append(QPoint(*map(int, event.pos)))
                    trail.update()
                yield
        finally:
            if trail:
                trail.deleteLater()
            layer.mouse_pan = not self._strokes
        if is_stroke or reach <= CLICK_PIXELS:
            self._session.view.take_strokes()
            self._act(np.array(points if is_stroke else points[:1]))
