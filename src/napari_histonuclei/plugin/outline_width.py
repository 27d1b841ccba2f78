"""Keeps outlines in sight as the view moves out: it thickens them, and then fills the nuclei."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qtpy.QtCore import QObject

from napari_histonuclei.plugin.colouring import COLOURS
from napari_histonuclei.plugin.task import delay

if TYPE_CHECKING:
    from napari_histonuclei.plugin.session import Session

FAR, NEAR = 0.35, 0.9  # pixels of the screen to one of the layer


class OutlineWidth(QObject):
    """A contour that the user sets holds, except from afar."""

    def __init__(self, session: Session, role: str) -> None:
        super().__init__(session)
        self._session, self._role = session, role
        self._suited = self._contour = 1  # as they were when last looked at
        self._users: int | None = None
        self._due = delay(self, self._update, 150)
        session.viewer.scene.camera.events.zoom.connect(self._on_change)
        session.viewer.layers.events.connect(self._on_change)
        session.view.moved.connect(self._on_change)

    def _on_change(self) -> None:
        if not self._due.isActive():
            self._due.start()

    def _update(self) -> None:
        session, layer = self._session, self._session.derived.get(self._role)
        if layer is None:
            self._suited = self._contour = 1
            return
        if layer.contour != self._contour:
            self._users = layer.contour
        zoom = session.viewer.scene.camera.zoom * abs(layer.scale[-1])
        # Colours fill the nuclei already, and green would taint them.
        is_coloured = (colours := session.derived.get(COLOURS)) is not None and colours.visible
        suited = 1 if is_coloured or zoom >= NEAR else 2 if zoom >= FAR else 0
        contour = self._users if suited and self._users is not None else suited
        if suited != self._suited and contour != layer.contour:
            layer.contour = contour
        self._suited, self._contour = suited, layer.contour
