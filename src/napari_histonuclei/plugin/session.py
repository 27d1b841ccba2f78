"""One image in one viewer, with one set of nuclei and all that goes with them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QObject, QTimer, Signal

from napari_histonuclei.core.chunked import ChunkedLabels
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.nuclei import Nuclei
from napari_histonuclei.core.pixel_size import PixelSize
from napari_histonuclei.correction.scribbles import Scribbles
from napari_histonuclei.correction.work import Change, State, Work
from napari_histonuclei.files.images import open_image
from napari_histonuclei.measurement.live_table import LiveTable, in_order_of_id
from napari_histonuclei.measurement.table import to_table
from napari_histonuclei.network.runner import shipped_network
from napari_histonuclei.plugin.autosaver import Autosaver
from napari_histonuclei.plugin.colouring import Colouring, class_colormap, outline_colormap
from napari_histonuclei.plugin.derived import DerivedLayers
from napari_histonuclei.plugin.labels_view import LabelsView
from napari_histonuclei.plugin.layers import (
    SOURCE,
    image_of,
    look_at,
    physical_scale,
    place,
    to_pixels,
    to_world,
)
from napari_histonuclei.plugin.marker import Marker
from napari_histonuclei.plugin.measuring import Measuring
from napari_histonuclei.plugin.outline_width import OutlineWidth
from napari_histonuclei.plugin.outlining import Outlining
from napari_histonuclei.plugin.regions_layer import RegionsLayer
from napari_histonuclei.plugin.stage_preview import PREVIEW, StagePreview
from napari_histonuclei.plugin.task import Task
from napari_histonuclei.plugin.whole_layer import with_classes
from napari_histonuclei.project.project import Project
from napari_histonuclei.segmentation.scale import USUAL_UM, estimate_pixel_size
from napari_histonuclei.segmentation.stages.edits import StageEdits

if TYPE_CHECKING:
    from napari_histonuclei.plugin.workspace import Workspace

NUCLEI, SCRIBBLES = "nuclei", "scribbles"


class Session(QObject):
    """`base` is the layer whose pixel grid everything here shares.

    `image_layer` is None for labels that have no image of their size. Each image has one host, which
    outlines it and holds its strokes. Imports and the user's own Labels layers lie beside that.
    """

    changed = Signal()  # the nuclei or their classes
    reclassed = Signal()  # only their classes
    scribbled = Signal()
    image_changed = Signal()

    def __init__(
        self,
        workspace: Workspace,
        base: Any,
        image_layer: Any,
        project: Project,
        regions: RegionsLayer | None = None,
    ) -> None:
        super().__init__(workspace)
        self.workspace, self.viewer = workspace, workspace.viewer
        self.base, self.image_layer, self.image = base, image_layer, project.image
        self.project_path: Path | None = None
        self._import_name = project.import_name
        self.estimate: PixelSize | None = None
        self.stage_edits: StageEdits = project.stage_edits
        self.work = Work(project.state)
        self.scribbles = Scribbles.of(project.scribbles or ChunkedLabels(self.image.shape))
        self.scribbles.state.class_names = list(project.scribble_classes)

        self.derived = DerivedLayers(self, self.viewer, base)
        shown = self.viewer, base, self.derived
        name = project.import_name or f"{project.image.name} nuclei"
        self.view = LabelsView(
            *shown,
            NUCLEI,
            self.work,
            is_input=True,
            name=name,
            contour=1,
            opacity=1,
            colormap=outline_colormap(),
        )
        self.scribbles_view = LabelsView(
            *shown, SCRIBBLES, self.scribbles, opacity=0.9, colormap=class_colormap()
        )
        self.measuring = Measuring(
            self, self.work, lambda: (self.image, workspace.settings.stages.chromatin)
        )
        self.colouring, self.marker = Colouring(self), Marker(*shown)
        for role in (NUCLEI, PREVIEW):
            OutlineWidth(self, role)
        self.stages = StagePreview(self)
        self.gesture: Any = None  # the armed tool
        self.outlining = Outlining(self, project)
        # Regions, like the pixel size, belong to the image, whichever of its nuclei are counted.
        shared = next((other.regions for other in self.of_same_image()), regions)
        self.regions: RegionsLayer = shared or RegionsLayer(
            self.viewer, self.derived, self.image.shape
        )
        if project.regions:  # or the image's other sessions would take it for an edit
            self.regions.add(project.regions)
        self.autosaver = Autosaver(self, self._own_work)
        self.regions.changed.connect(self.autosaver.touch)
        self.scribbles.listeners.append(self._on_scribble)
        self.work.listeners.append(self._on_change)

    @property
    def is_import(self) -> bool:
        return self._import_name is not None

    @property
    def is_host(self) -> bool:
        return self.base is self.image_layer and not self.is_import

    @property
    def host(self) -> Session:
        others = [] if self.is_host else self.of_same_image()
        return next((other for other in others if other.is_host), self)

    def with_nuclei(self) -> list[Session]:
        """Those of its image that have a layer of nuclei, itself first."""
        return [s for s in (self, *self.of_same_image()) if s.view.layer is not None]

    def _on_change(self, change: Change) -> None:
        self.autosaver.touch()
        self.changed.emit()
        if change.reclassed and not change.windows:
            self.reclassed.emit()

    def _on_scribble(self, _: Change) -> None:
        self.autosaver.touch()
        self.scribbled.emit()

    def show_scribbles(self) -> Any:
        self.scribbles_view.ensure_layer()
        return self.scribbles_view.layer

    def require_image(self) -> Image:
        if self.image_layer is None:
            height, width = self.image.shape
            raise HistonucleiError(
                f"Open the image of these labels first: {width} × {height} pixels."
            )
        return self.image

    @property
    def scale_um(self) -> float:
        """The pixel size if it is known, else the estimate, which is made now if need be."""
        if self.image.pixel_size is None and self.estimate is None and self.image_layer is not None:
            self.estimate = estimate_pixel_size(self.image, shipped_network())
        size = self.image.pixel_size or self.estimate
        return size.um if size else USUAL_UM

    def of_same_image(self) -> list[Session]:
        sessions = self.workspace.sessions if self.image_layer is not None else []
        return [s for s in sessions if s.image_layer is self.image_layer and s is not self]

    def set_pixel_size(self, pixel_size: PixelSize | None) -> None:
        for session in (self, *self.of_same_image()):
            session.image = replace(session.image, pixel_size=pixel_size)
            session.autosaver.touch()
            session.measuring.start_afresh()
            session.image_changed.emit()
        if SOURCE in self.base.metadata and self.base.units[-1] == "micrometer":
            self._place_anew()  # or the scale bar would show the old size

    def _place_anew(self) -> None:
        """At the present pixel size, with the same part of the image in view."""
        camera, before = self.viewer.scene.camera, self.base.scale[-1]
        middle, zoom = to_pixels(self.base, camera.center), camera.zoom
        place(self.base, physical_scale(self.image) or {"scale": (1, 1), "units": ("px", "px")})
        camera.center = tuple(to_world(self.base, middle))
        camera.zoom = zoom * before / self.base.scale[-1]

    @property
    def own_pixel_size(self) -> PixelSize | None:
        """What the image says of itself, whatever was typed now or in its project."""
        size = image_of(self.image_layer).pixel_size if self.image_layer is not None else None
        if size and size.source == "user" and self.image.path and self.image.path.exists():
            return open_image(self.image.path).pixel_size
        return size

    def to_project(self) -> Project:
        """A copy that later edits leave alone."""
        host = self.host
        for view in (self.view, host.scribbles_view):
            view.take_strokes()
        return Project(
            self.image,
            self.work.state.copy(),
            self.outlining.settings_for_project(),
            self.regions.members,
            host.stage_edits,
            host.scribbles.labels.copy(),
            list(host.scribbles.state.class_names),
            self._import_name,
            gaps=self.outlining.gaps if self.is_host else None,
        )

    def _own_work(self) -> Project | None:
        project = self.to_project()
        is_drawn = self.scribbles.labels.chunks or any(not r.predicted for r in project.regions)
        on_image = self.host is self and (is_drawn or project.stage_edits != StageEdits())
        has_own = project.state.has_corrections or on_image
        home = str(self.project_path.absolute()) if self.project_path else None
        return replace(project, home=home) if has_own else None

    def table_maker(self, table: LiveTable) -> Callable[[], pd.DataFrame]:
        """Builds the user's table as it stands now, in whichever thread calls it."""
        columns, classes = table.lend(), self.work.state.all_classes
        known_um, regions = self.image.known_um, self.regions.current
        return lambda: to_table(in_order_of_id(columns), known_um, classes, regions)

    def point_out(self, label: int, move: bool = True) -> None:
        """Ring a nucleus, make it the brush's label, and bring it into view."""
        extents = self.work.labels.extents(np.array([label]))
        if not len(extents.ids) or self.view.layer is None:
            self.marker.hide()
            return
        top, left, bottom, right = extents.boxes[0]
        self.view.layer.selected_label = label
        if move:
            look_at(self.viewer, self.base, extents.centroids[0], 70 / self.scale_um)
        self.marker.show(extents.centroids[0], 1.3 * np.hypot(bottom - top, right - left) + 4)

    def close(self) -> None:
        self.regions.changed.disconnect(self.autosaver.touch)
        self.autosaver.close()
        self.measuring.close()
        if self.gesture:
            self.gesture.disarm()
        self.stages.stage = ""
        self.derived.adding.stop()
        for task in self.findChildren(Task):
            task.cancel()
        for timer in self.findChildren(QTimer):
            timer.blockSignals(timer.isSingleShot())
        for view in (self.view, self.scribbles_view):
            view.release()
        self.work.listeners.clear()
        self.scribbles.listeners.clear()

    def clear_layers(self) -> None:
        """Once closed. The nuclei are the user's to keep, unless the layer holds only a window."""
        state, layer = self.work.state, None if self.view.is_windowed else self.view.layer
        self.derived.remove(*(role for role, x in self.derived.layers().items() if x is not layer))
        if layer is not None and state.all_classes:
            layer.features = with_classes(layer.features, state)


def blank_project(image: Image) -> Project:
    return Project(image, State.of(Nuclei(ChunkedLabels(image.shape))))
