"""The Stages dock, and a dock for each stage alone."""

from functools import partial
from typing import Any

import numpy as np
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QTabWidget

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.progress import Progress
from napari_histonuclei.core.settings import SettingsModel
from napari_histonuclei.core.window import Window
from napari_histonuclei.files.polygons import area_mask, window_of_area
from napari_histonuclei.plugin.layers import is_labels, visible_window
from napari_histonuclei.plugin.session import Session
from napari_histonuclei.plugin.widgets.dock import Dock
from napari_histonuclei.plugin.widgets.forms import SettingsForm
from napari_histonuclei.plugin.widgets.layout import choice, fill, note, panel, row
from napari_histonuclei.plugin.widgets.plot import Plot
from napari_histonuclei.plugin.widgets.settings_files import settings_buttons

PURPOSES = {
    "stains": "Separates haematoxylin from eosin by their hues.",
    "seeds": "Marks each nucleus. Add, move or delete points of the seeds layer; the rest follows.",
    "regions": "Cuts clumps between their seeds. Repaint the cut regions layer; the rest follows.",
    "boundaries": "Traces the edge round each region, bridging its gaps.",
    "chromatin": "Splits the nuclei, from any method, into dark (blue) and bright (yellow) chromatin.",
}
HUES = np.arange(200, 400) % 360  # where stains lie
FIT_SIDE = 2048


class StagesDock(Dock):
    stages = tuple(PURPOSES)

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.forms: dict[str, SettingsForm] = {}
        self.hues, self.vectors, self.truth = Plot(90), note(), choice()
        self.hues.hide()
        self.sections = QTabWidget()
        self.sections.setTabBarAutoHide(True)
        self.sections.tabBar().setStyleSheet("QTabBar::tab { padding: 3px 5px; }")
        for stage in self.stages:
            form = self.forms[stage] = SettingsForm(getattr(self.workspace.settings.stages, stage))
            form.changed.connect(partial(self._change, stage))
            form.refused.connect(self.complain)
            extras = (self.hues, self.vectors) if stage == "stains" else ()
            self.sections.addTab(
                panel(note(PURPOSES[stage]), *extras, form, stretch=True), stage.capitalize()
            )
        fill(
            self.body.layout(),
            row(
                self.button(
                    "Preview", self.preview, "Show this stage's layers for the visible area."
                ),
                self.button("Run all", self.run, "Outline the whole image with the stages."),
                self.button(
                    "Undo my edits", self._forget, "Forget the seeds and regions that you changed."
                ),
            ),
            self.sections,
        )
        if len(self.stages) > 1:
            tip = "Tune the settings to correct outlines, in the drawn regions or else the view."
            fill(
                self.body.layout(),
                row(self.button("Fit to my labels", self.fit, tip), self.truth),
                settings_buttons(self),
            )
        self.sections.currentChanged.connect(lambda: self.attempt(self.preview))
        self.workspace.settings_changed.connect(self._show_settings)
        self._show_settings()
        self.refresh_layers()

    def list_layers(self) -> None:
        self.offer_layers(self.truth, is_labels)

    def on_session(self, session: Session | None) -> None:
        if session:
            self.watch(session.stages.task)
            self.watch(session.outlining.task)
            self.follow(session.stages.shown, self._show_stains)

    def closed(self) -> None:
        super().closed()
        if self.session in self.workspace.sessions and self.session:
            self.session.stages.hide()

    def on_sight(self, is_in_sight: bool) -> None:
        if not is_in_sight and self.session and self.session.stages.stage in self.stages:
            self.session.stages.pause()

    def preview(self) -> None:
        self.require_session().stages.show(self.stages[self.sections.currentIndex()])

    def run(self) -> None:
        session = self.require_session()
        self.workspace.change_settings(self.workspace.settings.changed(method="stages"))
        session.stages.hide()
        session.outlining.run("whole")

    def fit(self, trials: int = 120) -> None:
        session = self.require_session()
        if not self.truth.currentText():
            raise HistonucleiError(
                "Outline some nuclei and correct them first, or import correct ones."
            )
        truth = self.workspace.session_of(
            self.viewer.layers[self.truth.currentText()]
        ).work.labels.copy()
        image, settings, regions = session.image, self.workspace.settings, session.regions.current
        if truth.shape != image.shape:
            raise HistonucleiError(f"{self.truth.currentText()} has another size than the image.")
        areas = list(regions.named.values()) if regions else []
        seen = visible_window(self.viewer, session.base, image.shape)

        def job(progress: Progress) -> Any:
            from napari_histonuclei.jobs.fit_stages import LabelledRegion, fit_stages

            windows: list[tuple[Window, Any]] = [
                (window_of_area(a), a) for a in areas if a.area
            ] or [(seen, None)]
            labelled = []
            for outer, area in windows:
                window = outer.clipped(image.shape).middle(FIT_SIDE)
                mask = None if area is None else area_mask(area, window)
                labelled.append(LabelledRegion(image, truth[window.slices], window, mask))
            return fit_stages(labelled, settings, trials, progress)

        def show(fit: Any) -> None:
            self.workspace.change_settings(
                self.workspace.settings.changed(stages=fit.settings.stages)
            )
            self.say(
                f"AJI on your labels: {fit.before:.3f} before, {fit.after:.3f} after. "
                "Expect a smaller gain elsewhere."
            )
            self.preview()

        self.task.start("Fitting", job, show)

    def _forget(self) -> None:
        self.require_session().stages.forget_edits()

    def _change(self, stage: str, values: SettingsModel) -> None:
        settings = self.workspace.settings
        self.say("")
        self.workspace.change_settings(
            settings.changed(stages=settings.stages.changed(**{stage: values}))
        )
        self.attempt(self.preview)

    def _show_settings(self) -> None:
        stages = self.workspace.settings.stages
        for stage, form in self.forms.items():
            form.show_settings(getattr(stages, stage))
        if "stains" in self.forms:
            for name in ("haematoxylin", "eosin"):
                self.forms["stains"].set_row_visible(name, stages.stains.vectors == "given")

    def _show_stains(self) -> None:
        if not (self.session and self.session.stages.views):
            return
        model = self.session.stages.views.stain_model
        estimate = model.estimate
        self.hues.setVisible("stains" in self.stages)
        self.hues.show_values(
            estimate.histogram[HUES],
            [QColor.fromHsv(int(hue), 140, 220) for hue in HUES],
            list(
                zip(
                    estimate.components[:, HUES],
                    (QColor("#3d5afe"), QColor("#ff1744")),
                    strict=True,
                )
            ),
            ("200°", "hue, and the two fitted components", "40°"),
        )
        h, e = (", ".join(f"{value:.2f}" for value in vector) for vector in model.stains)
        fell_back = estimate.doubt and self.workspace.settings.stages.stains.vectors == "estimated"
        why = f"Standard vectors stand in: {estimate.doubt}.\n" if fell_back else ""
        self.vectors.setText(f"{why}Haematoxylin {h}; eosin {e}")


class StainsDock(StagesDock):
    stages = ("stains",)


class SeedsDock(StagesDock):
    stages = ("seeds",)


class RegionsDock(StagesDock):
    stages = ("regions",)


class BoundariesDock(StagesDock):
    stages = ("boundaries",)


class ChromatinDock(StagesDock):
    stages = ("chromatin",)
