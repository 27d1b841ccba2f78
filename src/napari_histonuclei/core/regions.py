"""Named areas that say where to outline, and where not to."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import shapely

from napari_histonuclei.core.window import Window

_GEOS = threading.Lock()  # two threads that ask one prepared geometry corrupt its memory
AT_ONCE = 5000  # points, so that the window's thread never waits long for its turn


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

    With no region but exclusions, the rest of the image is outlined. Drawn and predicted regions
    restrict one another, so with both, nuclei count only where the two meet.
    """

    members: Sequence[Region]
    image_shape: tuple[int, int]

    def _union(self, members: list[Region]) -> shapely.Geometry:
        return shapely.union_all([region.geometry for region in members])

    @property
    def _kinds(self) -> list[list[Region]]:
        """The drawn regions, and then the predicted, of those that there are."""
        included = [region for region in self.members if not region.excluded]
        kinds = ([r for r in included if r.predicted == wanted] for wanted in (False, True))
        return [kind for kind in kinds if kind]

    @cached_property
    def _frame(self) -> shapely.Geometry:
        return shapely.box(0, 0, self.image_shape[1], self.image_shape[0])

    @cached_property
    def _excluded(self) -> shapely.Geometry:
        return self._union([region for region in self.members if region.excluded])

    @cached_property
    def allowed(self) -> shapely.Geometry:
        """Everywhere that nuclei count."""
        area = self._frame
        for kind in self._kinds:
            area &= self._union(kind)
        area -= self._excluded
        shapely.prepare(area)
        return area

    @cached_property
    def named(self) -> dict[str, shapely.Geometry]:
        """What each name covers, or with both kinds, each pair, such as "biopsy 1 / tumour"."""
        pairs = product(*(self._share_out(kind).items() for kind in self._kinds))
        areas = {
            " / ".join(name for name, _ in pair): shapely.intersection_all([a for _, a in pair])
            for pair in filter(None, pairs)
        }
        shapely.prepare(list(areas.values()))
        return areas

    def _share_out(self, members: list[Region]) -> dict[str, shapely.Geometry]:
        """Where regions overlap the smaller wins, so no area counts twice."""
        namesakes: dict[str, list[Region]] = {}
        for region in members:
            namesakes.setdefault(region.name, []).append(region)
        areas = {name: self._union(regions) for name, regions in namesakes.items()}
        names = sorted(areas, key=lambda name: areas[name].area)
        drawn = shapely.STRtree([areas[name] for name in names])
        excluded = shapely.STRtree(shapely.get_parts(self._excluded))
        for rank, (name, area) in enumerate(zip(names, drawn.geometries, strict=True)):
            near = drawn.query(area)
            taken = *drawn.geometries[near[near < rank]], *excluded.geometries[excluded.query(area)]
            areas[name] = (area & self._frame) - shapely.union_all(taken)
        return areas

    def allow(self, centroids: np.ndarray) -> np.ndarray:
        """Which of the (row, column) positions lie where nuclei count."""
        return _covers(self.allowed, centroids)

    def exclude(self, centroids: np.ndarray) -> np.ndarray:
        return _covers(self._excluded, centroids)

    def only_exclusions(self) -> Regions:
        return Regions([region for region in self.members if region.excluded], self.image_shape)

    def names_at(self, centroids: np.ndarray) -> np.ndarray:
        """The region at each (row, column) position, or an empty string."""
        names = np.full(len(centroids), "", object)
        order = np.argsort(centroids[:, 0], kind="stable")
        rows = centroids[order, 0] + 0.5
        for name, area in self.named.items():
            _, top, _, bottom = area.bounds
            level = order[rows.searchsorted(top) : rows.searchsorted(bottom, "right")]
            names[level[_covers(area, centroids[level])]] = name
        return names

    def beyond(self, others: Sequence[Regions]) -> list[str]:
        """The names of which over a hundredth lies outside all that the others allow."""
        covered = shapely.union_all([other.allowed for other in others])
        return [name for name, a in self.named.items() if (a - covered).area > a.area / 100]

    def gaps_after(self, before: shapely.Geometry | None = None) -> shapely.Geometry:
        """Where nothing is outlined once a run has gone over the drawn ones. None is everywhere."""
        drawn = Regions([r for r in self.members if not r.predicted], self.image_shape)
        return (self._frame if before is None else self.with_exclusions(before)) - drawn.allowed

    def with_exclusions(self, area: shapely.Geometry) -> shapely.Geometry:
        return area | (self._excluded & self._frame)

    def meets(self, gaps: shapely.Geometry) -> bool:
        """Whether the drawn ones allow more of the gaps than slivers."""
        return not (gaps - self.gaps_after()).buffer(-1).is_empty

    def touch(self, window: Window) -> bool:
        area, box = self.allowed, shapely.box(window.left, window.top, window.right, window.bottom)
        with _GEOS:
            return area.intersects(box)


def _covers(area: shapely.Geometry, centroids: np.ndarray) -> np.ndarray:
    covered = np.zeros(len(centroids), bool)
    for start in range(0, len(centroids), AT_ONCE):
        y, x = centroids[start : start + AT_ONCE].T + 0.5
        with _GEOS:
            covered[start : start + AT_ONCE] = shapely.intersects_xy(area, x, y)
    return covered
