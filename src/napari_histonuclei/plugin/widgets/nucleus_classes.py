"""The classes of an image's nuclei, with how many each has."""

from collections import Counter

from napari_histonuclei.correction.work import Work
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
        self.carry_over(session)
        self.refresh()

    def refresh(self) -> None:
        session = self._dock.session
        self.unclassified.hide()
        if not session or not self._tally:
            self.show_notes({})
            return
        state = session.work.state
        labelled, everyone = Counter(state.classes.values()), self._tally.counts()
        for name in everyone:
            session.work.number_of(name)
        self.show_notes(
            {n: f"{labelled[n]:,} labelled, {everyone[n]:,} in all" for n in state.class_names}
        )
        table = session.measuring.table
        if state.predicted and table is not None and len(table) > everyone.total():
            self.unclassified.setText(
                f"No class yet: {len(table) - everyone.total():,}. Apply classifies them all."
            )
            self.unclassified.show()

    def work_of(self, session: Session) -> Work:
        return session.work
