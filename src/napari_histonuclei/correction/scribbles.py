"""The strokes that teach a pixel classifier, and the names of their classes."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from napari_histonuclei.core.chunked import ChunkedLabels
from napari_histonuclei.core.labels import relabel
from napari_histonuclei.core.nuclei import Nuclei
from napari_histonuclei.correction.work import Change, State, Work


class Scribbles(Work):
    """Label 1 is the first of `names`, and so on.

    A removed class keeps its number, so that undo brings its strokes back under their own name.
    """

    def __init__(self, labels: ChunkedLabels, names: Iterable[str]) -> None:
        super().__init__(State.of(Nuclei(labels)))
        self.names = list(names)
        self._removed: set[str] = set()

    @property
    def painted(self) -> set[str]:
        numbers = self.labels.extents().ids.tolist()
        return {name for number, name in enumerate(self.names, 1) if number in numbers}

    @property
    def hidden(self) -> set[str]:
        return self._removed and self._removed - self.painted

    def number_of(self, name: str) -> int:
        """A name that is new, or was removed, becomes a class."""
        self.names += [name] * (name not in self.names)
        self._removed.discard(name)
        return self.names.index(name) + 1

    def rename(self, old: str, new: str) -> None:
        swapped = {old: new, new: old}  # the new name may be a removed class's
        self.names = [swapped.get(name, name) for name in self.names]
        self._removed = {swapped.get(name, name) for name in self._removed}
        self._announce(Change([], np.zeros(0, np.uint32), []))

    def remove(self, name: str) -> None:
        number = self.number_of(name)
        self._removed.add(name)
        left = self.labels.mapped(lambda chunk: chunk * (chunk != number))
        keys = [key for key, chunk in self.labels.chunks.items() if number in chunk.extents.ids]
        self.apply({"labels": {key: left.chunks.get(key) for key in keys}})

    def snapshot(self) -> tuple[ChunkedLabels, list[str]]:
        """A copy of the strokes and names, without the removed classes."""
        hidden = self.hidden
        names = [name for name in self.names if name not in hidden]
        if not hidden:
            return self.labels.copy(), names
        old = np.array([self.names.index(name) + 1 for name in names], int)
        return self.labels.mapped(partial(relabel, old=old, new=np.arange(len(old)) + 1)), names
