"""Keeps each tile's result as it finishes, so that a stopped run goes on where it was."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from napari_histonuclei.core.errors import reading
from napari_histonuclei.core.parallel import Workers
from napari_histonuclei.core.progress import Progress
from napari_histonuclei.files.atomic import atomic_file

type Arrays = dict[str, np.ndarray]


class Shelf:
    """The results of `function` for each item: on disk in `folder`, or with None, in memory."""

    def __init__(
        self,
        folder: Path | None,
        function: Callable[[Any], Arrays],
        items: Sequence[Any],
        workers: Workers,
        progress: Progress,
    ) -> None:
        self._folder, self._count = folder, len(items)
        self._held: dict[int, Arrays] = {}
        missing = [n for n in range(len(items)) if not (folder and (folder / f"{n}.npz").exists())]
        results = workers.map(function, [items[number] for number in missing], progress)
        for number, arrays in zip(missing, results, strict=True):
            if folder is None:
                self._held[number] = arrays
            else:
                with atomic_file(folder / f"{number}.npz") as file:
                    np.savez(file, allow_pickle=False, **arrays)

    def __iter__(self) -> Iterator[Arrays]:
        return (self.get(number) for number in range(self._count))

    def get(self, number: int, names: Sequence[str] | None = None) -> Arrays:
        if self._folder is None:
            held = self._held[number]
            return {name: held[name] for name in names or held}
        path = self._folder / f"{number}.npz"
        with reading(path, "a finished tile"), np.load(path, allow_pickle=False) as arrays:
            return {name: arrays[name] for name in names or arrays}
