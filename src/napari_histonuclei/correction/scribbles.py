"""The strokes that teach a pixel classifier."""

from functools import partial

import numpy as np

from napari_histonuclei.core.labels import relabel
from napari_histonuclei.correction.work import Step, Work


class Scribbles(Work):
    """Label 1 is a stroke of the first of the class names, and so on."""

    @property
    def painted(self) -> set[str]:
        numbers = self.labels.extents().ids.tolist()
        return {name for n, name in enumerate(self.state.class_names, 1) if n in numbers}

    def _renaming(self, old: str, new: str | None, names: list[str]) -> Step:
        becomes = [new if name == old else name for name in self.state.class_names]
        numbers = np.array([names.index(name) + 1 if name else 0 for name in becomes])
        after = self.labels.mapped(partial(relabel, old=np.arange(len(numbers)) + 1, new=numbers))
        chunks = {key: after.chunks.get(key) for key in self.labels.chunks}
        return super()._renaming(old, new, names) | {"labels": chunks}
