"""Counts the nuclei of each class, at a cost that follows the edit and not the slide."""

from collections import Counter

from napari_histonuclei.correction.work import Change, Work

MANY = 50_000  # after changes to more nuclei than this, counting afresh is quicker


class ClassTally:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._counted: dict[int, str] | None = None
        self._counts: Counter[str] = Counter()
        self._stale: set[int] = set()
        work.listeners.append(self._on_change)

    def counts(self) -> Counter[str]:
        """Of the user's classes and, where there is none, a model's."""
        state = self._work.state
        if self._counted is None:
            self._counted = state.all_classes
            self._counts = Counter(self._counted.values())
        for label in self._stale:
            if old := self._counted.pop(label, None):
                self._counts[old] -= 1
            if new := state.classes.get(label) or state.predicted.get(label):
                self._counted[label] = new
                self._counts[new] += 1
        self._stale.clear()
        return +self._counts

    def release(self) -> None:
        if self._on_change in self._work.listeners:
            self._work.listeners.remove(self._on_change)

    def _on_change(self, change: Change) -> None:
        if len(self._stale) + len(change.reshaped) + len(change.reclassed) > MANY:
            self._counted, self._stale = None, set()
        else:
            self._stale.update(change.reshaped.tolist(), change.reclassed)
