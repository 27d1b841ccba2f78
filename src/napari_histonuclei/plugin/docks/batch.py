"""The Batch dock."""

import threading
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QCheckBox, QLineEdit, QListWidget, QPlainTextEdit

from napari_histonuclei.classification.model import MODEL_SUFFIX, Model
from napari_histonuclei.classification.report import model_summary
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.progress import Progress
from napari_histonuclei.files.inputs import passed_over
from napari_histonuclei.jobs.batch import Outcome, run_batch
from napari_histonuclei.jobs.plan import Plan
from napari_histonuclei.jobs.review import open_result, project_path
from napari_histonuclei.plugin.colouring import class_colormap
from napari_histonuclei.plugin.session import Session
from napari_histonuclei.plugin.task import Task
from napari_histonuclei.plugin.widgets import dialogs
from napari_histonuclei.plugin.widgets.dock import ERROR_COLOUR, Dock
from napari_histonuclei.plugin.widgets.forms import parse_pixel_size
from napari_histonuclei.plugin.widgets.layout import choice, fill, form_layout, heading, row
from napari_histonuclei.project.project import save_project

EVERYWHERE = "every tissue class"


class BatchDock(Dock):
    works_on = ""
    needs_session = False

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.images, self.out, self.regions, self.pixel_size = (QLineEdit() for _ in range(4))
        self.outline, self.geojson = (
            QCheckBox("Outline and measure nuclei"),
            QCheckBox("Write GeoJSON for QuPath"),
        )
        self.outline.setChecked(True)
        self.models = {
            kind: QCheckBox(f"Apply the model of {kind}") for kind in ("images", "nuclei", "pixels")
        }
        self.command, self.results = QPlainTextEdit(), QListWidget()
        self.command.setReadOnly(True)
        self.command.setFixedHeight(64)
        self.results.setWordWrap(True)
        self.results.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._known: dict[str, Model] = {}
        self._own_choices: set[str] = set()  # the kinds of model that the user ticked or unticked
        self.outcomes: list[Outcome] = []
        self.reviewing = Task(self)
        self.updating = Task(self, queued=True)
        self._folder_lock = threading.Lock()  # one run at a time writes the ledger and the summary
        self._saved_revision = 0
        self.within = choice(EVERYWHERE)
        for task in (self.reviewing, self.updating):
            self.watch(task)
        self._ran: tuple[Path, Plan] | None = None
        self._open: tuple[Session, Outcome, Path, Plan] | None = None
        hints = (
            "choose a folder first",
            "beside the images",
            "optional: a file per image",
            "from each file",
        )
        for field, hint in zip(
            (self.images, self.out, self.regions, self.pixel_size), hints, strict=True
        ):
            field.setPlaceholderText(hint)
            field.textChanged.connect(self._show_command)

        def with_browser(title: str, field: QLineEdit) -> Any:
            button = self.button(
                f"{title}…",
                lambda: field.setText(str(dialogs.ask_folder(self, title) or field.text())),
            )
            button.setText("Browse…")
            return row(field, button)

        fill(
            self.body.layout(),
            form_layout(
                Images=with_browser("Images", self.images),
                Results=with_browser("Results", self.out),
                Regions=with_browser("Regions", self.regions),
                Pixel_size=row(self.pixel_size, "µm"),
            ),
            self.outline,
            *self.models.values(),
            form_layout(Outline_in=self.within),
            self.geojson,
            self.button("Run", self.run, "With the present settings. Finished images are skipped."),
            self.command,
            heading("Review"),
            self.results,
            row(
                self.button("Previous", lambda: self.step(-1)),
                self.button("Next", lambda: self.step(1)),
                self.button("Save corrections", self.save_corrections, "Moving on saves them too."),
            ),
        )
        for box in (self.outline, self.geojson, *self.models.values()):
            box.toggled.connect(self._show_command)
        self.within.currentTextChanged.connect(self._show_command)
        self.results.currentRowChanged.connect(
            lambda number: self.attempt(lambda: self.review(number))
        )
        self.workspace.settings_changed.connect(self._show_command)
        self.workspace.models_changed.connect(self._show_models)
        for kind, box in self.models.items():
            box.clicked.connect(lambda _=False, kind=kind: self._own_choices.add(kind))
        self._show_models()

    def run(self) -> None:
        folder, out, plan = self._plan()
        kinds = [path.stem for path in plan.model_paths]
        models = [self.workspace.models[kind] for kind in kinds]
        remarks: list[str] = []

        def job(progress: Progress) -> Iterator[Outcome]:
            remarks.extend(passed_over([folder]).values())
            self.saving.wait()
            with self._folder_lock:
                for model, path in zip(models, plan.model_paths, strict=True):
                    model.save(path)
                yield from run_batch([folder], out, plan, progress=progress)

        def done() -> None:
            failed = sum(outcome.status == "failed" for outcome in self.outcomes)
            table = "predictions.csv" if "images" in kinds else "summary.csv"
            self.say(
                f"{len(self.outcomes) - failed} done, {failed} failed. Click one to review it. "
                f"The figures are in {out / table}. {' '.join(remarks[:3])}".strip()
            )

        self._close_result(update=False)  # this run takes its corrections in
        self.updating.cancel()
        self.reviewing.cancel()
        self.outcomes, self._ran = [], (out, plan)
        self.results.clear()
        self.task.start("Working", job, self._list, done)

    def step(self, by: int) -> None:
        if not self.outcomes:
            raise HistonucleiError(
                "Run a folder first. One that is already done is listed at once."
            )
        self.results.setCurrentRow(
            min(max(self.results.currentRow() + by, 0), len(self.outcomes) - 1)
        )

    def review(self, number: int) -> None:
        if number < 0 or self._ran is None:
            return
        outcome, (out, plan) = self.outcomes[number], self._ran
        if outcome.status == "failed":
            raise HistonucleiError(outcome.message)
        self.say("")
        if self._open and self._open[1].name == outcome.name:
            self.save_corrections()

        def job(_: Progress) -> Any:
            self.saving.wait()  # it may be saving this very image
            return open_result(out, outcome, plan)

        def show(result: Any) -> None:
            project, tissue = result
            self._close_result(update=True)
            session = self.workspace.open_project(project, self.workspace.settings)
            session.project_path = project_path(out, outcome)
            if plan.outlines:  # even with no nuclei, or the docks would stay with another image's
                session.view.ensure_layer()
                self.workspace.layers_changed.emit()
            self.present(session)
            if tissue is not None:
                step = max(tissue.shape) // 4096 + 1
                session.derived.show(
                    "tissue classes",
                    "labels",
                    tissue[::step, ::step],
                    step=step,
                    opacity=0.3,
                    colormap=class_colormap(),
                )
            self._open, self._saved_revision = (session, outcome, out, plan), 0

        self.reviewing.start("Opening", job, show)

    def save_corrections(self, update: bool = True) -> None:
        """Keep them as a project beside the results, and bring that image's results up to date."""
        if not self._open or self._open[0] not in self.workspace.sessions:
            return
        session, outcome, out, plan = self._open
        project, revision = session.to_project(), session.autosaver.revision
        if revision == self._saved_revision:
            return

        def refresh(progress: Progress) -> list[Outcome]:
            with self._folder_lock:
                progress(0)
                return list(
                    run_batch([outcome.image], out, plan, progress=progress, as_corrected=True)
                )

        def saved() -> None:
            session.autosaver.mark_saved(revision)
            if self._open and self._open[0] is session:
                self._saved_revision = revision
            if update and self._ran and self._ran[1] is plan:
                self.updating.start(
                    "Updating", refresh, lambda done: self._list(done[0], ", corrected")
                )

        self.saving.start(
            "Saving", lambda _: save_project(project_path(out, outcome), project), on_done=saved
        )

    def closed(self) -> None:
        super().closed()
        self.save_corrections(update=False)

    def _close_result(self, update: bool) -> None:
        """If its project cannot be saved, the autosave still has the corrections."""
        self.save_corrections(update)
        if self._open and self._open[0] in self.workspace.sessions:
            self.workspace.close_session(self._open[0])
        self._open = None

    def _plan(self) -> tuple[Path, Path, Plan]:
        if not self.images.text().strip():
            raise HistonucleiError("Choose the folder of images first.")
        folder = Path(self.images.text().strip()).expanduser().absolute()
        out = Path(self.out.text().strip() or f"{folder}-results").expanduser()
        kinds = [kind for kind, box in self.models.items() if box.isChecked()]
        if not kinds and not self.outline.isChecked():
            raise HistonucleiError("Tick something to do.")
        size = parse_pixel_size(self.pixel_size.text())
        plan = Plan(
            self.workspace.settings,
            size.um if size else None,
            Path(self.regions.text().strip()).expanduser() if self.regions.text().strip() else None,
            model_paths=tuple(out / f"{kind}{MODEL_SUFFIX}" for kind in kinds),
            within=(self.within.currentText(),)
            if "pixels" in kinds and self.within.currentIndex() > 0
            else (),
            always_outline=self.outline.isChecked() or len(kinds) > 1,
            geojson=self.geojson.isChecked(),
        )
        return folder, out, plan

    def _list(self, outcome: Outcome, remark: str = "") -> None:
        names = [known.name for known in self.outcomes]
        if outcome.name not in names:
            self.outcomes.append(outcome)
            self.results.addItem("")
        item = self.results.item([*names, outcome.name].index(outcome.name))
        result = outcome.message.removeprefix(f"{outcome.image}: ") or "done"
        item.setText(f"{outcome.name}: {result}{remark}")
        if outcome.status == "failed":
            item.setForeground(QColor(ERROR_COLOUR))

    def _show_models(self) -> None:
        """Only the latest model is ticked for the user: an earlier one may be of another job."""
        models = self.workspace.models
        new = [kind for kind, model in models.items() if model is not self._known.get(kind)]
        self._known = dict(models)
        for kind, box in self.models.items():
            if new and kind not in self._own_choices:
                box.setChecked(kind == new[-1])
            box.setEnabled(kind in models)
            box.setToolTip(
                escape(model_summary(models[kind].about))
                if kind in models
                else "Train or load one in the Classify dock."
            )
        tissue, chosen = self.workspace.models.get("pixels"), self.within.currentText()
        self.within.clear()
        # A choice that the model has lost stays, so that Run refuses it and does not count all.
        classes = tissue.about.classes if tissue else ()
        self.within.addItems(list(dict.fromkeys([EVERYWHERE, *classes, chosen])))
        self.within.setCurrentText(chosen)
        self._show_command()

    def _show_command(self) -> None:
        self.within.setEnabled(self.models["pixels"].isChecked())
        try:
            folder, out, plan = self._plan()
            self.command.setPlainText(plan.command_line([folder], out))
        except HistonucleiError as error:
            self.command.setPlainText("")
            self.command.setPlaceholderText(f"{error} The same run's command line appears here.")
