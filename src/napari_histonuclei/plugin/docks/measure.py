"""The Measure dock."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtWidgets import QTabWidget, QTextBrowser

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import check_shape
from napari_histonuclei.core.progress import Progress
from napari_histonuclei.core.window import Window
from napari_histonuclei.files.annotations import ANNOTATION_SUFFIXES
from napari_histonuclei.files.labels import LABEL_SUFFIXES
from napari_histonuclei.jobs.export import export_nuclei
from napari_histonuclei.measurement.live_table import LiveTable
from napari_histonuclei.measurement.scores import SCORE_TITLES, Comparison
from napari_histonuclei.plugin.colouring import label_colormap
from napari_histonuclei.plugin.importing import import_nuclei
from napari_histonuclei.plugin.layers import is_labels
from napari_histonuclei.plugin.measuring import LONG_TABLE
from napari_histonuclei.plugin.session import Session
from napari_histonuclei.plugin.task import Task, delay
from napari_histonuclei.plugin.widgets import dialogs
from napari_histonuclei.plugin.widgets.distribution import Distribution
from napari_histonuclei.plugin.widgets.dock import Dock
from napari_histonuclei.plugin.widgets.layout import choice, fill, form_layout, note, panel, row
from napari_histonuclei.plugin.widgets.nucleus_table import NucleusTable
from napari_histonuclei.plugin.widgets.summary_page import summary_maker, summary_page

VERDICTS = {"matched": "#00c853", "missed": "#2979ff", "spurious": "#ff1744"}


class MeasureDock(Dock):
    works_on = "Nuclei"
    first_step = "Outline nuclei in the Segment dock first, or import them."

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self._is_in_sight = False
        self._truth_to_be: Any = None  # until it joins the viewer
        self.table = NucleusTable()
        self.distribution = Distribution(self, self.table.rows)
        self.summary, self.truth, self.scores = QTextBrowser(), choice(), note()
        self.tabs = QTabWidget()
        self.tabs.addTab(panel(self.table, self.distribution), "Table")
        self.tabs.addTab(
            panel(
                self.summary,
                self.button("Export summary…", lambda: self._ask_export(".summary.csv")),
            ),
            "Summary",
        )
        self.tabs.addTab(
            panel(
                form_layout(Truth=self.truth),
                self.button("Score", self.score),
                self.scores,
                stretch=True,
            ),
            "Score",
        )
        self._rows_due = delay(self, self.table.rows.refresh)
        self._summarising = Task(self)
        self._settled = delay(self, self._show_figures, 150)
        fill(
            self.top.layout(),
            self.button("Import nuclei…", self._ask_import, "Labels, QuPath GeoJSON, XML or dots"),
        )
        exports = {"CSV…": ".nuclei.csv", "QuPath…": ".geojson", "Labels…": ".labels.tif"}
        buttons = (
            self.button(text, partial(self._ask_export, end)) for text, end in exports.items()
        )
        fill(self.body.layout(), self.tabs, row("Export", *buttons))
        self.tabs.currentChanged.connect(self._show_figures)
        self.table.picked.connect(lambda label: self.require_session().point_out(label))
        self.refresh_layers()

    def list_layers(self) -> None:
        own = self.session.view.layer if self.session else None
        self.offer_layers(self.truth, lambda layer: is_labels(layer) and layer is not own)
        if self._truth_to_be in self.viewer.layers:
            self.truth.setCurrentText(self._truth_to_be.name)
            self._truth_to_be = None

    def on_session(self, session: Session | None) -> None:
        self.table.show_session(session)
        self.distribution.reset()
        self.scores.clear()
        self._show_figures()
        if session:
            self.watch(session.measuring.task)
            for signal in (session.measuring.measured, session.reclassed, session.regions.changed):
                self.follow(signal, self._on_change)
            self.follow(session.outlining.finished, self._settled.start)
            self.follow(session.image_changed, self.distribution.reset)
            self.follow(session.changed, self.scores.clear)
            session.require_image()
            self.on_sight(self._is_in_sight)

    def on_sight(self, is_in_sight: bool) -> None:
        """A slide takes minutes to measure, so that waits until the table is looked at."""
        self._is_in_sight = is_in_sight
        if is_in_sight and self.session and self.session.image_layer is not None:
            self.session.measuring.request()

    def closed(self) -> None:
        super().closed()
        self.table.show_session(None)

    def export(self, path: Path, is_summary: bool = False) -> None:
        session = self.require_session()
        session.require_image()
        if is_summary and path.suffix.lower() != ".csv":
            raise HistonucleiError(f"{path}: a summary's name must end in .csv.")
        session.view.take_strokes(everywhere=True)

        def write(table: LiveTable) -> None:
            project = session.to_project()
            make_table = summary_maker(session, table) if is_summary else session.table_maker(table)

            def job(_: Progress) -> None:
                export_nuclei(path, project, make_table())

            self.saving.start("Exporting", job, on_done=lambda: self.say(f"Wrote {path.name}."))

        session.measuring.request(write)

    def import_nuclei(self, path: Path) -> None:
        import_nuclei(self, path, self._on_import)

    def _on_import(self, imported: Session) -> None:
        """Beside nuclei that were outlined, an import is most likely their truth."""
        if (own := imported.host).work.labels.chunks and own is not imported:
            imported.derived.leave_unselected()
            self.workspace.session_opened.emit(own)
            self._truth_to_be = imported.view.layer
            self.say(
                f"'{imported.view.layer.name}' is the truth in the Score tab. "
                "To measure or correct it, choose it under Nuclei."
            )

    def score(self) -> None:
        session = self.require_session()
        if not self.truth.currentText():
            raise HistonucleiError(
                "Scoring needs a second Labels layer, with the true nuclei. Import one."
            )
        sides = self.workspace.session_of(self.viewer.layers[self.truth.currentText()]), session
        truth, predicted = (side.work.labels.copy() for side in sides)
        window = Window.whole(predicted.shape)
        if truth.shape != predicted.shape:
            raise HistonucleiError(
                f"{self.truth.currentText()} has another size than these nuclei."
            )
        if session.image.is_slide:
            window = truth.bounds()  # a slide's truth covers a small part of it
            check_shape(window.shape)

        def job(_: Progress) -> tuple[dict[str, float | None], np.ndarray]:
            comparison = Comparison.of(truth[window.slices], predicted[window.slices])
            return comparison.scores(), comparison.verdicts()

        def show(result: tuple[dict[str, float | None], np.ndarray]) -> None:
            lines = [
                f"{SCORE_TITLES[key]}: " + ("none" if v is None else f"{v:.3f}")
                for key, v in result[0].items()
            ]
            self.scores.setText(
                "\n".join([*lines, "", "Green nuclei are matched, blue missed and red spurious."])
            )
            for other in session.of_same_image():
                other.derived.remove("matches")
            session.derived.show(
                "matches",
                "labels",
                result[1],
                window.origin,
                colormap=label_colormap(VERDICTS.values()),
                opacity=0.5,
            )

        self.task.start("Scoring", job, show)

    def _on_change(self) -> None:
        # Sorting a long table again would hold up the edit that the user is waiting to see.
        self._rows_due.start(0 if self.table.rows.rowCount() < LONG_TABLE else 100)
        self._settled.start()

    def _show_figures(self) -> None:
        self.distribution.refresh()
        session = self.session
        table = session and session.measuring.table
        if not session or table is None:
            self.summary.clear()
        elif self.tabs.currentIndex() == 1:
            make_summary = summary_maker(session, table)
            self._summarising.start(
                "Summarising", lambda _: summary_page(make_summary()), self.summary.setHtml
            )

    def _ask_export(self, ending: str) -> None:
        session = self.require_session()
        ending = ending.replace(".tif", ".zarr") if session.image.is_slide else ending
        if path := dialogs.ask_target(
            self, "Results", session.image.name + ending, Path(ending).suffix or ending
        ):
            self.export(path, ending == ".summary.csv")

    def _ask_import(self) -> None:
        if path := dialogs.ask_file(
            self, "Labels and annotations", *LABEL_SUFFIXES, *ANNOTATION_SUFFIXES
        ):
            self.import_nuclei(path)
