"""The Batch dock."""

from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QCheckBox, QLineEdit, QPlainTextEdit

from napari_histonuclei.classification.model import MODEL_SUFFIX, Model
from napari_histonuclei.classification.report import model_summary
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.progress import Progress
from napari_histonuclei.files.inputs import passed_over
from napari_histonuclei.jobs.batch import Outcome, run_batch
from napari_histonuclei.jobs.ledger import FOLDER
from napari_histonuclei.jobs.plan import Plan
from napari_histonuclei.plugin.widgets import dialogs
from napari_histonuclei.plugin.widgets.dock import Dock
from napari_histonuclei.plugin.widgets.forms import parse_pixel_size
from napari_histonuclei.plugin.widgets.layout import choice, fill, form_layout, row
from napari_histonuclei.plugin.widgets.review import Review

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
        self.command, self.review = QPlainTextEdit(), Review(self)
        self.command.setReadOnly(True)
        self.command.setFixedHeight(64)
        self._known: dict[str, Model] = {}
        self._own_choices: set[str] = (
            set()
        )  # the kinds of model that the user ticked, unticked or ran
        self.within = choice(EVERYWHERE)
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
            self.review,
        )
        for box in (self.outline, self.geojson, *self.models.values()):
            box.toggled.connect(self._show_command)
        self.within.currentTextChanged.connect(self._show_command)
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
        self._own_choices.update(kinds)  # a later run without them would undo their results
        self.workspace.keep_models(*kinds)  # or a correction in review would replace them

        def job(progress: Progress) -> Iterator[Outcome]:
            remarks.extend(passed_over([folder]).values())
            self.saving.wait()
            with self.review.folder_lock:
                for model, path in zip(models, plan.model_paths, strict=True):
                    model.save(path)
                yield from run_batch([folder], out, plan, progress=progress)

        def done() -> None:
            failed = sum(outcome.status == "failed" for outcome in self.review.outcomes)
            has_verdicts = "images" in kinds and failed < len(self.review.outcomes)
            table = "predictions.csv" if has_verdicts else "summary.csv"
            self.say(
                f"{len(self.review.outcomes) - failed} done, {failed} failed. Click one to review it. "
                f"The figures are in {out / table}. {' '.join(remarks[:3])}".strip()
            )

        self.review.start_afresh(out, plan)
        self.task.start("Working", job, self.review.add, done)

    def closed(self) -> None:
        super().closed()
        self.review.save_corrections(update=False)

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
            model_paths=tuple(out / FOLDER / f"{kind}{MODEL_SUFFIX}" for kind in kinds),
            within=(self.within.currentText(),)
            if "pixels" in kinds and self.within.currentIndex() > 0
            else (),
            always_outline=self.outline.isChecked() or len(kinds) > 1,
            geojson=self.geojson.isChecked(),
        )
        return folder, out, plan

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
