"""Writes a session's unsaved work aside every few seconds, and finds what a crash left behind."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from qtpy.QtCore import QLockFile, QObject, QTimer, Signal

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.progress import Progress
from napari_histonuclei.files.atomic import writing
from napari_histonuclei.plugin.task import Task
from napari_histonuclei.project.autosave import INTERVAL_S, list_autosaves, new_autosave_path
from napari_histonuclei.project.project import Project, save_project


def _lock(path: Path) -> QLockFile:
    lock = QLockFile(f"{path}.lock")
    lock.setStaleLockTime(0)  # stale only when its process is gone, however old it is
    return lock


def _remove(path: Path, _: Progress) -> None:
    with suppress(OSError):
        path.unlink()


def abandoned_autosaves() -> list[Path]:
    """Those that no open session, in this napari or another, is still writing."""
    return [path for path in list_autosaves() if _lock(path).tryLock(0)]


class Autosaver(QObject):
    """`snapshot` gives the project, or None if it holds nothing that the user made."""

    failed = Signal(str)
    cleared = Signal()

    def __init__(self, owner: QObject, snapshot: Callable[[], Project | None]) -> None:
        super().__init__(owner)
        self._snapshot = snapshot
        self.path = new_autosave_path()
        self._lock = _lock(self.path)
        self.revision = self._autosaved_revision = 0
        self._is_stale = False
        self._task = Task(self)
        self._task.failed.connect(self.failed)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._autosave)
        self._timer.start(round(INTERVAL_S * 1000))

    def touch(self) -> None:
        self.revision += 1

    def renew(self) -> None:
        """What was put aside is out of date, though the work itself has not changed."""
        self._is_stale = self.path.exists()

    def mark_saved(self, revision: int) -> None:
        """The user has saved the work as it stood at this revision."""
        if revision == self.revision:
            self._autosaved_revision, self._is_stale = revision, False
            # As a job, it takes its turn after an autosave that is under way.
            self._task.start("Clearing", partial(_remove, self.path), on_done=self.cleared.emit)

    def take_over(self, path: Path) -> None:
        """Go on with an autosave that was restored."""
        self._lock.unlock()
        self.path, self._lock = path, _lock(path)
        self._lock.tryLock(0)
        self.touch()

    def close(self) -> None:
        """Write what is left, and let the next dock offer it back."""
        self._timer.stop()
        self._task.wait()
        if self._is_behind:
            try:
                self._write(self._snapshot())
            except HistonucleiError as error:
                self.failed.emit(str(error))
        self._lock.unlock()

    @property
    def _is_behind(self) -> bool:
        return self._is_stale or self.revision != self._autosaved_revision

    def _autosave(self) -> None:
        if self._is_behind and not self._task.is_running:
            project, revision, self._is_stale = self._snapshot(), self.revision, False

            def done() -> None:
                self._autosaved_revision = max(self._autosaved_revision, revision)

            self._task.start("Autosaving", lambda _: self._write(project), on_done=done)

    def _write(self, project: Project | None) -> None:
        with writing(self.path):
            if project is None:
                self.path.unlink(missing_ok=True)
                return
            self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self._lock.isLocked():
            self._lock.tryLock(0)
        save_project(self.path, project)
