"""Shows the stages of the visible area as layers, and takes the user's edits of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.progress import Progress
from napari_histonuclei.core.window import Window
from napari_histonuclei.plugin.colouring import label_colormap, outline_colormap
from napari_histonuclei.plugin.layers import look_at, visible_window
from napari_histonuclei.plugin.task import Task, delay
from napari_histonuclei.segmentation.outline import settle_pixel_size
from napari_histonuclei.segmentation.stages.edits import StageEdits
from napari_histonuclei.segmentation.stages.pipeline import Calibration, StageRun
from napari_histonuclei.segmentation.stages.views import StageViews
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


class View(NamedTuple):
    role: str
    data: np.ndarray
    step: float
    source: StageViews


def _same_region(label: int, before: View, after: View) -> int:
    """Each preview numbers the regions afresh. One that is not there gets an unused id."""
    window = after.source.working_window
    pixels = np.argwhere(before.data == label) + before.source.working_window.origin
    ids = after.data[tuple((pixels[window.holds(*pixels.T)] - window.origin).T)]
    return int(np.bincount(ids[ids > 0]).argmax() if ids.any() else after.data.max() + 1)


class StagePreview(QObject):
    shown = Signal()  # all that is in sight is up to date

    def __init__(self, session: Session) -> None:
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
        self._edited: dict[str, View] = {}  # what the editable layers held before the user's edit
        self._painted = delay(self, self._take_regions)
        self._earlier: list[StageEdits] = []
        self._undone: list[StageEdits] = []
        camera = session.viewer.scene.camera.events
        for event in (camera.center, camera.zoom):
            event.connect(self._on_camera)
        session.workspace.settings_changed.connect(self._on_input)
        session.image_changed.connect(self._on_input)
        session.changed.connect(self._on_camera)

    def show(self, stage: str) -> None:
        self._session.require_image()
        self.stage = stage
        self._on_input()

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

    def undo(self, _: Any = None) -> None:
        self._step(self._earlier, self._undone)

    def redo(self, _: Any = None) -> None:
        self._step(self._undone, self._earlier)

    def _step(self, source: list[StageEdits], sink: list[StageEdits]) -> None:
        if source:
            sink.append(self._session.stage_edits)
            self._session.stage_edits = source.pop()
            self._session.autosaver.touch()
            self._on_input()

    def _on_input(self) -> None:
        self.task.cancel()  # what it has yet to show is out of date
        self._due.start(0)

    def _on_camera(self) -> None:
        self._due.start(120)

    def _refresh(self) -> None:
        session = self._session
        if not self.stage:
            return
        image, settings, edits = session.image, session.workspace.settings, session.stage_edits
        seen = visible_window(session.viewer, session.base, image.shape)
        outlined = (s.work.labels.copy() for s in session.with_nuclei() if s.work.labels.chunks)
        nuclei = next(outlined, None) if self.stage == "chromatin" else None

        layers = {role: layer for role, layer in session.derived.layers().items() if role in LOOKS}
        in_sight = {*IN_SIGHT[self.stage], *(role for role in layers if layers[role].visible)}
        if self._in_sight_for != self.stage:
            in_sight = {*IN_SIGHT[self.stage]}
        roles = [role for role in LOOKS if role in (*in_sight, *layers, *LAYERS[self.stage])]
        roles.sort(key=lambda role: role not in in_sight)

        # One at a time, so the first shows while the next is worked out, and the window gets turns.
        def job(_: Progress) -> Iterator[View]:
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
            views = StageViews(image, run, settings, edits, nuclei)
            yield from (View(role, *views.layer(role), views) for role in roles)

        def show(view: View) -> None:
            self._show_layer(view)
            if view.role == roles[len(in_sight) - 1]:
                self.views = view.source
                self._bring_into_sight()
                self.shown.emit()

        self.task.start("Previewing", job, show)

    def _bring_into_sight(self) -> None:
        """Once for each change of stage, so that what the user then shows or hides stays so."""
        session, derived = self._session, self._session.derived
        if self._in_sight_for == self.stage:
            return
        self._in_sight_for = self.stage
        for role, layer in derived.layers().items():
            if role not in (*LOOKS, "regions") and layer.visible and layer is not session.base:
                self._covered.add(role)
            if role in (*LOOKS, *self._covered):
                derived.set_visible(role, role in IN_SIGHT[self.stage])
        seen = visible_window(session.viewer, session.base, session.image.shape)
        if self.views and seen.area > 4 * (shown := self.views.window).area:  # it would be a speck
            middle = np.add(shown.origin, np.divide(shown.shape, 2))
            look_at(session.viewer, session.base, middle, 0.9 * max(shown.shape))
        foremost = SEEDS if self.stage == "seeds" else IN_SIGHT[self.stage][0]
        derived.select(foremost)

    def _show_layer(self, view: View) -> None:
        role, data, step, source = view
        derived, look = self._session.derived, LOOKS[role]
        is_new = derived.get(role) is None
        options = look.options | {"visible": role in IN_SIGHT[self.stage]}
        before = self._edited.get(role)
        if role in (SEEDS, REGIONS):
            self._edited[role], data = view, data.copy()
        layer = derived.show(role, look.kind, data, source.window.origin, step, **options)
        if is_new:  # napari's own history would write stale pixels
            layer.bind_key("Control-Z", self.undo)
            layer.bind_key("Control-Shift-Z", self.redo)
        if role == SEEDS:
            layer.selected_data = set()
            if is_new:
                layer.events.data.connect(self._take_seeds)
        elif role == REGIONS:
            if is_new:
                layer.events.paint.connect(self._on_paint)
            elif before and layer.selected_label:
                layer.selected_label = _same_region(layer.selected_label, before, view)
        elif look.kind == "labels":
            layer.editable = False

    def _take_seeds(self, event: Any) -> None:
        is_done = str(event.action) in ("added", "removed", "changed")
        if is_done and not self._session.derived.is_updating:
            edits, before, after, window = self._take_edit(SEEDS)
            self._set_edits(edits.with_seeds(before + window.origin, after + window.origin))

    def _on_paint(self) -> None:
        self._painted.start(0)  # the event can come before the pixels change

    def _take_regions(self) -> None:
        if self._session.derived.get(REGIONS) is not None:
            self._set_edits(StageEdits.with_regions(*self._take_edit(REGIONS)))

    def _take_edit(self, role: str) -> tuple[StageEdits, np.ndarray, np.ndarray, Window]:
        """The edits so far, a layer's data before and after the new one, and its working window."""
        view, after = self._edited[role], self._session.derived.get(role).data.copy()
        self._edited[role] = view._replace(data=after)
        edits = self._session.stage_edits.on(view.source.grid)
        return edits, view.data, after, view.source.working_window

    def _set_edits(self, edits: StageEdits) -> None:
        self._undone = [edits]  # a new edit leaves nothing else to redo
        self.redo()
