"""The user's changes to seeds and regions, in working pixels counted from the image's corner.

Kept apart from any one preview, they hold wherever and with whatever settings the stages run.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from napari_histonuclei.core.labels import label_ids
from napari_histonuclei.core.window import Window
from napari_histonuclei.segmentation.grid import Grid

SAME_SEED = 4  # a seed this near to a deleted one is that seed, moved by other settings
Point = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Patch:
    """Pixels, as (row, column), that the user made into one region, or cleared."""

    pixels: np.ndarray
    is_region: bool

    def rescaled(self, factor: float) -> Patch:
        count = int(np.ceil(factor))  # so many points in each pixel leave no holes
        within = (np.argwhere(np.ones((count, count))) + 0.5) / count - 0.5
        points = _rescaled(self.pixels[:, None] + within, factor).reshape(-1, 2)
        return Patch(np.unique(np.rint(points).astype(int), axis=0), self.is_region)


def _rescaled(points: np.ndarray, factor: float) -> np.ndarray:
    return (points + 0.5) * factor - 0.5


@dataclass(frozen=True)
class StageEdits:
    """`grid` is the one that they were made on. With none, they are taken to be on any."""

    added: frozenset[Point] = frozenset()
    deleted: frozenset[Point] = frozenset()
    patches: tuple[Patch, ...] = ()
    grid: Grid | None = field(default=None, compare=False)

    def on(self, grid: Grid) -> StageEdits:
        """At the same places of the image, on the grid of another pixel size."""
        factor = (self.grid or grid).step / grid.step
        if factor == 1:
            return replace(self, grid=grid)
        added, deleted = (
            frozenset(map(tuple, _rescaled(np.array([*points]), factor).round(2).tolist()))
            for points in (self.added, self.deleted)
        )
        return StageEdits(added, deleted, tuple(p.rescaled(factor) for p in self.patches), grid)

    def with_seeds(self, before: np.ndarray, after: np.ndarray) -> StageEdits:
        """Take in that the user turned one set of seeds into another. A move is both changes."""
        old, new = ({(y, x) for y, x in seeds.round(2).tolist()} for seeds in (before, after))
        gone = old - new
        return replace(
            self, added=self.added - gone | (new - old), deleted=self.deleted | (gone - self.added)
        )

    def with_regions(self, before: np.ndarray, after: np.ndarray, window: Window) -> StageEdits:
        """Take in a repainting of the window's regions. Each region that it touched is fixed."""
        changed = before != after
        touched = label_ids(np.stack([before[changed], after[changed]]))
        masks = [(changed & (after == 0), False), *((after == label, True) for label in touched)]
        patches = [Patch(np.argwhere(mask) + window.origin, kind) for mask, kind in masks]
        return replace(self, patches=(*self.patches, *patches))

    def apply_to_seeds(self, seeds: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The window's seeds after the edits, and which of them are the user's."""
        added, deleted = (
            np.array(sorted(points)).reshape(-1, 2) for points in (self.added, self.deleted)
        )
        added = added[window.holds(*added.T)] - window.origin
        distances = np.linalg.norm(seeds[:, None] + window.origin - deleted, axis=2)
        kept = seeds[(distances > SAME_SEED).all(1)]
        return np.vstack([kept, added]), np.arange(len(kept) + len(added)) >= len(kept)

    def apply_to_regions(self, regions: np.ndarray, window: Window) -> np.ndarray:
        """The window's regions after the edits. The user's get ids above all the others."""
        if not self.patches:
            return regions
        edited, count = regions.copy(), regions.max() + 1
        for label, patch in enumerate(self.patches, count):
            inside = patch.pixels[window.holds(*patch.pixels.T)] - window.origin
            edited[tuple(inside.T)] = label * patch.is_region
        before, after = (np.bincount(x.ravel(), minlength=count)[:count] for x in (regions, edited))
        edited[np.isin(edited, np.flatnonzero(2 * after < before))] = 0  # slivers of replaced ones
        return edited
