"""Runs work in a thread, and hands its progress and results to the window's thread."""

import queue
import threading
import time
import weakref
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any

from qtpy.QtCore import QObject, QTimer, Signal

from napari_histonuclei.core.errors import Cancelled, describe
from napari_histonuclei.core.progress import Progress

type Job = Callable[[Progress], Any]
SLICE_S = 0.02  # how long results may hold the window before it gets a turn
MOST_PASSES = 3  # in a row, so that work goes on while the user pans


def delay(owner: QObject, action: Callable[[], None], milliseconds: int = 0) -> QTimer:
    """A timer that, however often it is started, acts once after the last start."""
    timer = QTimer(owner)
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.timeout.connect(action)
    return timer


class Turns(QTimer):
    """Acts again and again while it runs, but lets a busy window draw and take input first."""

    _last_tick = _last_late = 0.0  # of any of them, or two could act with no break between

    def __init__(self, owner: QObject, action: Callable[[], None]) -> None:
        super().__init__(owner)
        self._action, self._passed = action, 0
        self.setInterval(4)
        self.timeout.connect(self._take_turn)

    def _take_turn(self) -> None:
        now = time.perf_counter()  # on Windows, monotonic() moves in steps of 16 ms
        earlier, Turns._last_tick = Turns._last_tick, now
        if now - earlier > 0.01:
            Turns._last_late = now
        is_busy = now - Turns._last_late < 0.002
        self._passed = self._passed + 1 if is_busy and self._passed < MOST_PASSES else 0
        if not self._passed:
            self._action()


@dataclass(eq=False)
class _Run:
    on_result: Callable[[Any], object] | None
    on_done: Callable[[], None] | None
    results: queue.SimpleQueue[Any] = field(default_factory=queue.SimpleQueue)
    share: float = 0
    cancelled: bool = False
    ended: bool = False
    error: Exception | None = None


class Task(QObject):
    """One job at a time: starting another cancels the last, and so does losing the task.

    In a `queued` task, as for saving, each job waits its turn instead, and ends even if napari does.

    A job takes a progress callback. `on_result` gets what it returns, or each thing that it yields.
    """

    started = Signal(str)
    progressed = Signal(float)
    failed = Signal(str)
    stopped = Signal()
    abandoned = Signal()  # the user cancelled it

    def __init__(self, parent: QObject | None = None, queued: bool = False) -> None:
        super().__init__(parent)
        self._is_queued = queued
        self._earlier: list[_Run] = []  # queued runs whose results are not delivered yet
        self.title = ""
        self._run: _Run | None = None
        self._thread: threading.Thread | None = None
        self._timer = Turns(self, self._deliver)

    @property
    def is_running(self) -> bool:
        return self._run is not None

    def start(
        self,
        title: str,
        job: Job,
        on_result: Callable[[Any], object] | None = None,
        on_done: Callable[[], None] | None = None,
    ) -> None:
        if self._run and self._is_queued:
            self._earlier.append(self._run)
        elif self._run:
            self._run.cancelled = True
        self.title, self._run = title, (run := _Run(on_result, on_done))
        given = (
            job,
            (lambda: run) if self._is_queued else weakref.ref(run),
            self._thread,
            self._is_queued,
        )
        self._thread = threading.Thread(target=_work, args=given, name=title)
        self._thread.start()
        self._timer.start()
        self.started.emit(title)

    def cancel(self) -> None:
        """Nothing more is delivered. The thread stops at its next report of progress."""
        if self._run:
            for run in (self._run, *self._earlier):
                run.cancelled = True
            self._run, self._earlier = None, []
            self._timer.stop()
            self.stopped.emit()

    def wait(self) -> None:
        """Block until the thread ends."""
        if self._thread:
            self._thread.join()

    def _deliver(self) -> None:
        run, deadline = self._earlier[0] if self._earlier else self._run, time.monotonic() + SLICE_S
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
                self._finish(run)
                if run.error:
                    raise run.error
                if run.on_done:
                    run.on_done()
        except Exception as error:
            self._finish(run)
            self.failed.emit(describe(error))

    def _finish(self, run: _Run) -> None:
        run.cancelled = True
        if run in self._earlier:
            self._earlier.remove(run)
        elif run is self._run:
            self.cancel()


def _work(
    job: Job, reference: Callable[[], _Run | None], earlier: threading.Thread | None, must_end: bool
) -> None:
    def current() -> _Run:
        run = reference()
        if run is None or run.cancelled or not (must_end or threading.main_thread().is_alive()):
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
