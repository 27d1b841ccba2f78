"""Fills the nuclei while the view is so far out that their outlines would break up."""

from typing import TYPE_CHECKING

from qtpy.QtCore import QObject

from napari_histonuclei.plugin.colouring import COLOURS
from napari_histonuclei.plugin.task import delay

if TYPE_CHECKING:
    from napari_histonuclei.plugin.session import Session

FAR = 0.45  # pixels of the screen to one of the layer


class FarFill(QObject):
    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._session = session
        self._contour = 0  # to give back; only set while the nuclei are filled
        self._was_far = False
        self._due = delay(self, self._update, 150)
        session.viewer.scene.camera.events.zoom.connect(self._on_change)
        session.viewer.layers.events.connect(self._on_change)
        session.view.moved.connect(self._on_change)

    def _on_change(self) -> None:
        if not self._due.isActive():
            self._due.start()

    def _update(self) -> None:
        """It acts only on crossing the line, so that a contour set by the user holds."""
        session, layer = self._session, self._session.view.layer
        if layer is None:
            return
        # Colours fill the nuclei already, and green would taint them.
        colours = session.derived.get(COLOURS)
        is_far = session.viewer.scene.camera.zoom * abs(layer.scale[-1]) < FAR
        is_far = is_far and (colours is None or not colours.visible)
        if is_far and not self._was_far and layer.contour:
            self._contour, layer.contour = layer.contour, 0
        elif not is_far and self._contour:
            self._contour, layer.contour = 0, layer.contour or self._contour
        self._was_far = is_far
