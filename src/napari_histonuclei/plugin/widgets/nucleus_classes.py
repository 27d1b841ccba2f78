"""The classes of an image's nuclei, with how many each has."""

from collections import Counter

from napari_histonuclei.plugin.session import Session
from napari_histonuclei.plugin.widgets.class_list import ClassList
from napari_histonuclei.plugin.widgets.class_tally import ClassTally
from napari_histonuclei.plugin.widgets.dock import Dock
from napari_histonuclei.plugin.widgets.layout import note


class NucleusClasses(ClassList):
    def __init__(self, dock: Dock) -> None:
        super().__init__(dock, "tumour")
        self.unclassified = note()
        self._tally: ClassTally | None = None

    def show_session(self, session: Session | None) -> None:
        if self._tally:
            self._tally.release()
        self._tally = ClassTally(session.work) if session else None
        self.refresh()

    def refresh(self) -> None:
        session = self._dock.session
        self.unclassified.hide()
        if not session or not self._tally:
            self.show_classes([], {})
            return
        state, names = session.work.state, session.colouring.class_names
        labelled, everyone = Counter(state.classes.values()), self._tally.counts()
        names += [name for name in dict.fromkeys([*self.names, *everyone]) if name not in names]
        self.show_classes(
            names,
            {name: f"{labelled[name]:,} labelled, {everyone[name]:,} in all" for name in names},
        )
        table = session.measuring.table
        if state.predicted and table is not None and len(table) > everyone.total():
            self.unclassified.setText(
                f"No class yet: {len(table) - everyone.total():,}. Apply classifies them all."
            )
            self.unclassified.show()

    def add(self, session: Session, name: str) -> None:
        names = session.colouring.class_names
        names += [name] * (name not in names)

    def rename(self, session: Session, old: str, new: str) -> None:
        self._replace(session, old, new)

    def remove(self, session: Session, name: str) -> None:
        self._replace(session, name, None)

    def _replace(self, session: Session, old: str, new: str | None) -> None:
        work = session.work
        work.classify([label for label, name in work.state.classes.items() if name == old], new)
        guesses = ((i, new if name == old else name) for i, name in work.state.predicted.items())
        work.predict({label: name for label, name in guesses if name})
        session.colouring.class_names[:] = self.names  # a new name keeps the old one's colour
        session.colouring.refresh()
