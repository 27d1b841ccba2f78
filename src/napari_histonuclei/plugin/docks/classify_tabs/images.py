"""The Images tab."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from napari_histonuclei.classification.images.dataset import Case, read_cases, tidy_cases
from napari_histonuclei.classification.model import Model, Trained
from napari_histonuclei.classification.settings import ImageTraining
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.progress import Progress
from napari_histonuclei.plugin.docks.classify_tabs.base import ModelTab
from napari_histonuclei.plugin.layers import is_image
from napari_histonuclei.plugin.session import Session
from napari_histonuclei.plugin.task import Task
from napari_histonuclei.plugin.widgets import dialogs
from napari_histonuclei.plugin.widgets.forms import SettingsForm
from napari_histonuclei.plugin.widgets.layout import fill, heading, note, row
from napari_histonuclei.samples.synthetic import synthetic_cohort

LAYERS, SAMPLES = "layers", "samples"
HEAT = "chance of "


class ImagesTab(ModelTab):
    kind = "images"
    first_step = "Open an image to apply the model to, or use the Batch dock for a folder."

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.source: Path | str | None = None
        self.source_note, self.verdict = note("Choose the images to learn from."), note()
        self.layer_table = QTableWidget(0, 3)
        self._listed: list[Any] = []  # the layer of each of its rows
        self.layer_table.setHorizontalHeaderLabels(["layer", "class", "patient"])
        self.layer_table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.layer_table.verticalHeader().hide()
        self.layer_table.hide()
        self.form = SettingsForm(
            ImageTraining(), [name for name in ImageTraining.model_fields if name != "seed"]
        )
        self._census = Task(self)
        self.watch(self._census)
        self.form.changed.connect(self._take_census)
        self.form.refused.connect(self.complain)
        fill(
            self.top.layout(),
            row(
                self.button(
                    "Folder…",
                    self._ask_folder,
                    "A folder for each class; inside it, optionally one for each patient",
                ),
                self.button(
                    "Table…", self._ask_table, "A CSV with the columns image, class and patient"
                ),
                self.button("Layers", lambda: self.use(LAYERS), "The images that are open"),
                self.button(
                    "Samples", lambda: self.use(SAMPLES), "Synthetic benign and malignant tissue"
                ),
            ),
            self.source_note,
            self.layer_table,
            self.form,
            self.button("Train and score", self.train),
            heading("Apply"),
        )
        fill(
            self.body.layout(),
            self.button("Classify this image", self.apply),
            self.verdict,
            self.model_panel,
        )
        self.refresh_layers()

    def on_session(self, session: Session | None) -> None:
        self.verdict.clear()

    def take(self, model: Model, report: dict[str, Any] | None = None, page: str = "") -> None:
        """What the last model said goes with it."""
        super().take(model, report, page)
        self.verdict.clear()
        for session in self.workspace.sessions:
            session.derived.remove(*(r for r in session.derived.layers() if r.startswith(HEAT)))

    def use(self, source: Path | str) -> None:
        self.source = source
        texts = {
            LAYERS: "Type each layer's class. Layers with none are left out.",
            SAMPLES: "16 synthetic images of 8 made-up patients.",
        }
        self.source_note.setText(source.name if isinstance(source, Path) else texts[source])
        self.layer_table.setVisible(source == LAYERS)
        self._take_census()

    def refresh_layers(self) -> None:
        super().refresh_layers()
        typed = dict(zip(self._listed, self._typed_rows(), strict=True))
        self._listed = [layer for layer in self.viewer.layers if is_image(layer)]
        self.layer_table.setRowCount(len(self._listed))
        for number, layer in enumerate(self._listed):
            for column, text in enumerate((layer.name, *typed.get(layer, ("", "")))):
                self.layer_table.setItem(number, column, QTableWidgetItem(text))
            self.layer_table.item(number, 0).setFlags(Qt.ItemFlag.ItemIsEnabled)

    def train(self) -> None:
        source, options = self.source, dict(self.form.settings)
        if source is None:
            raise HistonucleiError(
                "Choose a folder, a table, the open layers or the samples first."
            )
        typed = [
            Case(
                self.workspace.session_of(layer).image,
                class_name,
                patient or None,
            )
            for layer, (class_name, patient) in zip(self._listed, self._typed_rows(), strict=True)
            if class_name and source == LAYERS
        ]

        def trainer(progress: Progress) -> Trained:
            from napari_histonuclei.classification.images.train import train_images

            cases = [Case(*sample) for sample in synthetic_cohort()] if source == SAMPLES else typed
            return train_images(
                source if isinstance(source, Path) else cases, progress=progress, **options
            )

        self.train_with(trainer)

    def apply(self) -> None:
        model, session = self.model, self.require_session()
        image = session.image

        def job(progress: Progress) -> Any:
            from napari_histonuclei.classification.images.predict import classify_image

            return classify_image(model, image, progress=progress)

        def show(result: Any) -> None:
            ranked = sorted(result.probabilities.items(), key=lambda item: -item[1])
            odds = ", ".join(f"{name} {value:.0%}" for name, value in ranked)
            caveat = (
                ""
                if model.about.score
                else " The model was not scored, so these are not calibrated."
            )
            self.verdict.setText(f"{image.name}: {odds}.{caveat}")
            if result.heat[..., 0].size > 1:
                _show_heat(session, result)

        self.task.start("Classifying", job, show)

    def open_case_image(self, title: str) -> Image:
        samples = (
            (image for image, _, _ in synthetic_cohort() if image.title == title)
            if self.source == SAMPLES
            else iter(())
        )
        return next(samples, None) or super().open_case_image(title)

    def _take_census(self) -> None:
        """Say what was found, so that a wrong folder shows before minutes of training."""
        source, settings = self.source, self.form.settings
        self._census.cancel()
        if not isinstance(source, Path):
            return

        def job(_: Progress) -> str:
            cases = tidy_cases(read_cases(source), settings.patient_pattern, settings.independent)
            counts = Counter(case.class_name for case in cases)
            classes = ", ".join(f"{count:,} {name}" for name, count in counts.items())
            patients = (
                f"from {len({case.patient for case in cases}):,} patients"
                if cases[0].patient
                else "with no patients, so a model cannot be scored"
            )
            return f"{source.name}: {classes}, {patients}."

        self.say("")
        self._census.start("Looking", job, self.source_note.setText)

    def _typed_rows(self) -> list[tuple[str, ...]]:
        table = self.layer_table
        return [
            tuple(table.item(n, column).text().strip() for column in (1, 2))
            for n in range(table.rowCount())
        ]

    def _ask_folder(self) -> None:
        if path := dialogs.ask_folder(self, "A folder that holds a folder for each class"):
            self.use(path)

    def _ask_table(self) -> None:
        if path := dialogs.ask_file(self, "Tables", ".csv", ".tsv", ".txt"):
            self.use(path)


def _show_heat(session: Session, result: Any) -> None:
    """In cells smaller than the fields, so that it ends where the image does."""
    cells = max(1, 1024 // max(result.heat.shape[:2]))
    step = result.field / cells
    rows, columns = (np.arange(round(length / step)) // cells for length in session.image.shape)
    for number, name in enumerate(result.probabilities):
        heat = result.heat[..., number].astype(np.float32)[np.ix_(rows, columns)]
        style: dict[str, Any] = {"colormap": "viridis", "contrast_limits": (0, 1), "opacity": 0.55}
        layer = session.derived.show(HEAT + name, "image", heat, (0, 0), step, **style)
        layer.colorbar.visible = True
        session.derived.set_visible(HEAT + name, number == len(result.probabilities) - 1)
