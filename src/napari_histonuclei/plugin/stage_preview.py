"""Shows the stages of the visible area as layers, and takes the user's edits of them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.progress import Progress
from napari_histonuclei.plugin.colouring import label_colormap, outline_colormap
from napari_histonuclei.plugin.layers import visible_window
from napari_histonuclei.plugin.task import Task, delay
from napari_histonuclei.segmentation.outline import settle_pixel_size
from napari_histonuclei.segmentation.stages.edits import StageEdits
from napari_histonuclei.segmentation.stages.pipeline import Calibration, StageRun
from napari_histonuclei.segmentation.stages.views import StageViews, view_stages
from napari_histonuclei.stains.chromatin import CHROMATIN_COLOURS

if TYPE_CHECKING:
    from napari_histonuclei.plugin.session import Session

LARGEST_SIDE = 704  # working pixels; of a wider view, the middle is previewed
PREVIEW, SEEDS, REGIONS = "stage nuclei", "seeds", "cut regions"


@dataclass(frozen=True)
class Look:
    kind: str
    options: dict[str, Any]


def _grey(limit: float, colormap: str = "gray") -> Look:
    return Look("image", {"contrast_limits": (0, limit), "colormap": colormap})


# Each stage's layers.
LAYERS: dict[str, dict[str, Look]] = {
    "stains": {
        "preprocessed": Look("image", {"rgb": True}),
        "haematoxylin": _grey(1.5, "gray_r"),
        "eosin": _grey(1, "gray_r"),
    },
    "seeds": {
        "enhanced grey": _grey(1),
        "DoG": _grey(0.5),
        "HLoG": _grey(0.4),
        "combined mask": Look("labels", {"opacity": 0.35, "colormap": label_colormap(["#00b0ff"])}),
        SEEDS: Look("points", {"size": 4, "face_color": "yellow", "border_color": "black"}),
    },
    "regions": {REGIONS: Look("labels", {"opacity": 0.6})},
    "boundaries": {
        "localized": Look("image", {"rgb": True}),
        "CORF": _grey(0.8, "magma"),
        PREVIEW: Look("labels", {"contour": 1, "opacity": 1, "colormap": outline_colormap()}),
    },
    "chromatin": {
        "chromatin": Look(
            "labels",
            {
                "opacity": 0.8,
                "colormap": label_colormap(
                    np.divide([(*c, 255) for c in CHROMATIN_COLOURS.values()], 255)
                ),
            },
        )
    },
}
# What matters while each stage is being set.
IN_SIGHT = {
    "stains": ("preprocessed",),
    "seeds": ("combined mask", SEEDS, PREVIEW),
    "regions": (REGIONS, SEEDS),
    "boundaries": (PREVIEW,),
    "chromatin": ("chromatin",),
}
LOOKS = {role: look for layers in LAYERS.values() for role, look in layers.items()}


class StagePreview(QObject):
    shown = Signal()

    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._session = session
        self.task = Task(self)
        self.stage = ""
        self.views: StageViews | None = None
        self._run: StageRun | None = None
        self._run_size: object = None
        self._in_sight_for = ""
        self._covered: set[str] = set()  # other layers of the image, hidden while the stages show
        self._due = delay(self, self._refresh)
        self._behind: list[str] = []  # hidden layers that do not show the latest views yet
        self._filling = delay(self, self._update_hidden_layer)
        self._painted = delay(self, self._take_regions)
        camera = session.viewer.scene.camera.events
        for event in (camera.center, camera.zoom):
            event.connect(self._on_camera)
        session.workspace.settings_changed.connect(self._on_input)
        session.image_changed.connect(self._on_input)
        session.changed.connect(self._on_camera)

    def show(self, stage: str) -> None:
        self._session.require_image()
        self.stage = stage
        self._due.start(0)

    def pause(self) -> None:
        """Stop following the view, and show the image's own nuclei again."""
        self.stage = self._in_sight_for = ""
        self.task.cancel()
        for role in (*LOOKS, *self._covered):
            self._session.derived.set_visible(role, role in self._covered)
        self._covered.clear()

    def hide(self) -> None:
        self.pause()
        self._session.derived.remove(*LOOKS)

    def forget_edits(self) -> None:
        self._set_edits(StageEdits())

    def _on_input(self) -> None:
        self._due.start(0)

    def _on_camera(self) -> None:
        self._due.start(120)

    def _refresh(self) -> None:
        session = self._session
        if not self.stage:
            return
        image, settings, edits = session.image, session.workspace.settings, session.stage_edits
        seen = visible_window(session.viewer, session.base, image.shape)
        nuclei = (
            session.work.labels.copy()
            if session.work.labels.chunks and self.stage == "chromatin"
            else None
        )

        def job(_: Progress) -> StageViews:
            if not seen.area:
                raise HistonucleiError("The image is out of sight. Bring it into view first.")
            run = self._run if self._run_size == image.pixel_size else None
            calibration = (
                run.calibration if run else Calibration(image, settle_pixel_size(image).um)
            )
            wanted = seen.middle(round(LARGEST_SIDE / calibration.grid.zoom))
            if (
                run is None
                or wanted.overlap(run.window) != wanted
                or run.window.area > 6 * wanted.area
            ):
                window = calibration.grid.surround(wanted, 8, image.shape)
                run = StageRun(calibration, calibration.grid.read(image, window), window)
            self._run, self._run_size = run, image.pixel_size
            return view_stages(image, run, settings, edits, nuclei)

        self.task.start("Previewing", job, self._show)

    def _show(self, views: StageViews) -> None:
        derived, self.views, self._behind = self._session.derived, views, []
        for role in LOOKS:
            layer = derived.get(role)
            if role in IN_SIGHT[self.stage] or (layer is not None and layer.visible):
                self._show_layer(role, views)
            elif layer is not None or role in LAYERS[self.stage]:
                self._behind.append(role)
        self._filling.start(80)
        if self._in_sight_for != self.stage:
            self._in_sight_for = self.stage
            for role, layer in derived.layers().items():
                if (
                    role not in (*LOOKS, "regions")
                    and layer.visible
                    and layer is not self._session.base
                ):
                    self._covered.add(role)
                if role in (*LOOKS, *self._covered):
                    derived.set_visible(role, role in IN_SIGHT[self.stage])
            if editable := {"seeds": SEEDS, "regions": REGIONS}.get(self.stage):
                self._session.viewer.layers.selection.active = derived.get(editable)
        self.shown.emit()

    def _update_hidden_layer(self) -> None:
        """One at a time, since each takes napari a while and none is in sight yet."""
        if self._behind and self.views and self.stage:
            self._show_layer(self._behind.pop(0), self.views)
            self._filling.start()

    def _show_layer(self, role: str, views: StageViews) -> None:
        derived, look, (data, step) = self._session.derived, LOOKS[role], views.layers[role]
        is_new, options = (
            derived.get(role) is None,
            look.options | {"visible": role in IN_SIGHT[self.stage]},
        )
        data = data.copy() if role in (SEEDS, REGIONS) else data  # the user edits these
        layer = derived.show(role, look.kind, data, views.window.origin, step, **options)
        if role == SEEDS:
            layer.selected_data = set()
            if is_new:
                layer.events.data.connect(self._take_seeds)
        elif role == REGIONS:
            layer.undo = layer.redo = lambda: None  # its history would write stale pixels
            if is_new:
                layer.events.paint.connect(self._on_paint)
        elif look.kind == "labels":
            layer.editable = False

    def _take_seeds(self, event: Any) -> None:
        derived = self._session.derived
        if (
            self.views
            and not derived.is_updating
            and str(event.action) in ("added", "removed", "changed")
        ):
            origin, after = self.views.working_window.origin, derived.get(SEEDS).data.copy()
            before, step = self.views.layers[SEEDS]
            self.views.layers[SEEDS] = after, step
            self._set_edits(self._session.stage_edits.with_seeds(before + origin, after + origin))

    def _on_paint(self) -> None:
        self._painted.start(0)  # the event can come before the pixels change

    def _take_regions(self) -> None:
        layer = self._session.derived.get(REGIONS)
        if self.views and layer is not None:
            before, step = self.views.layers[REGIONS]
            self.views.layers[REGIONS] = layer.data.copy(), step
            self._set_edits(
                self._session.stage_edits.with_regions(
                    before, layer.data, self.views.working_window
                )
            )

    def _set_edits(self, edits: StageEdits) -> None:
        self._session.stage_edits = edits
        self._session.autosaver.touch()
        self._due.start(0)
