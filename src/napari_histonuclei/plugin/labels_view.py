"""Keeps a Labels layer and the labels of a Work the same, whichever of them changes.

A large image's layer is a window that follows the camera, since napari cannot edit multiscale labels.
"""

from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_histonuclei.core.labels import as_labels
from napari_histonuclei.core.window import Window
from napari_histonuclei.correction.scribbles import Scribbles
from napari_histonuclei.correction.tools import brushed
from napari_histonuclei.correction.work import Change, Edit, Work
from napari_histonuclei.plugin.derived import DerivedLayers, repaint
from napari_histonuclei.plugin.layers import WHOLE_PIXELS, visible_window
from napari_histonuclei.plugin.task import Task, delay
from napari_histonuclei.plugin.whole_layer import whole_layer_data

WINDOW_PIXELS = 1_600_000
COARSEST_STEP = 4  # any farther out, nuclei are specks and an overview takes their place


class LabelsView(QObject):
    """`pixels` holds every `step`th label of `window`; a step of 0 means too far out to show any."""

    moved = Signal()
    repainted = Signal(object)  # slices of `pixels`

    def __init__(
        self, viewer: Any, base: Any, derived: DerivedLayers, role: str, work: Work, **options: Any
    ) -> None:
        super().__init__(derived)
        self._viewer, self._base, self._derived, self._role = viewer, base, derived, role
        self._work, self._options = work, options
        self.window, self.step = Window.whole(work.labels.shape), 1
        self.is_windowed = False
        self._painted: list[Window] = []
        self._is_writing = False
        self._loader = Task(self)
        self._settled = delay(self, self.follow_camera)
        self._brush_done = delay(self, self.take_strokes)
        work.listeners.append(self._on_change)

    @property
    def layer(self) -> Any:
        return self._derived.get(self._role)

    @property
    def pixels(self) -> np.ndarray:
        return np.asarray(self.layer.data)

    def release(self) -> None:
        """Leave the layer to napari, with nothing of ours to undo."""
        self._loader.cancel()
        if (layer := self.layer) is not None:
            layer.undo = layer.redo = lambda: None
            vars(layer).pop("as_layer_data_tuple", None)
            for event in (layer.events.paint, layer.events.data, layer.events.selected_label):
                event.disconnect(self)
        self._viewer.scene.camera.events.disconnect(self)

    def adopt(self, layer: Any) -> None:
        """Take over an existing layer that covers the whole image."""
        self._derived.adopt(self._role, layer)
        self._connect(layer)

    def ensure_layer(self) -> None:
        if self.layer is not None:
            return
        self.is_windowed = Window.whole(self._work.labels.shape).area > WHOLE_PIXELS
        data = np.zeros((1, 1), np.uint32) if self.is_windowed else self._work.labels[:, :]
        self._connect(self._derived.show(self._role, "labels", data, **self._options))
        if self.is_windowed:
            self.window, self.step = Window(0, 0, 0, 0), 1
            for event in (
                self._viewer.scene.camera.events.center,
                self._viewer.scene.camera.events.zoom,
            ):
                event.connect(self._on_camera)
            self.follow_camera()

    def _connect(self, layer: Any) -> None:
        layer.events.paint.connect(self._on_paint)
        layer.events.data.connect(self._on_data)
        layer.events.selected_label.connect(self._on_selected_label)
        # napari's own history knows nothing of classes, and redraws everything on each undo.
        layer.undo, layer.redo = self.undo, self.redo
        base = self._base if self.is_windowed else None
        layer.as_layer_data_tuple = partial(whole_layer_data, layer, self._work.state, base)

    def offer_new_id(self) -> None:
        """Let the brush start a new nucleus, not add to a distant one."""
        if self.layer is not None:
            self.layer.selected_label = int(self._work.new_ids(1)[0])

    def undo(self) -> None:
        self.take_strokes()
        self._work.undo()

    def redo(self) -> None:
        self.take_strokes()
        self._work.redo()

    def take_strokes(self, everywhere: bool = False) -> None:
        """Turn what napari's own tools painted into one edit. `everywhere` also finds silent changes."""
        painted, self._painted = self._painted, []
        if self.layer is None or self.step != 1 or self.layer.data.shape != self.window.shape:
            return
        if everywhere:
            painted = [Window.whole(self.window.shape)]
        if painted:
            part = Window.enclosing(painted).clipped(self.window.shape)
            labels = as_labels(np.asarray(self.layer.data[part.slices]))
            edit = Edit(part.moved(self.window.origin), labels)
            # Strokes, and perhaps a layer that the user made, hold classes and not nuclei.
            if not (everywhere or isinstance(self._work, Scribbles) or self.layer is self._base):
                edit = brushed(self._work, edit)
            if len(renamed := edit.labels[edit.labels != labels]):
                self.layer.selected_label = int(renamed[0])
            self._work.correct(edit)

    def _on_paint(self, event: Any) -> None:
        if self._is_writing:
            return
        for where, *_ in event.value:  # slices from the brush, index arrays from data_setitem
            if isinstance(where[0], slice):
                self._painted.append(
                    Window(where[0].start, where[1].start, where[0].stop, where[1].stop)
                )
            else:
                self._painted.append(Window.around(*where))
        self._brush_done.start(0)  # the event can come before the pixels change

    def _on_data(self) -> None:
        if not self._derived.is_updating:
            self.take_strokes(everywhere=True)

    def _on_selected_label(self) -> None:
        """napari's "new label" is the window's highest plus one, which may be taken elsewhere."""
        label = self.layer.selected_label if self.is_windowed and self.layer is not None else 0
        if (
            label
            and label == self.pixels.max() + 1
            and len(self._work.labels.extents(np.array([label])).ids)
        ):
            self.offer_new_id()

    def slices_of(self, window: Window) -> tuple[slice, slice] | None:
        """Where a window of the image lies in `pixels`, if any of it does."""
        part = window.aligned(self.step or 1).overlap(self.window).within(self.window)
        return Window(*(-(-edge // self.step) for edge in part)).slices if part.area else None

    def _on_change(self, change: Change) -> None:
        if self.layer is None or not change.windows:
            return
        if self._loader.is_running:  # what it is loading is now out of date
            self._settled.start(0)
        changed = Window.enclosing(change.windows)
        if not (slices := self.slices_of(changed)):
            return
        part = changed.aligned(self.step).overlap(self.window)
        values = self._read(part, self.step, self._work.labels)
        if values.max() > np.iinfo(self.layer.data.dtype).max:  # a small type has run out of ids
            self._derived.show(self._role, "labels", self.pixels.astype(np.uint32))
        self._is_writing = True
        try:
            repaint(self.layer, slices, values)
        finally:
            self._is_writing = False
        self.repainted.emit(slices)

    def _on_camera(self) -> None:
        self._settled.start(60)

    def follow_camera(self) -> None:
        if self.layer is None:
            return
        shape = self._work.labels.shape
        seen = visible_window(self._viewer, self._base, shape)
        step = 2 ** max(0, int(np.ceil(np.log2(max(seen.area, 1) / WINDOW_PIXELS) / 2)))
        if step > COARSEST_STEP:
            window, step = Window(0, 0, 0, 0), 0
        else:
            window = seen.grown(128 * step).aligned(step).clipped(shape)
        is_covered = step == self.step and (not step or seen.overlap(self.window) == seen)
        if (is_covered and not self._loader.is_running) or (step and not seen.area):
            return
        labels = self._work.labels.copy(window)

        def show(pixels: np.ndarray) -> None:
            self.take_strokes()
            if self.layer is None or labels.chunks != self._work.labels.copy(window).chunks:
                self._settled.start(0)
                return
            self.window, self.step = window, step
            self._derived.show(self._role, "labels", pixels, window.origin, step or 1)
            self.layer.editable = step == 1
            self.moved.emit()

        self._loader.start("Loading", lambda _: self._read(window, step, labels), show)

    @staticmethod
    def _read(window: Window, step: int, labels: Any) -> np.ndarray:
        if not step:
            return np.zeros((1, 1), np.uint32)
        return labels[window.top : window.bottom : step, window.left : window.right : step]
