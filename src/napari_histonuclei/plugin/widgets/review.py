"""A batch's results, which open one at a time to be looked at and corrected."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QBrush, QColor
from qtpy.QtWidgets import QListWidget, QWidget

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.progress import Progress
from napari_histonuclei.jobs.batch import Outcome, run_batch
from napari_histonuclei.jobs.plan import Plan
from napari_histonuclei.jobs.review import departs_from, open_result, project_path
from napari_histonuclei.plugin.colouring import class_colormap
from napari_histonuclei.plugin.layers import with_overview
from napari_histonuclei.plugin.session import Session
from napari_histonuclei.plugin.task import Task
from napari_histonuclei.plugin.widgets.dock import ERROR_COLOUR, Dock
from napari_histonuclei.plugin.widgets.layout import heading, panel, row
from napari_histonuclei.project.project import Project, save_project


class Review(QWidget):
    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self._dock = dock
        self.outcomes: list[Outcome] = []
        self.folder_lock = threading.Lock()  # one run at a time writes the ledger and the summary
        self._ran: tuple[Path, Plan] | None = None
        self._open: tuple[Session, Outcome, Path, Plan] | None = None
        self._saved_revision = 0
        self.reviewing, self.updating = Task(self), Task(self, queued=True)
        for task in (self.reviewing, self.updating):
            dock.watch(task)
        self.results = QListWidget()
        self.results.setWordWrap(True)
        self.results.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.results.currentRowChanged.connect(lambda n: dock.attempt(lambda: self.open(n)))
        buttons = row(
            dock.button("Previous", lambda: self.step(-1)),
            dock.button("Next", lambda: self.step(1)),
            dock.button("Save corrections", self._ask_save, "Moving on saves them too."),
        )
        self.setLayout(row(panel(heading("Review"), self.results, buttons)))

    def start_afresh(self, out: Path, plan: Plan) -> None:
        self._close_result(update=False)  # the new run takes its corrections in
        self.updating.cancel()
        self.reviewing.cancel()
        self.outcomes, self._ran = [], (out, plan)
        self.results.clear()

    def step(self, by: int) -> None:
        if not self.outcomes:
            raise HistonucleiError(
                "Run a folder first. One that is already done is listed at once."
            )
        row = self.results.currentRow()
        self.results.setCurrentRow(min(max(row + by, 0), len(self.outcomes) - 1))
        if row == self.results.currentRow():
            self.save_corrections()
            self._dock.say(f"This is the {'last' if by > 0 else 'first'} image.")

    def open(self, number: int) -> None:
        if number < 0 or self._ran is None:
            return
        outcome, (out, plan) = self.outcomes[number], self._ran
        if outcome.status == "failed":
            raise HistonucleiError(outcome.message)
        self._dock.say("")
        if self._open and self._open[1].name == outcome.name:
            self.save_corrections()

        def job(_: Progress) -> Any:
            self._dock.saving.wait()  # it may be saving this very image
            project, tissue = open_result(out, outcome, plan)
            return replace(project, image=with_overview(project.image)), tissue

        def show(result: Any) -> None:
            project, tissue = result
            self._close_result(update=True)
            session = self._dock.workspace.open_project(project, self._dock.workspace.settings)
            session.project_path = project_path(out, outcome)
            if plan.outlines:  # even with no nuclei, or the docks would stay with another image's
                session.view.ensure_layer()
                self._dock.workspace.layers_changed.emit()
            self._dock.present(session)
            if tissue is not None:
                step, about = max(tissue.shape) // 4096 + 1, plan.models["pixels"].about
                layer = session.derived.show(
                    "tissue classes",
                    "labels",
                    tissue[::step, ::step],
                    step=step,
                    opacity=0.3,
                    colormap=class_colormap(),
                    features={"index": about.class_values, "class": about.classes},
                )
                layer.editable = False
            self._open, self._saved_revision = (session, outcome, out, plan), 0

        self.reviewing.start("Opening", job, show)

    def save_corrections(self, update: bool = True) -> None:
        """Keep them as a project beside the results, and bring that image's results up to date."""
        if not (self._find_session() and self._open):
            return
        session, outcome, out, plan = self._open
        project, revision = session.to_project(), session.autosaver.revision
        if revision == self._saved_revision:
            return

        def refresh(progress: Progress) -> list[Outcome]:
            with self.folder_lock:
                progress(0)
                return list(
                    run_batch([outcome.image], out, plan, progress=progress, as_corrected=True)
                )

        def saved() -> None:
            session.autosaver.mark_saved(revision)
            if self._open and self._open[0] is session:
                self._saved_revision = revision
            if caveats := " ".join(self._caveats(project, outcome, out, plan)):
                self._dock.complain(caveats)
            if update and self._ran and self._ran[1] is plan:
                self.updating.start(
                    "Updating", refresh, lambda done: self.add(done[0], ", corrected")
                )

        self._dock.saving.start(
            "Saving", lambda _: save_project(project_path(out, outcome), project), on_done=saved
        )

    def _caveats(self, project: Project, outcome: Outcome, out: Path, plan: Plan) -> Iterator[str]:
        """What the user did to a result that will not count as they may expect."""
        name = outcome.name
        if plan.pixel_size not in (None, project.image.known_um):
            yield (
                f"The tables of {name} keep the batch's pixel size, {plan.pixel_size:g} µm. "
                "With that field cleared, a run uses only the sizes in files and projects."
            )
        if (file := plan.companions(outcome.image, name)[0]) and departs_from(file, project):
            yield f"The tables keep the regions of {file}. To change those, change that file."
        for kind, ran in plan.models.items():
            if not ran.is_like(self._dock.workspace.models.get(kind, ran)):
                yield f"The tables keep the batch's model of {kind}. Run again to use the present one."
        if project.scribbles and project.scribbles.chunks:
            yield f"Once {name} is closed, its strokes teach only if you add {out} in Classify."

    def _ask_save(self) -> None:
        if not self._find_session():
            raise HistonucleiError("No result is open. Choose one in the list first.")
        self.save_corrections()

    def _find_session(self) -> Session | None:
        """The open result's. If that was closed, one restored from its autosave takes its place."""
        if self._open is None:
            return None
        (session, outcome, out, plan), sessions = self._open, self._dock.workspace.sessions
        if session in sessions:
            return session
        home = project_path(out, outcome).absolute()
        heir = next((other for other in sessions if other.project_path == home), None)
        if heir:
            self._open, self._saved_revision = (heir, outcome, out, plan), 0
        return heir

    def _close_result(self, update: bool) -> None:
        """If its project cannot be saved, the autosave still has the corrections."""
        self.save_corrections(update)
        if session := self._find_session():
            self._dock.workspace.close_session(session)
        self._open = None

    def add(self, outcome: Outcome, remark: str = "") -> None:
        names = [known.name for known in self.outcomes]
        if outcome.name not in names:
            self.outcomes.append(outcome)
            self.results.addItem("")
        item = self.results.item([*names, outcome.name].index(outcome.name))
        result = outcome.message.removeprefix(f"{outcome.image}: ") or "done"
        is_failure = outcome.status == "failed"
        item.setText(f"{outcome.name}: {result}{'' if is_failure else remark}")
        item.setForeground(QColor(ERROR_COLOUR) if is_failure else QBrush())
