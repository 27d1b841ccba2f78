"""A dock in the frame that napari gives it."""

from collections.abc import Callable
from functools import partial

from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QComboBox,
    QDockWidget,
    QMainWindow,
    QSlider,
    QWidget,
)

from napari_histonuclei.plugin.task import delay

OURS = "histonuclei"


def is_closing(widget: QWidget, event: QEvent) -> bool:
    """napari closes a dock by taking its widget's parent away."""
    return event.type() == QEvent.Type.ParentChange and widget.parent() is None


def settle_in(widget: QWidget, event: QEvent, on_sight: Callable[[bool], None]) -> None:
    """Once napari has given a dock its frame, which alone knows when it is behind another's tab."""
    frame = widget.parent()
    if event.type() == QEvent.Type.ParentChange and isinstance(frame, QDockWidget):
        frame.visibilityChanged.connect(on_sight)
        frame.setWindowTitle(frame.windowTitle().partition(" (")[0])  # six tabs must fit in a row
        frame.setProperty(OURS, True)
        delay(frame, partial(_join_tabs, frame)).start(0)
        guard = _WheelGuard(widget)
        for kind in (QComboBox, QAbstractSpinBox, QSlider):
            for field in widget.findChildren(kind):
                field.installEventFilter(guard)


def _join_tabs(frame: QDockWidget) -> None:
    """The Plugins menu stacks docks, which leaves each a few rows."""
    window = frame.parent()
    if not isinstance(window, QMainWindow) or window.tabifiedDockWidgets(frame):
        return
    for other in window.findChildren(QDockWidget):
        is_beside = window.dockWidgetArea(other) == window.dockWidgetArea(frame)
        is_docked = other.isVisible() and not other.isFloating()
        if other is not frame and other.property(OURS) and is_beside and is_docked:
            window.tabifyDockWidget(other, frame)
            frame.raise_()
            return


class _WheelGuard(QObject):
    """Scrolling a dock must not change the settings that pass under the pointer."""

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        if is_wheel := event.type() == QEvent.Type.Wheel:
            event.ignore()  # so that it goes on to the scroll area
        return is_wheel
