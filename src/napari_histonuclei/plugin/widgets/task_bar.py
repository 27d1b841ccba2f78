"""A progress bar with the time left and a cancel button, shown while a task runs."""

import time

from qtpy.QtWidgets import QProgressBar, QPushButton, QWidget

from napari_histonuclei.plugin.task import Task
from napari_histonuclei.plugin.widgets.layout import row

QUIET_S = 0.25  # quicker work shows no bar, which would only flicker


class TaskBar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._bar, self.cancel_button = QProgressBar(), QPushButton("Cancel")
        self._bar.setRange(0, 1000)
        self.setLayout(row(self._bar, self.cancel_button))
        self._running: dict[Task, tuple[str, float]] = {}
        self.cancel_button.clicked.connect(self._cancel)
        self.hide()

    def watch(self, task: Task) -> None:
        task.started.connect(self._on_started)
        task.progressed.connect(self._on_progress)
        task.stopped.connect(self._on_stopped)

    def _cancel(self) -> None:
        for task in list(self._running):
            task.cancel()
            task.abandoned.emit()

    def _on_started(self, title: str) -> None:
        self._running[self.sender()] = title, time.monotonic()

    def _on_progress(self, share: float) -> None:
        title, start = self._running.setdefault(
            self.sender(), (self.sender().title, time.monotonic())
        )
        elapsed = time.monotonic() - start
        if elapsed > QUIET_S and self.sender() is next(iter(self._running)):
            left = (
                f", {_duration(elapsed * (1 - share) / share)} left"
                if elapsed > 3 and share > 0.01
                else ""
            )
            self._bar.setFormat(f"{title} %p%{left}")
            self._bar.setValue(round(1000 * share))
            self.show()

    def _on_stopped(self) -> None:
        self._running.pop(self.sender(), None)
        if not self._running:
            self.hide()


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
