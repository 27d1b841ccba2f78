"""Runs work in a thread, and hands its progress and results to the window's thread."""

import logging
import queue
import threading
import time
import weakref
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any

from qtpy.QtCore import QObject, QTimer, Signal

from napari_histonuclei.core.errors import Cancelled, HistonucleiError
from napari_histonuclei.core.progress import Progress

Job = Callable[[Progress], Any]
SLICE_S = 0.02  # how long results may hold the window before it gets a turn


def describe(error: Exception) -> str:
    """What to tell the user. A fault of ours also goes to the log, with its traceback."""
    if isinstance(error, HistonucleiError):
        return str(error)
    if isinstance(error, MemoryError):
        return "This computer ran out of memory. Try a smaller region."
    logging.getLogger("napari_histonuclei").error("unexpected fault", exc_info=error)
    return f"Something went wrong in the plugin ({type(error).__name__}: {error}). Nothing is lost."


def delay(owner: QObject, action: Callable[[], None], milliseconds: int = 0) -> QTimer:
    """A timer that, however often it is started, acts once after the last start."""
    timer = QTimer(owner)
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.timeout.connect(action)
    return timer


@dataclass
class _Run:
    on_result: Callable[[Any], None] | None
    on_done: Callable[[], None] | None
    results: queue.SimpleQueue[Any] = field(default_factory=queue.SimpleQueue)
    share: float = 0
    cancelled: bool = False
    ended: bool = False
    error: Exception | None = None


class Task(QObject):
    """One job at a time: starting another cancels the last, and so does losing the task.

    A job takes a progress callback. `on_result` gets what it returns, or each thing that it yields.
    """

    started = Signal(str)
    progressed = Signal(float)
    failed = Signal(str)
    stopped = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.title = ""
        self._run: _Run | None = None
        self._thread: threading.Thread | None = None
        self._timer = QTimer(self)
        self._timer.setInterval(5)
        self._timer.timeout.connect(self._deliver)

    @property
    def is_running(self) -> bool:
        return self._run is not None

    def start(
        self,
        title: str,
        job: Job,
        on_result: Callable[[Any], None] | None = None,
        on_done: Callable[[], None] | None = None,
    ) -> None:
        if self._run:
            self._run.cancelled = True
        self.title, self._run = title, _Run(on_result, on_done)
        given = job, weakref.ref(self._run), self._thread
        self._thread = threading.Thread(target=_work, args=given, name=title)
        self._thread.start()
        self._timer.start()
        self.started.emit(title)

    def cancel(self) -> None:
        """Nothing more is delivered. The thread stops at its next report of progress."""
        if self._run:
            self._run.cancelled = True
            self._run = None
            self._timer.stop()
            self.stopped.emit()

    def wait(self) -> None:
        """Block until the thread ends."""
        if self._thread:
            self._thread.join()

    def _deliver(self) -> None:
        run, deadline = self._run, time.monotonic() + SLICE_S
        if run is None:
            return
        ended = run.ended
        try:
            while not run.results.empty() and not run.cancelled:
                result = run.results.get()
                if run.on_result:
                    run.on_result(result)
                if time.monotonic() > deadline:
                    return
            if run.cancelled:
                return
            self.progressed.emit(run.share)
            if ended:
                self.cancel()
                if run.error:
                    raise run.error
                if run.on_done:
                    run.on_done()
        except Exception as error:
            self.cancel()
            self.failed.emit(describe(error))


def _work(job: Job, reference: "weakref.ref[_Run]", earlier: threading.Thread | None) -> None:
    def current() -> _Run:
        run = reference()
        if run is None or run.cancelled or not threading.main_thread().is_alive():
            raise Cancelled
        return run

    def progress(share: float) -> None:
        current().share = share

    if earlier:
        earlier.join()  # jobs of one task share caches, so they take turns
    failure = None
    try:
        progress(0)
        outcome = job(progress)
        for result in outcome if isinstance(outcome, Generator) else [outcome]:
            current().results.put(result)
            while current().results.qsize() > 4:  # the window is behind
                time.sleep(0.005)
    except Cancelled:
        return
    except Exception as error:
        failure = error
    if run := reference():
        run.error, run.ended = failure, True
