"""Lays a new automatic result under the user's corrections."""

from collections.abc import Callable, Hashable

import numpy as np

from napari_histonuclei.core.labels import Extents, count_overlaps, find_extents, only, relabel
from napari_histonuclei.core.regions import Regions
from napari_histonuclei.core.window import Window
from napari_histonuclei.correction.work import Step, Work
from napari_histonuclei.segmentation.settings import Settings
from napari_histonuclei.segmentation.tiles import Candidates

SAME_NUCLEUS = 0.4  # the IoU at which a new nucleus takes over an old one's id and class


def rerun_tile(
    work: Work, tile: Candidates, settings: Settings, regions: Regions | None, gesture: Hashable
) -> None:
    """Put a tile's nuclei in place of the automatic ones in the regions, and clear the exclusions."""

    def in_scope(centroids: np.ndarray) -> np.ndarray:
        inside = tile.core.holds(*centroids.T)
        return (
            inside & (regions.allow(centroids) | regions.exclude(centroids)) if regions else inside
        )

    if len(tile.confidence) or work.labels.copy(tile.core).chunks:
        work.apply(
            rerun_step(work, tile.window, *tile.select(settings, regions), in_scope), gesture
        )


def rerun_step(
    work: Work,
    window: Window,
    found: np.ndarray,
    confidence: np.ndarray,
    in_scope: Callable[[np.ndarray], np.ndarray],
) -> Step:
    """The step that replaces the automatic nuclei whose centroids are `in_scope` by `found`.

    `found` covers the window and is numbered from 1 in the order of `confidence`. Nuclei that the
    user made or changed stay, as do those with a class of the user's that nothing new matches.
    """
    state = work.state
    old = work.labels.extents(find_extents(work.labels[window.slices]).ids)
    outer = Window.enclosing([window, *old.boxes])
    inner = window.within(outer)
    found = np.pad(
        found, [(inner.top, outer.bottom - window.bottom), (inner.left, outer.right - window.right)]
    )
    before = work.labels[outer.slices]
    areas = np.bincount(found.ravel(), minlength=len(confidence) + 1)
    is_corrected, has_class = (
        np.array([label in part for label in old.ids.tolist()], bool)
        for part in (state.corrected, state.classes)
    )
    old_ids, new, shared = count_overlaps(before, found)
    old_index = np.searchsorted(old.ids, old_ids)

    refused = _lie_on_removed(state.removed[outer.slices], found, areas)
    refused |= 2 * np.bincount(new, shared * is_corrected[old_index], len(areas)) >= areas
    iou = shared / (old.areas[old_index] + areas[new] - shared)
    ids = _match(old, old_index, new, iou * (~refused[new] & ~is_corrected[old_index]), len(areas))

    matched = np.isin(old.ids, ids)
    overrun = 2 * np.bincount(old_index, shared * ~refused[new], len(old.ids)) > old.areas
    stays = is_corrected | ~matched & (has_class | ~(in_scope(old.centroids) | overrun))
    refused |= (ids == 0) & (2 * np.bincount(new, shared * stays[old_index], len(areas)) >= areas)
    refused[0] = True
    fresh = ~refused & (ids == 0)
    ids[fresh] = work.new_ids(int(fresh.sum()))

    kept = only(before, old.ids[stays])
    after = np.where(kept > 0, kept, relabel(found, np.arange(len(ids)), ids))
    # Beyond the window lie parts of nuclei that the window itself never touched.
    after = (
        np.where((before > 0) & (only(before, old.ids) == 0), before, after)
        if outer != window
        else after
    )
    gone = dict.fromkeys(old.ids[~stays & ~matched].tolist())
    scores = zip(ids[~refused].tolist(), confidence[~refused[1:]].tolist(), strict=True)
    return {
        "labels": work.labels.changes(outer, after),
        "confidence": gone | dict(scores),
        "predicted": gone.copy(),
    }


def _lie_on_removed(removed: np.ndarray, found: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Which new nuclei are mostly on cleared pixels, or are a larger version of a deleted one."""
    if not removed.any():
        return np.zeros(len(areas), bool)
    deleted = find_extents(removed)
    ids, new, shared = count_overlaps(removed, found)
    covers_it = 2 * shared >= deleted.areas[np.searchsorted(deleted.ids, ids)]
    refused = 2 * np.bincount(new, shared, len(areas)) >= areas
    refused[new[covers_it & (4 * shared >= areas[new])]] = True
    return refused


def _match(
    old: Extents, old_index: np.ndarray, new: np.ndarray, iou: np.ndarray, count: int
) -> np.ndarray:
    """For each new nucleus, the id of the old one that it replaces, or 0. No id is given twice."""
    order = np.argsort(-iou, kind="stable")[: np.count_nonzero(iou >= SAME_NUCLEUS)]
    for side in (old_index, new):
        order = order[np.sort(np.unique(side[order], return_index=True)[1])]
    ids = np.zeros(count, np.uint32)
    ids[new[order]] = old.ids[old_index[order]]
    return ids
