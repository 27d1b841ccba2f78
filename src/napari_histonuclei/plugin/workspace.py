"""What the docks of one viewer share: the settings, the models, and a session for each image."""

from __future__ import annotations

import sys
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Layer
from qtpy.QtCore import QCoreApplication, QObject, QTimer, Signal
from vispy.gloo.context import get_current_canvas

from napari_histonuclei.core.image import Image
from napari_histonuclei.correction.work import State
from napari_histonuclei.plugin.layers import (
    PROJECT,
    image_layer_data,
    image_of,
    is_image,
    is_labels,
    nuclei_of,
    remove_layers,
)
from napari_histonuclei.plugin.session import Session, blank_project
from napari_histonuclei.plugin.task import delay
from napari_histonuclei.project.project import Project
from napari_histonuclei.segmentation.settings import Settings

if TYPE_CHECKING:
    from napari_histonuclei.classification.model import Model

_WORKSPACES: list[Workspace] = []


def workspace_of(viewer: Any) -> Workspace:
    viewer = getattr(viewer, "__wrapped__", viewer)  # napari hands plugins a proxy
    for workspace in _WORKSPACES:
        if workspace.viewer is viewer:
            return workspace
    _WORKSPACES.append(Workspace(viewer))
    return _WORKSPACES[-1]


def all_sessions() -> list[Session]:
    return [session for workspace in _WORKSPACES for session in workspace.sessions]


@cache
def _warn_of_units_once() -> None:
    """With images in µm and in pixels open, napari would warn again at each layer that we add."""
    canvas = sys.modules.get("napari._vispy.canvas")
    if warn := getattr(canvas, "show_warning", None):
        vars(canvas)["show_warning"] = cache(warn)


class Workspace(QObject):
    settings_changed = Signal()
    models_changed = Signal()
    layers_changed = Signal()
    session_opened = Signal(object)
    failed = Signal(str)

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer = viewer
        self.settings = Settings()
        self.displaced_settings: Settings | None = None  # by those of a project
        self._has_own_settings = True
        self.models: dict[str, Model] = {}  # by kind
        self.kept: set[str] = set()  # the kinds whose model new labels must not replace
        self.reports: dict[str, tuple[dict[str, Any] | None, str]] = {}  # of each, and its page
        self.sessions: list[Session] = []
        # Layers come and go in bursts, and a reader's arrive one by one.
        self._layers_settled = delay(self, self._take_stock)
        events = viewer.layers.events
        for event in (events.inserted, events.moved, events.renamed):
            event.connect(self._on_layers)
        events.removing.connect(self._on_removing)
        QCoreApplication.instance().aboutToQuit.connect(self._close_all)
        self._layers_settled.start(0)
        # The window's thread waits this long for a busy worker at each of its many calls into Qt.
        sys.setswitchinterval(0.0005)
        _warn_of_units_once()

    def change_settings(self, settings: Settings, by_project: bool = False) -> None:
        previous, self.settings = self.settings, settings
        if settings == previous:
            return
        if by_project and self._has_own_settings:
            self.displaced_settings = previous
        self._has_own_settings = not by_project or settings == self.displaced_settings
        if settings == self.displaced_settings:
            self.displaced_settings = None
        for session in self.sessions:
            session.autosaver.renew()
            if settings.stages.chromatin != previous.stages.chromatin:
                session.measuring.start_afresh()
        self.settings_changed.emit()

    def use_model(self, model: Model) -> None:
        self.models[model.about.kind] = model
        self.models_changed.emit()

    def keep_models(self, *kinds: str) -> None:
        self.kept.update(kinds)
        self.models_changed.emit()

    def session_of(self, layer: Layer) -> Session:
        """The session of an image layer, or of a Labels layer. It is started if need be."""
        self._adopt_projects()
        for session in self.sessions:
            if layer is session.view.layer or (layer is session.base and not session.is_import):
                return session
        if is_image(layer):
            return self._start(layer, layer, blank_project(image_of(layer)))
        image_layer = self._image_under(layer)
        nothing = np.broadcast_to(np.uint8(255), layer.data.shape)
        image = (
            self.session_of(image_layer).image
            if image_layer is not None
            else Image([nothing], layer.name)
        )
        session = self._start(layer, image_layer, Project(image, State.of(nuclei_of(layer))))
        session.view.adopt(layer)
        self._keep_guesses(session)
        return session

    def open_image(self, image: Image) -> Session:
        return self.open_project(blank_project(image), self.settings)

    def open_project(self, project: Project, settings: Settings | None = None) -> Session:
        layer = self.viewer.add_layer(Layer.create(*image_layer_data(project.image)))
        self.viewer.reset_view()
        session = self._start_project(layer, project)
        if settings is None:  # a batch's results can be had again
            self._keep_guesses(session)
        self._reveal(session)
        # Only now, or the new sensitivity would act on the image that the docks showed before.
        self.change_settings(settings or project.settings, by_project=True)
        return session

    def add_nuclei(self, beside: Session, state: State, name: str) -> Session:
        """Show imported nuclei as a layer of their own, which no run replaces."""
        project = Project(beside.image, state, import_name=name)
        session = self._start(beside.base, beside.base, project)
        self._keep_guesses(session)
        self._reveal(session)
        return session

    def close_session(self, session: Session) -> None:
        """Remove its image and all its layers."""
        remove_layers(self.viewer, [*session.derived.layers().values(), session.base])

    def _start_project(self, layer: Layer, project: Project) -> Session:
        """The session of its nuclei. Imported ones lie beside a host, which has all the rest."""
        if project.import_name:
            blank = blank_project(project.image).state
            self._start(layer, layer, replace(project, state=blank, import_name=None))
            project = Project(project.image, project.state, import_name=project.import_name)
        return self._start(layer, layer, project)

    def _start(self, base: Layer, image_layer: Any, project: Project, **options: Any) -> Session:
        session = Session(self, base, image_layer, project, **options)
        session.autosaver.failed.connect(self.failed)
        session.autosaver.cleared.connect(self._on_layers)  # the docks may be offering it back
        self.sessions.append(session)
        if session.scribbles.labels.chunks:
            session.show_scribbles()
        return session

    def _keep_guesses(self, session: Session) -> None:
        """Or a model of the next two labels would replace all the classes that it came with."""
        if session.work.state.predicted:
            self.keep_models("nuclei")

    def _reveal(self, session: Session) -> None:
        if session.work.labels.chunks or session.is_import:
            session.view.ensure_layer()
            session.view.offer_new_id()
            session.colouring.refresh()
        self.layers_changed.emit()
        self.session_opened.emit(session)

    def _image_under(self, labels: Layer) -> Any:
        """The image of the same size, in the same place and as visible. The nearest below goes first."""
        layers = list(self.viewer.layers)
        position = layers.index(labels)
        ordered = [*layers[:position][::-1], *layers[position + 1 :]]
        alike = [
            x for x in ordered if is_image(x) and tuple(x.level_shapes[0][:2]) == labels.data.shape
        ]
        in_place = [x for x in alike if np.allclose(x.extent.world, labels.extent.world)]
        return min(in_place or alike, key=lambda x: x.visible != labels.visible, default=None)

    def _on_layers(self) -> None:
        self._layers_settled.start(0)

    def _take_stock(self) -> None:
        self._adopt_projects()
        for session in self.sessions:
            if (
                session.image_layer is None
                and (found := self._image_under(session.base)) is not None
            ):
                session.image_layer, session.image = found, image_of(found)
                session.measuring.start_afresh()
        self.layers_changed.emit()

    def _adopt_projects(self) -> None:
        """Start sessions for the layers that the project reader made."""
        for layer in [
            layer for layer in self.viewer.layers if is_image(layer) and PROJECT in layer.metadata
        ]:
            project, path = layer.metadata.pop(PROJECT)
            session = self._start_project(layer, project)
            session.project_path = path
            self._keep_guesses(session)
            for other in self.viewer.layers:
                if is_labels(other) and other.metadata.get(PROJECT) == str(path):
                    del other.metadata[PROJECT]
                    session.view.adopt(other)
                    other.contour = 1
                    session.view.take_strokes(everywhere=True)
                    break
            self._reveal(session)
            self.change_settings(project.settings, by_project=True)

    def _on_removing(self, event: Any) -> None:
        # napari frees the layer's OpenGL buffers in whichever context is current. If that is Qt's
        # own and not the canvas's, a later frame can crash.
        if canvas := get_current_canvas():
            canvas.set_current()
        layer = self.viewer.layers[event.index]
        for session in list(self.sessions):
            if layer is session.base or layer is session.view.layer:
                self._end(session, layer)
        self._layers_settled.start(0)

    def _end(self, session: Session, going: Layer) -> None:
        self.sessions.remove(session)
        session.close()
        # Layers cannot be removed while another is being removed.
        only_nuclei = session.is_host and going is not session.base
        QTimer.singleShot(
            0, partial(self._carry_on, session) if only_nuclei else session.clear_layers
        )

    def _carry_on(self, old: Session) -> None:
        """The image keeps its pixel size, regions and strokes."""
        if old.base not in self.viewer.layers or any(s.is_host for s in old.of_same_image()):
            old.clear_layers()
            return
        kept = replace(
            old.to_project(), state=blank_project(old.image).state, regions=[], gaps=None
        )
        new = self._start(old.base, old.base, kept, regions=old.regions)
        old.regions.move_to(new.derived)
        old.clear_layers()
        self._reveal(new)

    def _close_all(self) -> None:
        for session in self.sessions:
            session.close()
