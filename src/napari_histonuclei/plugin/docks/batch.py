"""The Batch dock."""

from collections.abc import Iterator
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any

from qtpy.QtGui import QColor
from qtpy.QtWidgets import QCheckBox, QLineEdit, QListWidget, QPlainTextEdit

from napari_histonuclei.classification.model import MODEL_SUFFIX
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.progress import Progress
from napari_histonuclei.jobs.batch import Outcome, run_batch
from napari_histonuclei.jobs.plan import Plan
from napari_histonuclei.jobs.review import open_result, project_path
from napari_histonuclei.plugin.colouring import class_colormap
from napari_histonuclei.plugin.session import Session
from napari_histonuclei.plugin.task import Task
from napari_histonuclei.plugin.widgets import dialogs
from napari_histonuclei.plugin.widgets.dock import ERROR_COLOUR, Dock
from napari_histonuclei.plugin.widgets.forms import parse_pixel_size
from napari_histonuclei.plugin.widgets.layout import fill, form_layout, heading, row
from napari_histonuclei.project.project import save_project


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
        self.outcomes: list[Outcome] = []
        self.reviewing = Task(self)
        self.watch(self.reviewing)
        self._saving_revision = 0
        self._ran: tuple[Path, Plan] | None = None
        self._open: tuple[Session, Outcome, Path, Plan] | None = None
        hints = (
            "choose a folder first",
            "beside the images",
            "optional: files named after the images",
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
            button.setText("…")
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
        self.results.currentRowChanged.connect(
            lambda number: self.attempt(lambda: self.review(number))
        )
        self.workspace.settings_changed.connect(self._show_command)
        self.workspace.models_changed.connect(self._show_models)
        for box in self.models.values():
            box.setEnabled(False)
            box.setToolTip("Train or load one in the Classify dock.")
        self._show_models()

    def run(self) -> None:
        folder, out, plan = self._plan()
        models = [self.workspace.models[path.stem] for path in plan.model_paths]

        def job(progress: Progress) -> Iterator[Outcome]:
            for model, path in zip(models, plan.model_paths, strict=True):
                model.save(path)
            yield from run_batch([folder], out, plan, progress=progress)

        def done() -> None:
            failed = sum(outcome.status == "failed" for outcome in self.outcomes)
            self.say(
                f"{len(self.outcomes) - failed} done, {failed} failed. Click one to review it. "
                f"The figures are in {out / 'summary.csv'}."
            )

        self.save_corrections()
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
        self.save_corrections()

        def job(_: Progress) -> Any:
            self.saving.wait()  # it may be saving this very image
            return open_result(out, outcome, plan)

        def show(result: Any) -> None:
            project, tissue = result
            self.save_corrections()
            if self._open and self._open[0] in self.workspace.sessions:
                self.workspace.close_session(self._open[0])
            session = self.workspace.open_project(project, self.workspace.settings)
            session.project_path = project_path(out, outcome)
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
            self._open, self._saving_revision = (session, outcome, out, plan), 0

        self.reviewing.start("Opening", job, show)

    def save_corrections(self) -> None:
        """Keep them as a project beside the results, and bring that image's results up to date."""
        if not self._open or self._open[0] not in self.workspace.sessions:
            return
        session, outcome, out, plan = self._open
        project, revision = session.to_project(), session.autosaver.revision
        if revision in (session.autosaver.saved_revision, self._saving_revision):
            return
        self._saving_revision = revision

        def job(progress: Progress) -> Iterator[Outcome]:
            save_project(project_path(out, outcome), project)
            self.task.wait()  # the running batch writes the same summary
            yield from run_batch([outcome.image], out, plan, progress=progress)

        def updated(result: Outcome) -> None:
            session.autosaver.mark_saved(revision)
            self._list(replace(result, message=f"{result.message}, corrected"))

        self.saving.start("Saving corrections", job, updated)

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
            always_outline=self.outline.isChecked() or len(kinds) > 1,
            geojson=self.geojson.isChecked(),
        )
        return folder, out, plan

    def _list(self, outcome: Outcome) -> None:
        names = [known.name for known in self.outcomes]
        if outcome.name not in names:
            self.outcomes.append(outcome)
            self.results.addItem("")
        item = self.results.item([*names, outcome.name].index(outcome.name))
        item.setText(
            f"{outcome.name}: {'failed' if outcome.status == 'failed' else outcome.message or 'done'}"
        )
        item.setToolTip(escape(outcome.message))
        if outcome.status == "failed":
            item.setForeground(QColor(ERROR_COLOUR))

    def _show_models(self) -> None:
        for kind, box in self.models.items():
            is_there = kind in self.workspace.models
            if is_there and not box.isEnabled():  # newly trained or loaded
                box.setChecked(True)
            box.setEnabled(is_there)
        self._show_command()

    def _show_command(self) -> None:
        try:
            folder, out, plan = self._plan()
            self.command.setPlainText(plan.command_line([folder], out))
        except HistonucleiError as error:
            self.command.setPlainText("")
            self.command.setPlaceholderText(f"{error} The same run's command line appears here.")
