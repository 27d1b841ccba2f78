"""A small plot that redraws in a millisecond, for what changes with every edit."""

from collections.abc import Sequence

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QWidget


class Plot(QWidget):
    """Bars and curves over one axis, with a caption at its left, middle and right."""

    def __init__(self, height: int = 110) -> None:
        super().__init__()
        self.setFixedHeight(height)
        self.show_values()

    def show_values(
        self,
        bars: Sequence[float] | np.ndarray = (),
        colours: Sequence[QColor] = (),
        curves: Sequence[tuple[np.ndarray, QColor]] = (),
        captions: Sequence[str] = (),
        bottom: float = 0,
    ) -> None:
        self.bars, self.curves, self._colours = np.asarray(bars), curves, colours
        self.captions, self._bottom = captions, bottom
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        width, height = self.width(), self.height() - self.fontMetrics().height() - 2
        top = max([self._bottom + 1e-9, *self.bars, *(max(curve) for curve, _ in self.curves)])

        def y(value: float) -> float:
            return height - (value - self._bottom) / (top - self._bottom) * (height - 4)

        for number, (value, colour) in enumerate(zip(self.bars, self._colours, strict=True)):
            step = width / len(self.bars)
            painter.fillRect(QRectF(number * step, y(value), step + 0.5, height - y(value)), colour)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for curve, colour in self.curves:
            painter.setPen(QPen(colour, 2))
            places = zip(np.linspace(0, width, len(curve)), curve, strict=True)
            painter.drawPolyline(QPolygonF([QPointF(x, y(value)) for x, value in places]))
        painter.setPen(self.palette().windowText().color())
        sides = (
            Qt.AlignmentFlag.AlignLeft,
            Qt.AlignmentFlag.AlignHCenter,
            Qt.AlignmentFlag.AlignRight,
        )
        for caption, side in zip(self.captions, sides, strict=False):
            painter.drawText(self.rect(), side | Qt.AlignmentFlag.AlignBottom, caption)
