"""Operations on label images whose cost does not depend on how large the ids are."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.window import Window

LARGEST_ID = 2**32 - 1


class Runs(NamedTuple):
    """The labelled pixels as horizontal runs, in reading order."""

    ids: np.ndarray
    rows: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray


def find_runs(labels: np.ndarray) -> Runs:
    flat, width = labels.ravel(), labels.shape[1]
    begins = np.ones(flat.size, bool)
    np.not_equal(flat[1:], flat[:-1], out=begins[1:])
    begins[:: max(width, 1)] = True
    starts = np.flatnonzero(begins)
    lengths = np.diff(starts, append=flat.size)
    labelled = flat[starts] != 0
    starts = starts[labelled]
    return Runs(flat[starts], starts // width, starts % width, lengths[labelled])


def paint_runs(runs: Runs, shape: tuple[int, int]) -> np.ndarray:
    """The inverse of find_runs."""
    starts = runs.rows.astype(np.intp) * shape[1] + runs.starts
    edges = np.column_stack([starts, starts + runs.lengths]).ravel()
    values = np.zeros(len(edges) + 1, np.uint32)
    values[1::2] = runs.ids
    return np.repeat(values, np.diff(edges, prepend=0, append=shape[0] * shape[1])).reshape(shape)


def largest_pieces(runs: Runs) -> Runs:
    """Of each id, only the largest set of runs that touch, at a corner at least."""
    from scipy.sparse import csgraph, csr_array

    order = np.argsort(runs.ids, kind="stable")
    ids, rows, starts, lengths = (values[order].astype(np.int64) for values in runs)
    # With the id, the row and the column as one number, the runs below one are a range.
    row_step = 1 << 20
    firsts = (np.cumsum(np.diff(ids, prepend=0) > 0) * row_step + rows) * row_step + starts
    low = np.searchsorted(firsts + lengths, firsts + row_step)
    counts = np.searchsorted(firsts, firsts + lengths + row_step, "right") - low
    links = np.ones(counts.sum()), ramps(low, counts), np.append(0, np.cumsum(counts))
    count, pieces = csgraph.connected_components(csr_array(links, (len(ids),) * 2), directed=False)
    owners = np.zeros(count, np.int64)
    owners[pieces] = ids
    ranked = np.lexsort((-np.bincount(pieces, lengths), owners))
    is_largest, kept = np.zeros(count, bool), np.zeros(len(ids), bool)
    is_largest[ranked] = np.diff(owners[ranked], prepend=0) > 0
    kept[order] = is_largest[pieces]
    return Runs(*(values[kept] for values in runs))


def ramps(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Many ranges, one after another."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def unused_ids(used: np.ndarray, count: int) -> np.ndarray:
    """The lowest ids that are free."""
    return np.setdiff1d(np.arange(1, len(used) + count + 1), used)[:count]


def label_ids(labels: np.ndarray) -> np.ndarray:
    """The ids in use, in rising order."""
    return np.unique(find_runs(labels).ids)


class Boxes(NamedTuple):
    """For each id, in rising order: its bounding window, in 32 bits."""

    ids: np.ndarray
    boxes: np.ndarray

    @classmethod
    def merged(cls, parts: list[Boxes]) -> Boxes:
        """Join the pieces that share an id, with no sorted copy of them all."""
        ids = np.sort(np.concatenate([np.zeros(1, np.uint32), *(part.ids for part in parts)]))
        ids = ids[1:][ids[1:] != ids[:-1]]
        boxes = np.zeros((len(ids), 4), np.int32)
        boxes[:, :2] = np.iinfo(np.int32).max
        for part in parts:
            rows = np.searchsorted(ids, part.ids)
            boxes[rows, :2] = np.minimum(boxes[rows, :2], part.boxes[:, :2])
            boxes[rows, 2:] = np.maximum(boxes[rows, 2:], part.boxes[:, 2:])
        return cls(ids, boxes)

    def of(self, ids: np.ndarray) -> Boxes:
        return Boxes(ids, self.boxes[np.searchsorted(self.ids, ids)])

    def groups(self, side: int) -> Iterator[tuple[np.ndarray, Window]]:
        """The ids whose boxes start in each square of this side, with the window that holds them."""
        rows, columns = self.boxes[:, 0] // side, self.boxes[:, 1] // side
        for row in np.unique(rows):
            in_row = np.flatnonzero(rows == row)
            for column in np.unique(across := columns[in_row]):
                group = in_row[across == column]
                yield self.ids[group], Window.enclosing(self.boxes[group])


class Extents(NamedTuple):
    """For each id, in rising order: its area, centroid (row, column) and bounding window."""

    ids: np.ndarray
    areas: np.ndarray
    centroids: np.ndarray
    boxes: np.ndarray

    def moved(self, offset: tuple[int, int]) -> Extents:
        return self._replace(centroids=self.centroids + offset, boxes=self.boxes + offset * 2)

    def as_boxes(self) -> Boxes:
        return Boxes(self.ids, self.boxes.astype(np.int32))


def find_extents(labels: np.ndarray) -> Extents:
    return run_extents(find_runs(labels))


def run_extents(runs: Runs) -> Extents:
    ids, rows, starts, lengths = runs
    middles = np.column_stack([rows, starts + (lengths - 1) / 2])
    boxes = np.column_stack([rows, starts, rows + 1, starts + lengths])
    return merge_extents([Extents(ids, lengths, middles, boxes)])


def merge_extents(parts: list[Extents], wanted: np.ndarray | None = None) -> Extents:
    """Join the pieces that share an id; of all ids, or only of those wanted."""
    nothing = Extents(
        np.zeros(0, np.uint32), np.zeros(0, int), np.zeros((0, 2)), np.zeros((0, 4), int)
    )
    ids, areas, centroids, boxes = map(np.concatenate, zip(nothing, *parts, strict=True))
    order = np.arange(len(ids)) if wanted is None else np.flatnonzero(np.isin(ids, wanted))
    order = order[np.argsort(ids[order], kind="stable")]
    areas, centroids, boxes = areas[order], centroids[order], boxes[order]
    ids, first = np.unique(ids[order], return_index=True)
    total = np.add.reduceat(areas, first)
    corners = np.minimum.reduceat(boxes[:, :2], first), np.maximum.reduceat(boxes[:, 2:], first)
    centroids = np.add.reduceat(centroids * areas[:, None], first) / total[:, None]
    return Extents(ids, total, centroids, np.hstack(corners))


def relabel(
    labels: np.ndarray, old: np.ndarray, new: np.ndarray, dtype: type = np.uint32
) -> np.ndarray:
    """Give each id of `old` the matching id of `new`, and clear all others."""
    highest = max(int(labels.max(initial=0)), int(old.max(initial=0)))
    if highest <= max(labels.size, 2**22):
        table: np.ndarray = np.zeros(highest + 1, dtype)
        table[old] = new
        return table[labels]
    order = np.argsort(old)
    keys, values = np.append(old[order], [highest + 1]), np.append(new[order], [0])
    places = np.searchsorted(keys, labels)
    return np.where(keys[places] == labels, values[places], 0).astype(dtype)


def only(labels: np.ndarray, ids: np.ndarray) -> np.ndarray:
    return relabel(labels, ids, ids)


def count_overlaps(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each pair of ids that shares pixels, as the first's id, the second's id and the count."""
    both = (first > 0) & (second > 0)
    keys = first[both].astype(np.uint64) << np.uint64(32) | second[both].astype(np.uint64)
    pairs, counts = np.unique(keys, return_counts=True)
    return (pairs >> np.uint64(32)).astype(np.uint32), pairs.astype(np.uint32), counts


def as_labels(values: np.ndarray) -> np.ndarray:
    """Check that an array is one plane of ids, and return it as uint32."""
    if values.ndim != 2:
        raise HistonucleiError(
            f"labels must be one plane with an id for each nucleus, but the shape is {values.shape}."
        )
    if values.dtype != np.uint32:
        whole = values.dtype.kind != "f" or np.array_equal(values, np.floor(values))
        if not whole or values.min(initial=0) < 0 or int(values.max(initial=0)) > LARGEST_ID:
            raise HistonucleiError(f"labels must be whole numbers from 0 to {LARGEST_ID}.")
    return values.astype(np.uint32, copy=False)
