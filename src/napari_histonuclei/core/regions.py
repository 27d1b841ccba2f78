"""Named areas that say where to outline, and where not to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from napari_histonuclei.core.window import Window


@dataclass(frozen=True)
class Region:
    """A polygon in (x, y), with the image's top left corner at (0, 0), as in QuPath."""

    name: str
    geometry: shapely.Geometry
    excluded: bool = False
    predicted: bool = False  # by a pixel classifier, and so too intricate to edit as a shape


@dataclass(frozen=True)
class Regions:
    """An image's regions. A nucleus lies where its centroid does.

    With no region but exclusions, the rest of the image is outlined.
    """

    members: Sequence[Region]
    image_shape: tuple[int, int]

    def _union(self, members: list[Region]) -> shapely.Geometry:
        return shapely.union_all([region.geometry for region in members])

    @cached_property
    def allowed(self) -> shapely.Geometry:
        """Everywhere that nuclei count."""
        area = shapely.box(0, 0, self.image_shape[1], self.image_shape[0])
        if included := [region for region in self.members if not region.excluded]:
            area &= self._union(included)
        area -= self._union([region for region in self.members if region.excluded])
        shapely.prepare(area)
        return area

    @cached_property
    def named(self) -> dict[str, shapely.Geometry]:
        """What each name covers. Where regions overlap the smaller wins, so no area counts twice."""
        names = dict.fromkeys(region.name for region in self.members if not region.excluded)
        areas = {
            name: self._union([r for r in self.members if r.name == name and not r.excluded])
            for name in names
        }
        free = self.allowed
        for name in sorted(areas, key=lambda name: areas[name].area):
            areas[name], free = areas[name] & free, free - areas[name]
            shapely.prepare(areas[name])
        return areas

    def allow(self, centroids: np.ndarray) -> np.ndarray:
        """Which of the (row, column) positions lie where nuclei count."""
        return _covers(self.allowed, centroids)

    def exclude(self, centroids: np.ndarray) -> np.ndarray:
        return _covers(
            self._union([region for region in self.members if region.excluded]), centroids
        )

    def only_exclusions(self) -> "Regions":
        return Regions([region for region in self.members if region.excluded], self.image_shape)

    def names_at(self, centroids: np.ndarray) -> np.ndarray:
        """The region at each (row, column) position, or an empty string."""
        names = np.full(len(centroids), "", object)
        for name, area in self.named.items():
            names[_covers(area, centroids)] = name
        return names

    def touch(self, window: Window) -> bool:
        return self.allowed.intersects(
            shapely.box(window.left, window.top, window.right, window.bottom)
        )


def _covers(area: shapely.Geometry, centroids: np.ndarray) -> np.ndarray:
    return shapely.intersects_xy(area, centroids[:, 1] + 0.5, centroids[:, 0] + 0.5)
