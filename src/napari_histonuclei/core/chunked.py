"""A label image of any size, held as compressed squares."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import imagecodecs
import numpy as np

from napari_histonuclei.core.labels import Boxes, Extents, as_labels, find_extents, merge_extents
from napari_histonuclei.core.progress import Progress, silent, tracked
from napari_histonuclei.core.window import Window

SIDE = 512
type Key = tuple[int, int]  # a chunk's row and column


@dataclass(frozen=True)
class Chunk:
    """SIDE × SIDE little-endian uint32 ids in Zstandard, which is also a chunk of a Zarr array."""

    packed: bytes

    @classmethod
    def of(cls, labels: np.ndarray) -> Chunk:
        return cls(imagecodecs.zstd_encode(labels.astype("<u4", copy=False), level=1))

    def unpack(self) -> np.ndarray:
        """Read-only."""
        return _lately_unpacked(self.packed)

    @cached_property
    def extents(self) -> Extents:
        return find_extents(self.unpack())

    @cached_property
    def id_range(self) -> tuple[int, int]:
        ids = self.extents.ids
        return (int(ids[0]), int(ids[-1])) if len(ids) else (0, 0)


def unpacked(packed: bytes) -> np.ndarray:
    labels = np.empty((SIDE, SIDE), "<u4")
    if len(imagecodecs.zstd_decode(packed, out=labels.data.cast("B"))) != labels.nbytes:
        raise ValueError("a chunk of labels is incomplete")
    labels.flags.writeable = False
    return labels


_lately_unpacked = lru_cache(8)(unpacked)  # one edit reads the same few chunks a dozen times


@dataclass
class ChunkedLabels:
    """Slices like a 2D uint32 array. Empty chunks are not stored.

    Chunks never change, so a copy is nearly free and safe to hand to another thread. `keep`
    puts each new chunk where it is to be held, if that is not in memory.
    """

    shape: tuple[int, int]
    chunks: dict[Key, Chunk] = field(default_factory=dict, repr=False)
    keep: Callable[[Chunk], Chunk] | None = field(default=None, repr=False, compare=False)
    dtype = np.dtype(np.uint32)
    ndim = 2

    @classmethod
    def of(cls, labels: Any, progress: Progress = silent) -> ChunkedLabels:
        if isinstance(labels, ChunkedLabels):
            return labels.copy()
        chunked = cls(labels.shape)
        for key in tracked(list(keys_in(Window.whole(labels.shape))), progress):
            slices = window_of(key).slices
            chunked[slices] = as_labels(np.asarray(labels[slices]))
        return chunked

    def copy(self, window: Window | None = None) -> ChunkedLabels:
        """All of it, or only the chunks that a window needs."""
        if window is None:
            return replace(self, chunks=dict(self.chunks))
        keys = filter(self.chunks.__contains__, keys_in(window))
        return ChunkedLabels(self.shape, {key: self.chunks[key] for key in keys})

    def __getitem__(self, slices: tuple[slice, slice]) -> np.ndarray:
        window, step = self._window(slices), slices[0].step or 1
        labels = np.zeros([-(-length // step) for length in window.shape], np.uint32)
        for key, chunk in self.copy(window).chunks.items():
            part = window.overlap(window_of(key))
            top, left = (-(-start // step) for start in part.within(window).origin)
            part = part._replace(top=window.top + top * step, left=window.left + left * step)
            values = chunk.unpack()[part.within(window_of(key)).slices][::step, ::step]
            labels[top : top + values.shape[0], left : left + values.shape[1]] = values
        return labels

    def __setitem__(self, slices: tuple[slice, slice], labels: np.ndarray) -> None:
        for key, chunk in self.changes(self._window(slices), labels).items():
            self.put(key, chunk)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:, :], dtype)

    def changes(self, window: Window, labels: np.ndarray) -> dict[Key, Chunk | None]:
        """The chunks that would differ if the window held these labels."""
        changed: dict[Key, Chunk | None] = {}
        for key in keys_in(window):
            part, old = window.overlap(window_of(key)), self.chunks.get(key)
            values = old.unpack().copy() if old else np.zeros((SIDE, SIDE), np.uint32)
            before, after = (
                values[part.within(window_of(key)).slices],
                labels[part.within(window).slices],
            )
            if not np.array_equal(before, after):
                before[:] = after
                changed[key] = Chunk.of(values) if values.any() else None
        return changed

    def put(self, key: Key, chunk: Chunk | None) -> None:
        if chunk is None:
            self.chunks.pop(key, None)
        else:
            self.chunks[key] = self.keep(chunk) if self.keep else chunk

    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> ChunkedLabels:
        """With a function that keeps 0 as 0 applied to every chunk."""
        result = replace(self, chunks={})
        for key, chunk in self.chunks.items():
            if (values := function(chunk.unpack())).any():
                result.put(key, Chunk.of(values))
        return result

    def highest_id(self) -> int:
        return max((chunk.id_range[1] for chunk in self.chunks.values()), default=0)

    def count(self) -> int:
        ids = [chunk.extents.ids for chunk in self.chunks.values()]
        return int(np.count_nonzero(np.diff(np.sort(np.concatenate([[0], *ids])))))

    def bounds(self) -> Window:
        """The smallest window that holds every label."""
        return Window.enclosing(self.extents().boxes) if self.chunks else Window(0, 0, 1, 1)

    def extents(self, ids: np.ndarray | None = None) -> Extents:
        """Of every nucleus, or of those of the given ids that exist, wherever their parts lie."""
        wanted = None if ids is None else sorted(ids.tolist())
        parts = []
        for key, chunk in self.chunks.items():
            low, high = chunk.id_range
            if wanted is None or bisect_left(wanted, low) < bisect_right(wanted, high):
                parts.append(chunk.extents.moved(window_of(key).origin))
        return merge_extents(parts, ids)

    def _window(self, slices: tuple[slice, slice]) -> Window:
        (top, bottom, _), (left, right, _) = map(slice.indices, slices, self.shape, strict=True)
        return Window(top, left, max(top, bottom), max(left, right))


type Labels = np.ndarray | ChunkedLabels


@dataclass(frozen=True, eq=False)
class Excerpt:
    """A window of some labels that is cheap to hold, and to send to a worker, until it is read."""

    source: Labels
    window: Window

    @classmethod
    def of(cls, labels: Labels, window: Window) -> Excerpt:
        if isinstance(labels, ChunkedLabels):
            return cls(labels.copy(window), window)
        return cls(labels[window.slices], Window.whole(window.shape))

    def read(self) -> np.ndarray:
        return self.source[self.window.slices]


def extents_of(labels: Labels) -> Extents:
    return labels.extents() if isinstance(labels, ChunkedLabels) else find_extents(labels)


def boxes_of(labels: Labels) -> Boxes:
    """For a slide, it takes a small part of the memory that all the extents do."""
    if not isinstance(labels, ChunkedLabels):
        return find_extents(labels).as_boxes()
    return Boxes.merged(
        [c.extents.moved(window_of(key).origin).as_boxes() for key, c in labels.chunks.items()]
    )


def keys_in(window: Window) -> Iterator[Key]:
    top, left, bottom, right = (edge // SIDE for edge in window.aligned(SIDE))
    return ((row, column) for row in range(top, bottom) for column in range(left, right))


def window_of(key: Key) -> Window:
    return Window(key[0] * SIDE, key[1] * SIDE, (key[0] + 1) * SIDE, (key[1] + 1) * SIDE)
