"""The classes that are painted on an image, with the area that each was given."""

from napari_histonuclei.classification.pixels.predict import PixelPrediction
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
        if session:
            session.scribbles.names = session.scribbles.names or list(self.names)
        self.refresh()

    def refresh(self) -> None:
        if session := self._dock.session:
            notes = describe_areas(session, self.prediction) if self.prediction else {}
            self.show_classes(session.scribbles.names, notes, session.scribbles.hidden)
        else:
            self.show_classes([], {})

    def add(self, session: Session, name: str) -> None:
        session.scribbles.number_of(name)

    def rename(self, session: Session, old: str, new: str) -> None:
        session.scribbles.rename(old, new)

    def remove(self, session: Session, name: str) -> None:
        session.scribbles.remove(name)
