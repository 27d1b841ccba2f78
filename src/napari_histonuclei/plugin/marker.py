"""The yellow ring around the nucleus that a dock points at."""

from typing import Any

import numpy as np
from qtpy.QtCore import QObject

from napari_histonuclei.plugin.derived import DerivedLayers
from napari_histonuclei.plugin.task import delay

ROLE = "selected nucleus"
LEAST_DIAMETER = 36  # pixels of the screen, so that it can be found from afar
DASHES = [*["yellow"] * 3, "black"] * 12  # so that it shows on a yellow class too


class Marker(QObject):
    """Of vectors, since a Points layer takes napari three times as long to show."""

    def __init__(self, viewer: Any, base: Any, derived: DerivedLayers) -> None:
        super().__init__(derived)
        self._camera, self._base, self._derived = viewer.scene.camera, base, derived
        self._centre, self._wanted, self._drawn = np.zeros(2), 0.0, 0.0
        self._due = delay(self, self._follow_zoom, 150)
        self._camera.events.zoom.connect(self._on_zoom)

    def show(self, centre: Any, diameter: float) -> None:
        self._centre, self._wanted = np.asarray(centre), diameter
        self._draw()
        self._derived.set_visible(ROLE, True)

    def hide(self) -> None:
        self._derived.set_visible(ROLE, False)

    @property
    def _diameter(self) -> float:
        visible = LEAST_DIAMETER / (self._camera.zoom * abs(self._base.scale[-1]))
        # napari resets its view to all the layers, so the ring must stay small beside the image.
        return max(self._wanted, min(visible, max(self._base.level_shapes[0]) / 8))

    def _draw(self) -> None:
        angles, self._drawn = np.linspace(0, 2 * np.pi, len(DASHES) + 1), self._diameter
        ring = self._centre + self._drawn / 2 * np.column_stack([np.sin(angles), np.cos(angles)])
        sides = np.stack([ring[:-1], np.diff(ring, axis=0)], 1)
        look: dict[str, Any] = {"edge_color": DASHES, "vector_style": "line", "opacity": 1}
        self._derived.show(ROLE, "vectors", sides, **look).edge_width = 0.06 * self._drawn

    def _on_zoom(self) -> None:
        if not self._due.isActive():
            self._due.start()

    def _follow_zoom(self) -> None:
        if self._derived.get(ROLE) is not None and self._diameter != self._drawn:
            self._draw()
