"""Layers that show something about an image. They update in place, and stay lined up with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Layer
from qtpy.QtCore import QObject

from napari_histonuclei.plugin.layers import (
    DERIVED,
    PUT_ASIDE,
    is_put_aside,
    place,
    placement,
    remove_layers,
)
from napari_histonuclei.plugin.quick_contours import quicken_contours
from napari_histonuclei.plugin.task import Turns

TRANSFORM_EVENTS = ("scale", "translate", "rotate", "shear", "affine", "units")


@dataclass
class _Shown:
    layer: Layer
    origin: tuple[float, float]
    step: float
    is_waiting: bool = False  # to be added to the viewer


class DerivedLayers(QObject):
    """By role, such as "seeds". One that the user removed is made again when it is next shown.

    A new layer can be used at once, but joins the viewer in a turn of its own and is selected in
    another, since napari holds the window for a twentieth of a second over each.
    """

    def __init__(self, owner: QObject, viewer: Any, base: Layer) -> None:
        super().__init__(owner)
        self._viewer, self._base = viewer, base
        self._shown: dict[str, _Shown] = {}
        self._to_select: Layer | None = None
        self.adding = Turns(self, self._add_next)
        self.is_updating = False  # so that listeners can tell our changes from the user's
        for name in TRANSFORM_EVENTS:
            getattr(base.events, name).connect(self._follow_base)

    def get(self, role: str) -> Any:
        shown = self._shown.get(role)
        is_there = shown and (shown.is_waiting or shown.layer in self._viewer.layers)
        return shown.layer if shown and is_there else None

    def adopt(self, role: str, layer: Layer) -> None:
        quicken_contours(layer)
        self._shown[role] = _Shown(layer, (0, 0), 1)

    def hand_over(self, role: str, heir: DerivedLayers) -> None:
        if role in self._shown:
            heir._shown[role] = self._shown.pop(role)
            heir.adding.start()

    def show(
        self,
        role: str,
        kind: str,
        data: Any,
        origin: tuple[float, float] = (0, 0),
        step: float = 1,
        is_input: bool = False,
        **options: Any,
    ) -> Any:
        """`options` apply only when the layer is made, so the user's own choices hold."""
        layer, where = self.get(role), placement(self._base, origin, step)
        self.is_updating = True
        try:
            if layer is None:
                contour = options.pop("contour", 0)
                options = {"name": role, "metadata": {} if is_input else {DERIVED: True}} | options
                layer = Layer.create(data, options | where, kind)
                if contour:
                    quicken_contours(layer)
                    layer.contour = contour
                self._shown.pop(role, None)  # so that layers join in the order of their making
                self._shown[role] = _Shown(layer, origin, step, is_waiting=True)
                self.set_visible(role, layer.visible)
                self._to_select = layer if is_input else self._to_select
                self.adding.start()
            else:
                self._shown[role].origin, self._shown[role].step = origin, step
                if layer.data is not data:
                    layer.data = data
                place(layer, where)
        finally:
            self.is_updating = False
        return layer

    def select(self, role: str) -> None:
        """Now, or as soon as it joins the viewer."""
        self._to_select = self.get(role)
        if self._to_select in self._viewer.layers:
            self._viewer.layers.selection.active, self._to_select = self._to_select, None

    def leave_unselected(self) -> None:
        self._to_select = None

    def is_selected(self, role: str) -> bool:
        """Or about to be."""
        chosen = (
            self._viewer.layers.selection.active if self._to_select is None else self._to_select
        )
        return chosen is not None and chosen is self.get(role)

    def set_visible(self, role: str, visible: bool) -> None:
        """While the image is put aside, this says what to show when it comes back."""
        if (layer := self.get(role)) is None:
            return
        is_aside = is_put_aside(self._base)
        (PUT_ASIDE.add if is_aside and visible else PUT_ASIDE.discard)(layer)
        if layer.visible != (visible and not is_aside):
            layer.visible = not layer.visible

    def remove(self, *roles: str) -> None:
        remove_layers(
            self._viewer, [self._shown.pop(role).layer for role in roles if role in self._shown]
        )

    def layers(self) -> dict[str, Layer]:
        return {role: layer for role in self._shown if (layer := self.get(role)) is not None}

    def _add_next(self) -> None:
        shown = next((shown for shown in self._shown.values() if shown.is_waiting), None)
        layers = self._viewer.layers
        if self._to_select in layers:
            if not is_put_aside(self._to_select):
                layers.selection.active = self._to_select
            self._to_select = None
            return
        if shown is None:
            self._to_select = None
            self.adding.stop()
            return
        layer, shown.is_waiting = shown.layer, False
        # A picture goes just above the image, so that it hides no outlines.
        is_picture = isinstance(layer, ImageLayer) and self._base in layers
        layers._activate_on_insert = not layers.selection
        try:
            with _small_label(layer):
                layers.insert(layers.index(self._base) + 1 if is_picture else len(layers), layer)
        finally:
            layers._activate_on_insert = True
        if layer.mode != "pan_zoom":  # napari's new controls would show that tool as picked
            layer.events.mode(mode=layer.mode)

    def _follow_base(self) -> None:
        for shown in self._shown.values():
            if shown.layer is not self._base:
                place(shown.layer, placement(self._base, shown.origin, shown.step))


@contextmanager
def _small_label(layer: Any) -> Iterator[None]:
    """napari takes a hidden layer for 8-bit as it adds it, and fails on a larger selected label."""
    if (label := getattr(layer, "selected_label", 0)) > 1:
        layer.selected_label = 1
    yield
    if label > 1:
        layer.selected_label = label


def repaint(layer: Any, slices: tuple[slice, slice], values: np.ndarray) -> None:
    """Change part of a Labels layer, redrawing only that part."""
    current = np.asarray(layer.data[slices])
    changed = current != values
    if not changed.any():
        return
    top, left = slices[0].start, slices[1].start
    if layer.contour and isinstance(layer.data, np.ndarray):
        # Outlines are redrawn in the box around the pixels that are set, so two corners will do.
        current[:] = values
        corners = np.array([top, slices[0].stop - 1]), np.array([left, slices[1].stop - 1])
        wanted = layer.data[corners]
        layer.data[corners] = wanted ^ 1
        layer.data_setitem(corners, wanted)
    elif np.count_nonzero(changed) > 100_000 and isinstance(layer.data, np.ndarray):
        current[:] = values
        layer.refresh(extent=False)
    else:
        rows, columns = np.nonzero(changed)
        layer.data_setitem((rows + top, columns + left), values[changed].astype(current.dtype))
