"""The Pixels tab."""

from typing import Any

import numpy as np
from napari.layers import Shapes

from napari_histonuclei.classification.model import Model
from napari_histonuclei.classification.pixels.features import FilterFeatures
from napari_histonuclei.classification.pixels.filter_bank import COLOURS, FILTERS
from napari_histonuclei.classification.pixels.predict import PixelPrediction
from napari_histonuclei.classification.settings import PixelTraining
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.progress import Progress
from napari_histonuclei.core.window import Window
from napari_histonuclei.jobs.teach_pixels import OpenStrokes, PixelTeacher
from napari_histonuclei.plugin.docks.classify_tabs.base import ModelTab
from napari_histonuclei.plugin.layers import is_labels, visible_window
from napari_histonuclei.plugin.session import SCRIBBLES, Session
from napari_histonuclei.plugin.strokes import strokes_from
from napari_histonuclei.plugin.task import delay
from napari_histonuclei.plugin.tissue_layers import TISSUE, show_tissue
from napari_histonuclei.plugin.widgets.folder_list import FolderList
from napari_histonuclei.plugin.widgets.forms import SettingsForm
from napari_histonuclei.plugin.widgets.layout import choice, fill, panel, row
from napari_histonuclei.plugin.widgets.search_view import SearchView
from napari_histonuclei.plugin.widgets.tissue_classes import TissueClasses

PAPER_ONLY = ("search", "families", "components", "paper_preprocessing")
EVERY_CLASS = "every class"
EARLIER_REGIONS = "The regions are still an earlier model's. 'Use as regions' renews them."


class PixelsTab(ModelTab):
    kind = "pixels"
    first_step = "Open an image to paint on, or add a folder of masks to learn from."
    advice = (
        "Add a class, and paint a few strokes of it. "
        "From the second class on, the rest of the image is classified as you go."
    )

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.teacher = PixelTeacher()
        self.classes = TissueClasses(self)
        self.live = self.live_box("Follow my strokes", self._retrain)
        self.sources = FolderList(self, self.teacher.folders)
        self._is_too_far = False
        self._regions_model: Model | None = None
        self.form = SettingsForm(
            PixelTraining(), [name for name in PixelTraining.model_fields if name != "seed"]
        )
        self.search = SearchView()
        self.feature, self.label_source, self.region_class = (
            choice(*FILTERS, *COLOURS),
            choice(),
            choice(EVERY_CLASS),
        )
        self.label_source.setPlaceholderText("no mask or shapes open")
        self._features = panel(row(self.feature, self.button("Show filter", self.show_feature)))
        self._settled = delay(self, lambda: self.attempt(self._retrain))
        fill(
            self.body.layout(),
            self.classes,
            row(self.button("Paint", self.paint, "Paint strokes of the chosen class."), self.live),
            row(
                self.label_source,
                self.button(
                    "Take as strokes", self.take_strokes, "Learn from a mask, or from named shapes."
                ),
            ),
            self.form,
            self._features,
            row(
                self.button(
                    "Train and score",
                    self.train,
                    "On the strokes of every open image, and the added folders",
                ),
                self.button("Apply", self.apply, "Classify the whole image."),
                self.button(
                    "Add folder…",
                    lambda: self.sources.ask("A folder with images and masks"),
                    "With images/ and masks/, scribbles/ or annotations/, or of projects",
                ),
            ),
            self.sources,
            self.search,
            row(
                self.button(
                    "Use as regions",
                    self.use_as_regions,
                    "Outline and count nuclei by tissue class.",
                ),
                self.region_class,
            ),
            self.model_panel,
        )
        self.classes.renamed.connect(self.on_renamed)
        self.classes.picked.connect(lambda: self.attempt(self.paint))
        self.form.changed.connect(self._on_form)
        self.form.refused.connect(self.complain)
        self._on_form()
        self.refresh_layers()

    def list_layers(self) -> None:
        self.offer_layers(self.label_source, lambda x: is_labels(x) or isinstance(x, Shapes))

    def on_session(self, session: Session | None) -> None:
        self.live_task.cancel()
        self.classes.show_session(session)
        if session:
            self.follow(session.scribbled, self._settled.start)
            self.follow(session.scribbles_view.moved, self._offer_brush)

    def on_sight(self, is_in_sight: bool) -> None:
        """A drag meant for another dock must not paint."""
        layer = self.session and self.session.scribbles_view.layer
        if layer is not None and not is_in_sight:
            layer.mode, self._is_too_far = "pan_zoom", False

    def on_renamed(self, old: str, new: str) -> None:
        super().on_renamed(old, new)
        self.classes.prediction = None
        self.require_session().derived.set_visible(TISSUE, False)

    def paint(self) -> None:
        session = self.require_session()
        if self.classes.current is None:
            raise HistonucleiError("Add a class first.")
        is_new = session.scribbles_view.layer is None
        layer = session.show_scribbles()
        layer.selected_label, layer.visible = (
            session.scribbles.number_of(self.classes.current),
            True,
        )
        session.derived.select(SCRIBBLES)
        layer.mode = "paint"
        self._is_too_far = False
        self._offer_brush()
        if is_new and not session.scribbles_view.is_windowed:  # else the view is yet to be chosen
            seen = self._seen(session)
            self.live_task.start(
                "Preparing", lambda progress: self.teacher.prepare(session.image, seen, progress)
            )

    def take_strokes(self) -> None:
        session = self.require_session()
        if not self.label_source.currentText():
            raise HistonucleiError(
                "Open a mask as a Labels layer, or draw or import named regions."
            )
        session.show_scribbles()
        session.scribbles.correct(
            strokes_from(
                self.viewer.layers[self.label_source.currentText()], session, self.classes.current
            )
        )
        self.classes.refresh()

    def train(self) -> None:
        opened, settings = self._opened(), self.form.settings
        self.live_task.cancel()
        self.train_with(
            lambda progress: self.teacher.train(
                opened, settings, True, progress, self.search.reported.emit
            ),
            (lambda: self.apply(everywhere=False)) if self.session else None,
        )

    def apply(self, everywhere: bool = True) -> None:
        model, session = self.model, self.require_session()
        self.say_if_outdated()
        seen = None if everywhere else self._seen(session)
        self.task.start(
            "Classifying",
            lambda step: self.teacher.guess(model, session.image, seen, step),
            lambda result: self._show(session, result),
        )

    def use_as_regions(self) -> None:
        model, session, known = self.model, self.require_session(), self.classes.prediction
        wanted = [name for name in model.about.classes if name == self.region_class.currentText()]

        def job(progress: Progress) -> Any:
            is_whole = (
                known and known.model is model and known.window == Window.whole(session.image.shape)
            )
            return (
                known
                if known and is_whole
                else self.teacher.guess(model, session.image, None, progress)
            ).regions(wanted)

        def take(regions: Any) -> None:
            if not any(region.geometry.area for region in regions):
                raise HistonucleiError(f"The model finds no {wanted[0]} in this image.")
            session.regions.replace_predicted(regions)
            self._regions_model = model
            self.say(
                "Run the Segment dock on the regions. The Measure dock's summary counts nuclei by region."
            )

        self.task.start("Making regions", job, take)

    def show_feature(self) -> None:
        session, name = self.require_session(), self.feature.currentText()
        window = self.teacher.live_window(session.image, self._seen(session))

        def show(values: np.ndarray) -> None:
            layer = session.derived.show("filter", "image", values[..., 0], window.origin)
            layer.name, layer.visible = f"filter: {name}", True
            layer.reset_contrast_limits_range()
            layer.reset_contrast_limits()

        self.task.start(
            "Filtering", lambda _: FilterFeatures((name,)).compute(session.image, window), show
        )

    def take(self, model: Model, report: dict[str, Any] | None = None, page: str = "") -> None:
        is_renamed = self.kind in self.workspace.models and self.model.graph is model.graph
        super().take(model, report, page)
        if is_renamed and self.classes.prediction and not self.live.isChecked():
            self.apply(everywhere=False)
        has_regions = self.session and any(r.predicted for r in self.session.regions.members)
        if has_regions and not (self._regions_model and model.is_like(self._regions_model)):
            self.say(EARLIER_REGIONS)
        chosen, place = self.region_class.currentText(), self.region_class.currentIndex()
        self.region_class.clear()
        self.region_class.addItems([EVERY_CLASS, *model.about.classes])
        self.region_class.setCurrentIndex(place if is_renamed else 0)
        self.region_class.setCurrentText(chosen)
        values = [name for name in model.about.classes if name.isdecimal()]
        if report and self.teacher.folders and 0 < len(values) < len(model.about.classes):
            self.say(
                f"The masks' values {', '.join(values)} were learned as classes apart from yours. "
                "If they mean the same, rename yours to match, and train again."
            )

    def _offer_brush(self) -> None:
        """napari puts the brush down when a slide is too far out to edit. Hand it back."""
        if not (self.session and self.session.derived.is_selected(SCRIBBLES)):
            return
        layer = self.session.scribbles_view.layer
        if layer.editable != self._is_too_far:
            return
        self._is_too_far = not layer.editable
        self.say("Zoom in to paint." if self._is_too_far else "")
        if layer.editable:
            layer.mode = "paint"

    def _retrain(self) -> None:
        session, opened, settings = self.session, self._opened(), self.form.settings
        painted = {name for s in self.workspace.sessions for name in s.scribbles.painted}
        self.classes.refresh()
        self.follow_names()
        self.say_kept()
        if session and self.live.isChecked() and settings.recipe == "default" and len(painted) > 1:
            seen = self._seen(session)

            def job(progress: Progress) -> PixelPrediction:
                model = self.teacher.train(opened, settings, False, progress).model
                return self.teacher.guess(model, session.image, seen, progress)

            def show(result: PixelPrediction) -> None:
                self.take(result.model)
                self._show(session, result)

            self.live_task.start("Learning", job, show)

    def _opened(self) -> list[OpenStrokes]:
        painted = [s for s in self.workspace.sessions if s.scribbles.labels.chunks]
        return [
            OpenStrokes(s.image, s.scribbles.labels.copy(), list(s.scribbles.state.class_names))
            for s in painted
        ]

    def _seen(self, session: Session) -> Window:
        return visible_window(self.viewer, session.base, session.image.shape)

    def _show(self, session: Session, result: PixelPrediction) -> None:
        if session is not self.session:
            return
        is_afresh, self.classes.prediction = self.classes.prediction is None, result
        show_tissue(session, result)
        if is_afresh:
            session.derived.set_visible(TISSUE, True)
        self.classes.refresh()

    def _on_form(self) -> None:
        is_paper = self.form.settings.recipe != "default"
        for name in PAPER_ONLY:
            self.form.set_row_visible(name, is_paper)
        self._features.setVisible(is_paper)
        self.search.hide()
        self.live.setEnabled(not is_paper)
