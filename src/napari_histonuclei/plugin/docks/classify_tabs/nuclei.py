"""The Nuclei tab."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from napari_histonuclei.classification.model import Model
from napari_histonuclei.classification.settings import NucleusTraining
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.progress import Progress
from napari_histonuclei.correction.tools import nuclei_along
from napari_histonuclei.jobs.teach_nuclei import Guesses, NucleusTeacher, OpenNuclei
from napari_histonuclei.plugin.colouring import BY_CLASS
from napari_histonuclei.plugin.docks.classify_tabs.base import ModelTab
from napari_histonuclei.plugin.layers import visible_window
from napari_histonuclei.plugin.session import NUCLEI, Session
from napari_histonuclei.plugin.task import delay
from napari_histonuclei.plugin.widgets.folder_list import FolderList
from napari_histonuclei.plugin.widgets.forms import SettingsForm
from napari_histonuclei.plugin.widgets.gestures import Gesture
from napari_histonuclei.plugin.widgets.layout import fill, row
from napari_histonuclei.plugin.widgets.nucleus_classes import NucleusClasses


class NucleiTab(ModelTab):
    kind = "nuclei"
    works_on = "Nuclei"
    first_step = (
        "Outline nuclei in the Segment dock first. The synthetic sample has three kinds to try."
    )
    advice = (
        "Add a class, then click or drag over a few of its nuclei. "
        "From the second class on, the others are classified as you go."
    )

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.teacher = NucleusTeacher()
        self.classes = NucleusClasses(self)
        self.live = self.live_box("Retrain as I label", self._retrain)
        self.sources = FolderList(self, self.teacher.folders)
        self.form = SettingsForm(NucleusTraining(), ["classifier", "tune"])
        self._gesture: Gesture | None = None
        self._guesses: Guesses | None = None
        self._taught: object = None
        self._settled = delay(self, lambda: self.attempt(self._on_change))
        self._label = self.button(
            "Label",
            self._toggle,
            "Click or drag over nuclei. Again takes the label away. Shift-drag pans.",
        )
        self._label.setCheckable(True)
        fill(
            self.body.layout(),
            self.classes,
            self.classes.unclassified,
            row(
                self._label,
                self.button(
                    "Least certain", self.least_certain, "Go to the nucleus most worth labelling."
                ),
                self.live,
            ),
            self.form,
            row(
                self.button(
                    "Train and score",
                    self.train,
                    "On the labelled nuclei of every open image and added project",
                ),
                self.button("Apply", self.apply, "Classify all of this image's nuclei."),
                self.button(
                    "Add projects…",
                    lambda: self.sources.ask("A folder of projects"),
                    "A folder of projects, or one with images/, labels/ and types/",
                ),
            ),
            self.sources,
            self.model_panel,
        )
        self.classes.renamed.connect(self.on_renamed)
        self.classes.picked.connect(lambda: self.attempt(self.arm))
        self.form.changed.connect(lambda: self.attempt(self._retrain))
        self.refresh_layers()

    def on_session(self, session: Session | None) -> None:
        self._let_go()
        self._guesses, self._taught = None, self._teaching()
        self.classes.show_session(session)
        if session:
            self.watch(session.measuring.task)
            self.follow(session.changed, self._settled.start)

    def list_layers(self) -> None:
        if not self._settled.isActive():  # closing an image is no reason to learn again
            self._taught = self._teaching()

    def closed(self) -> None:
        super().closed()
        self._let_go()
        self.classes.show_session(None)

    def on_sight(self, is_in_sight: bool) -> None:
        """A click meant for another dock must not label a nucleus."""
        if not is_in_sight:
            self._disarm()

    def arm(self) -> None:
        session = self.require_session()
        if self._gesture is None:
            self._gesture = Gesture(
                session,
                lambda points: self.attempt(lambda: self.label(points)),
                True,
                self._on_disarm,
            )
            self._with_nuclei(
                lambda nuclei: self.live_task.start(
                    "Preparing", lambda step: self.teacher.prepare(nuclei, step)
                )
            )
        session.derived.select(NUCLEI)
        self._label.setChecked(True)
        session.colouring.colour_by(BY_CLASS)

    def label(self, points: np.ndarray) -> None:
        session, name = self.require_session(), self.classes.current
        if name is None:
            raise HistonucleiError("Add a class first.")
        ids = nuclei_along(session.work, points).tolist()
        is_repeat = all(session.work.state.classes.get(label) == name for label in ids)
        session.marker.hide()
        session.work.classify(ids, None if is_repeat else name)
        self.say_kept()

    def least_certain(self) -> None:
        session = self.require_session()
        label = self._guesses and self._guesses.least_certain(session.work.state.classes)
        if not label:
            raise HistonucleiError("Label nuclei of two classes and train, or apply a model.")
        session.point_out(label)

    def train(self) -> None:
        settings = self.form.settings

        def start(own: OpenNuclei | None) -> None:
            opened = self._all_nuclei(own)
            self.live_task.cancel()
            self.train_with(
                lambda progress: self.teacher.train(opened, settings, True, progress),
                self.apply if own else None,
            )

        if self.session:
            self._with_nuclei(start)
        else:
            start(None)

    def apply(self) -> None:
        model, session = self.model, self.require_session()
        self.say_if_outdated()

        def start(nuclei: OpenNuclei) -> None:
            self.task.start(
                "Classifying",
                lambda step: self.teacher.guess(model, nuclei, step, everywhere=True),
                lambda guesses: self._show_guesses(session, guesses),
            )

        self._with_nuclei(start)

    def take(self, model: Model, report: dict[str, Any] | None = None, page: str = "") -> None:
        order = model.about.colour_order or tuple(self.classes.names)
        super().take(replace(model, about=model.about.changed(colour_order=order)), report, page)

    def _retrain(self) -> None:
        session, settings = self.session, self.form.settings
        names = {name for s in self.workspace.sessions for name in s.work.state.classes.values()}
        if not session or not self.live.isChecked() or len(names) < 2:
            return

        def start(own: OpenNuclei) -> None:
            opened = self._all_nuclei(own)

            def job(progress: Progress) -> tuple[Model, Guesses]:
                model = self.teacher.train(opened, settings, False, progress).model
                return model, self.teacher.guess(model, own, progress)

            def show(result: tuple[Model, Guesses]) -> None:
                if self.live.isChecked():  # measuring may have held this back
                    self.take(result[0])
                    self._show_guesses(session, result[1])

            self.live_task.start("Learning", job, show)

        self._with_nuclei(start)

    def _with_nuclei(self, then: Callable[[OpenNuclei], None]) -> None:
        """Once the present image's nuclei are measured."""
        session = self.require_session()
        session.require_image()
        session.measuring.request(lambda _: self.attempt(lambda: then(self._snapshot(session))))

    def _snapshot(self, session: Session) -> OpenNuclei:
        table = session.measuring.table if session.measuring.is_current else None
        seen = visible_window(self.viewer, session.base, session.image.shape)
        columns = table.lend() if table is not None else None
        return OpenNuclei(
            session.image,
            session.work.labels.copy(),
            dict(session.work.state.classes),
            columns,
            seen,
        )

    def _all_nuclei(self, own: OpenNuclei | None) -> list[OpenNuclei]:
        others = [
            s
            for s in self.workspace.sessions
            if s is not self.session and s.work.state.classes and s.image_layer is not None
        ]
        # Another layer of the same image, such as its truth, must not answer for the user.
        others = [
            s for s in others if not self.session or s.image_layer is not self.session.image_layer
        ]
        return [*([own] if own else []), *map(self._snapshot, others)]

    def _show_guesses(self, session: Session, guesses: Guesses) -> None:
        if session in self.workspace.sessions:
            self._guesses = guesses
            session.colouring.by = BY_CLASS
            session.work.predict(guesses.classes)

    def _on_change(self) -> None:
        self.classes.refresh()
        self.follow_names()
        if (teaching := self._teaching()) != self._taught:
            self._taught = teaching
            self._retrain()

    def _teaching(self) -> object:
        """What a model would learn from. A rename can change it on another image alone."""
        return [dict(s.work.state.classes) for s in self.workspace.sessions if s.work.state.classes]

    def _let_go(self) -> None:
        self._disarm()
        self.live_task.cancel()

    def _toggle(self) -> None:
        was_on = self._gesture is not None
        self._disarm()
        if not was_on:
            self.arm()

    def _disarm(self) -> None:
        if self._gesture:
            self._gesture.disarm()
        self._on_disarm()

    def _on_disarm(self) -> None:
        self._gesture = None
        self._label.setChecked(False)
