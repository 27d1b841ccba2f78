"""Operations on label images whose cost does not depend on how large the ids are."""

from typing import NamedTuple

import numpy as np

from napari_histonuclei.core.errors import HistonucleiError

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


def label_ids(labels: np.ndarray) -> np.ndarray:
    """The ids in use, in rising order."""
    return np.unique(find_runs(labels).ids)


class Extents(NamedTuple):
    """For each id, in rising order: its area, centroid (row, column) and bounding window."""

    ids: np.ndarray
    areas: np.ndarray
    centroids: np.ndarray
    boxes: np.ndarray


def find_extents(labels: np.ndarray) -> Extents:
    runs = find_runs(labels)
    order = np.argsort(runs.ids, kind="stable")
    run_ids, rows, starts, lengths = (values[order] for values in runs)
    ids, first = np.unique(run_ids, return_index=True)
    areas = np.add.reduceat(lengths, first)
    sums = np.add.reduceat(np.stack([rows, starts + (lengths - 1) / 2]) * lengths, first, axis=1)
    corner = np.minimum.reduceat(np.stack([rows, starts]), first, axis=1)
    far_corner = np.maximum.reduceat(np.stack([rows + 1, starts + lengths]), first, axis=1)
    return Extents(ids, areas, (sums / areas).T, np.vstack([corner, far_corner]).T)


def relabel(labels: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Give each id of `old` the matching id of `new`, and clear all others."""
    highest = max(int(labels.max(initial=0)), int(old.max(initial=0)))
    if highest <= max(labels.size, 2**16):
        table = np.zeros(highest + 1, np.uint32)
        table[old] = new
        return table[labels]
    order = np.argsort(old)
    keys, values = np.append(old[order], highest + 1), np.append(new[order], 0).astype(np.uint32)
    places = np.searchsorted(keys, labels)
    return np.where(keys[places] == labels, values[places], np.uint32(0))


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
