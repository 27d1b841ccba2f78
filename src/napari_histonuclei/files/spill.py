"""Labels whose chunks wait on disk, so that a run's memory does not grow with its slide."""

import tempfile
import threading
import weakref
from collections.abc import Callable
from functools import partial
from io import SEEK_END
from pathlib import Path
from typing import Any

import numpy as np

from napari_histonuclei.core.chunked import Chunk, ChunkedLabels, unpacked
from napari_histonuclei.core.labels import Extents, find_extents
from napari_histonuclei.files.atomic import writing


def spilled_labels(shape: tuple[int, int], folder: Path) -> ChunkedLabels:
    """Empty labels, backed by a file in `folder` that goes with them, even if we are killed."""
    return ChunkedLabels(shape, keep=_Spill(folder).keep)


class _Spill:
    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        # Closing the raw file drops what a full disk has left in the buffer.
        weakref.finalize(self, self._file.raw.close)

    def keep(self, chunk: Chunk) -> Chunk:
        with self._lock, writing(self._folder):
            start = self._file.seek(0, SEEK_END)
            length = self._file.write(chunk.packed)
            self._file.flush()
        return _SpilledChunk(partial(self._read, start, length))

    def _read(self, start: int, length: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(length)


class _SpilledChunk(Chunk):
    """It caches nothing."""

    def __init__(self, read: Callable[[], bytes]) -> None:
        self._read = read

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's workers get the bytes."""
        return Chunk, (self.packed,)

    @property
    def packed(self) -> bytes:  # type: ignore[override]
        return self._read()

    @property
    def extents(self) -> Extents:
        return find_extents(self.unpack())

    def unpack(self) -> np.ndarray:
        return unpacked(self.packed)
