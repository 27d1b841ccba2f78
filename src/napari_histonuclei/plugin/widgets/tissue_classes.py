"""The classes that are painted on an image, with the area that each was given."""

from napari_histonuclei.classification.pixels.predict import PixelPrediction
from napari_histonuclei.correction.work import Work
from napari_histonuclei.plugin.session import Session
from napari_histonuclei.plugin.tissue_layers import describe_areas
from napari_histonuclei.plugin.widgets.class_list import ClassList
from napari_histonuclei.plugin.widgets.dock import Dock


class TissueClasses(ClassList):
    def __init__(self, dock: Dock) -> None:
        super().__init__(dock, "stroma")
        self.prediction: PixelPrediction | None = None

    def show_session(self, session: Session | None) -> None:
        self.prediction = None
        self.carry_over(session)
        self.refresh()
        self._load_brush()

    def refresh(self) -> None:
        session, known, before = self._dock.session, self.prediction, self.names
        self.show_notes(describe_areas(session, known) if session and known else {})
        if self.names != before:
            self._load_brush()

    def _load_brush(self) -> None:
        """With the chosen class, whose number may have changed."""
        if (session := self._dock.session) and (layer := session.scribbles_view.layer) is not None:
            layer.selected_label = self.list.currentRow() + 1

    def work_of(self, session: Session) -> Work:
        return session.scribbles
