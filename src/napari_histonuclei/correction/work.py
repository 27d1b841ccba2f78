"""An image's nuclei as the user has them, with undo and redo."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from napari_histonuclei.core.chunked import ChunkedLabels, Labels, window_of
from napari_histonuclei.core.labels import LARGEST_ID, label_ids, unused_ids
from napari_histonuclei.core.nuclei import Nuclei
from napari_histonuclei.core.window import Window

UNDO_STEPS = 500
FEW_CHUNKS = 9  # up to this many, it pays to find just which pixels a step changed


@dataclass
class State:
    """`removed` keeps the pixels that the user cleared, under the ids that they had.

    `corrected` marks the nuclei that the user made or changed. `classes` are the user's own, and go
    before those `predicted` by a model. The order of `class_names` gives the classes their colours.
    """

    labels: ChunkedLabels
    removed: ChunkedLabels
    corrected: dict[int, bool] = field(default_factory=dict)
    classes: dict[int, str] = field(default_factory=dict)
    predicted: dict[int, str] = field(default_factory=dict)
    confidence: dict[int, float] = field(default_factory=dict)
    class_names: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, nuclei: Nuclei) -> State:
        labels = ChunkedLabels.of(nuclei.labels)
        state = cls(labels, ChunkedLabels(labels.shape), confidence=dict(nuclei.confidence))
        for label, name in nuclei.classes.items():
            (state.predicted if label in nuclei.guessed else state.classes)[label] = name
        return state

    def copy(self) -> State:
        return State(**{name: part.copy() for name, part in vars(self).items()})

    @property
    def all_classes(self) -> dict[int, str]:
        return self.predicted | self.classes

    @property
    def guessed(self) -> frozenset[int]:
        return frozenset(self.predicted.keys() - self.classes.keys())

    @property
    def has_corrections(self) -> bool:
        return bool(self.corrected or self.classes or self.removed.chunks)


# New values for some entries of some parts of the state, by the part's name. None removes one.
# Under WHOLE are the parts that are replaced whole, and under NOTES the work's notes.
WHOLE, NOTES = "whole", "notes"
Step = dict[str, dict[Any, Any]]


class SharedStep(Step):
    """One image's part of what was done to several at once."""

    works: Sequence[Work]


@dataclass(frozen=True, eq=False)
class Change:
    """Where pixels changed, and which nuclei changed their pixels or their class."""

    windows: list[Window]
    reshaped: np.ndarray
    reclassed: list[int]


@dataclass(frozen=True, eq=False)
class Edit:
    """The user's new labels for a window. `parents` names the nucleus that each new one came from."""

    window: Window
    labels: np.ndarray
    parents: dict[int, int] = field(default_factory=dict)


class Work:
    """Applying a step swaps its values with the state's, so applying it again undoes it."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.notes: dict[str, Any] = {}  # on how the nuclei came about
        self.listeners: list[Callable[[Change], None]] = []
        self._undo: deque[Step] = deque(maxlen=UNDO_STEPS)
        self._redo: list[Step] = []
        self._gesture: Hashable = None
        self._highest_id = max(state.labels.highest_id(), state.removed.highest_id())

    @classmethod
    def of(cls, labels: Labels) -> Self:
        return cls(State.of(Nuclei(labels)))

    @property
    def labels(self) -> ChunkedLabels:
        return self.state.labels

    def new_ids(self, count: int) -> np.ndarray:
        """Ids that no nucleus has had, for as long as there are any."""
        if self._highest_id + count > LARGEST_ID:
            return unused_ids(self.labels.extents().ids, count)
        self._highest_id += count
        return np.arange(self._highest_id - count, self._highest_id) + 1

    def correct(self, edit: Edit) -> None:
        """Apply the user's edit as one step, and remember it for re-runs."""
        window, after, state = edit.window, edit.labels, self.state
        before = self.labels[window.slices]
        changed = before != after
        if not changed.any():
            return
        self._highest_id = max(self._highest_id, int(after.max()))
        touched = np.setdiff1d(np.concatenate([before[changed], after[changed]]), [0])
        removed = np.where(changed, np.where(after == 0, before, 0), state.removed[window.slices])
        step: Step = {
            "labels": self.labels.changes(window, after),
            "removed": state.removed.changes(window, removed),
        }
        result = self.labels.copy()
        for key, chunk in step["labels"].items():
            result.put(key, chunk)
        remaining = result.extents(touched).ids
        gone = dict.fromkeys(np.setdiff1d(touched, remaining).tolist())
        step["corrected"] = gone | dict.fromkeys(remaining.tolist(), True)
        step["confidence"] = gone.copy()
        for part in ("classes", "predicted"):
            known = getattr(state, part)
            step[part] = gone | {
                new: known[old] for new, old in edit.parents.items() if old in known
            }
        self.apply(step)

    def classify(self, ids: Iterable[int], name: str | None, gesture: Hashable = None) -> None:
        """Give nuclei a class of the user's, or with None take it away."""
        if entries := {label: name for label in ids if self.state.classes.get(label) != name}:
            self.apply({"classes": entries}, gesture)

    def number_of(self, name: str) -> int:
        """A class's place among the names, from 1. A new name is added."""
        names = self.state.class_names
        names += [name] * (name not in names)
        return names.index(name) + 1

    def rename_class(self, old: str, new: str | None, works: Sequence[Work] = ()) -> None:
        """As one step. A name that is taken joins the two classes, and None removes the old one.

        `works` are those that get the same, and so undo and redo it together.
        """
        names = self.state.class_names
        if old in names or old in self.state.all_classes.values():  # perhaps never yet listed
            joined = None if new in names else new
            renamed = list(filter(None, (joined if name == old else name for name in names)))
            step = SharedStep(self._renaming(old, new, renamed))
            step.works = works
            self.apply(step)

    def _renaming(self, old: str, new: str | None, names: list[str]) -> Step:
        guesses = ((i, new if name == old else name) for i, name in self.state.predicted.items())
        return {
            "classes": {label: new for label, name in self.state.classes.items() if name == old},
            WHOLE: {"class_names": names, "predicted": {i: name for i, name in guesses if name}},
        }

    def predict(self, classes: dict[int, str]) -> None:
        """Replace a model's classes. They can be had again, so this is no step of the history."""
        changed = [*self.state.predicted, *classes]
        self.state.predicted = classes
        self._announce(Change([], np.zeros(0, np.uint32), changed))

    def apply(self, step: Step, gesture: Hashable = None) -> None:
        """Steps that follow one another under the same `gesture` are undone as one."""
        change = self._swap(step)
        if gesture is not None and gesture == self._gesture:
            for part, entries in step.items():
                earlier = self._undo[-1].setdefault(part, {})
                earlier.update({key: value for key, value in entries.items() if key not in earlier})
        else:
            self._undo.append(step)
        self._gesture = gesture
        self._redo.clear()
        self._announce(change)

    def tie_notes(self, earlier: dict[str, Any], gesture: Hashable) -> None:
        """If the last step is this gesture's, undoing it will bring back these notes."""
        if gesture == self._gesture:
            self._undo[-1].setdefault(NOTES, dict(earlier))

    def undo(self) -> None:
        self._move(lambda work: (work._undo, work._redo))

    def redo(self) -> None:
        self._move(lambda work: (work._redo, work._undo))

    def _move(self, stacks: Callable[[Work], tuple[Any, Any]]) -> None:
        """Another image follows unless it has been worked on since."""

        def sharers(work: Work) -> Sequence[Work]:
            return getattr(stacks(work)[0][-1], "works", ()) if stacks(work)[0] else ()

        works = sharers(self)
        for work in [self, *(w for w in works if w is not self and sharers(w) is works)]:
            source, target = stacks(work)
            if source:
                work._gesture = None
                target.append(source.pop())
                work._announce(work._swap(target[-1]))

    def _swap(self, step: Step) -> Change:
        others = {WHOLE: vars(self.state), NOTES: self.notes}
        for part, entries in step.items():
            held = others[part] if part in others else getattr(self.state, part)
            held = held.chunks if isinstance(held, ChunkedLabels) else held
            for key, value in entries.items():
                entries[key] = held.get(key)
                if value is None:
                    held.pop(key, None)
                else:
                    held[key] = value
        previous = step.get("labels", {})
        windows, ids = [], [np.zeros(0, np.uint32)]
        for key, old in previous.items():
            chunks = [chunk for chunk in (old, self.labels.chunks.get(key)) if chunk]
            window = window_of(key)
            if len(chunks) == 2 and len(previous) <= FEW_CHUNKS:
                before, after = (chunk.unpack() for chunk in chunks)
                changed = before != after
                if not changed.any():
                    continue
                rows, columns = np.flatnonzero(changed.any(1)), np.flatnonzero(changed.any(0))
                window = Window.around(rows + window.top, columns + window.left)
                ids.append(label_ids(np.stack([before[changed], after[changed]])))
            else:
                ids += [chunk.extents.ids for chunk in chunks]
            windows.append(window.clipped(self.labels.shape))
        reclassed = list(step.get("classes", ()))
        if WHOLE in step:
            reclassed += [*self.state.classes, *self.state.predicted, *step[WHOLE]["predicted"]]
        return Change(windows, np.unique(np.concatenate(ids)), reclassed)

    def _announce(self, change: Change) -> None:
        for listener in list(self.listeners):
            listener(change)
