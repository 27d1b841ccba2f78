"""Labels as polygons along pixel edges, and back. The round trip is exact."""

from collections.abc import Iterable

import numpy as np
import shapely

from napari_histonuclei.core.chunked import ChunkedLabels, Labels
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import SLIDE_PIXELS
from napari_histonuclei.core.labels import find_runs, ramps
from napari_histonuclei.core.window import Window

FARTHEST = 10_000_000  # pixels; no slide is a tenth of this


def trace_polygons(
    labels: np.ndarray, origin: tuple[int, int] = (0, 0)
) -> dict[int, shapely.Geometry]:
    """A valid Polygon or MultiPolygon in (x, y) for each id."""
    runs = find_runs(labels)
    order = np.argsort(runs.ids, kind="stable")
    ids, rows, starts, lengths = (values[order] for values in runs)
    rows, starts = rows + origin[0], starts + origin[1]
    ends = starts + lengths
    # Most nuclei are one run in each row, each overlapping the last: down one side, up the other.
    is_broken = (np.diff(rows) != 1) | (starts[1:] >= ends[:-1]) | (ends[1:] <= starts[:-1])
    awkward = set(ids[1:][is_broken & (np.diff(ids) == 0)].tolist())
    unique, first, counts = np.unique(ids, return_index=True, return_counts=True)
    if not len(unique):
        return {}
    owner = np.repeat(np.arange(len(unique)), counts)
    down = 4 * first[owner] + 2 * (np.arange(len(ids)) - first[owner])
    up = 8 * first[owner] + 4 * counts[owner] - 1 - down
    corners = np.empty((4 * len(ids), 2))
    for places, x, y in (
        (down, ends, 0),
        (down + 1, ends, 1),
        (up - 1, starts, 1),
        (up, starts, 0),
    ):
        corners[places] = np.column_stack([x, rows + y])
    # Where two rows end in the same column, the outline runs straight on.
    owner = np.repeat(owner, 4)
    straight = (corners[1:] == corners[:-1]).all(1) & (owner[1:] == owner[:-1])
    turns = ~(np.append(straight, False) | np.append(False, straight))
    polygons = shapely.polygons(shapely.linearrings(corners[turns], indices=owner[turns]))
    for number in np.flatnonzero(np.isin(unique, list(awkward))):
        own = slice(first[number], first[number] + counts[number])
        boxes = shapely.box(starts[own], rows[own], ends[own], rows[own] + 1)
        polygons[number] = shapely.simplify(shapely.union_all(boxes), 0, preserve_topology=True)
    return dict(zip(unique.tolist(), shapely.orient_polygons(polygons), strict=True))


def valid_area(geometry: shapely.Geometry) -> shapely.Geometry:
    """The area that a drawn outline means, even if it crosses itself."""
    if not (np.abs(shapely.get_coordinates(geometry)) < FARTHEST).all():
        raise HistonucleiError("a coordinate is not a number, or lies far outside any image.")
    return shapely.make_valid(geometry, method="structure", keep_collapsed=False)


def window_of_area(geometry: shapely.Geometry) -> Window:
    left, top, right, bottom = geometry.bounds
    return Window.around(np.array([top, bottom]), np.array([left, right]))


def area_mask(geometry: shapely.Geometry, window: Window) -> np.ndarray:
    """Which of the window's pixels have their centres inside, by counting edges along each row."""
    rings = shapely.get_rings(shapely.get_parts(geometry))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    points = points - (window.left + 0.5, window.top + 0.5)
    a, b = points[:-1][np.diff(ring) == 0], points[1:][np.diff(ring) == 0]
    low, high = np.ceil(np.sort([a[:, 1], b[:, 1]], axis=0)).clip(0, window.shape[0]).astype(int)
    rows = ramps(low, high - low)
    a, b = np.repeat(a, high - low, axis=0), np.repeat(b, high - low, axis=0)
    crossings = a[:, 0] + (rows - a[:, 1]) * (b[:, 0] - a[:, 0]) / (b[:, 1] - a[:, 1])
    flips = np.zeros((window.shape[0], window.shape[1] + 1), bool)
    np.logical_xor.at(flips, (rows, np.ceil(crossings).clip(0, window.shape[1]).astype(int)), True)
    return np.logical_xor.accumulate(flips[:, :-1], axis=1)


def paint_areas(areas: Iterable[tuple[int, shapely.Geometry]], shape: tuple[int, int]) -> Labels:
    """Paint each area with its id. Smaller ones go on top, so that none is hidden."""
    ordered = sorted(
        (item for item in areas if not item[1].is_empty), key=lambda item: -item[1].area
    )
    tree = shapely.STRtree([geometry for _, geometry in ordered])
    is_slide = shape[0] * shape[1] > SLIDE_PIXELS
    labels: Labels = ChunkedLabels(shape) if is_slide else np.zeros(shape, np.uint32)
    for tile in Window.whole(shape).tiles(4096):
        near = np.sort(tree.query(shapely.box(tile.left, tile.top, tile.right, tile.bottom)))
        if len(near):
            values = np.zeros(tile.shape, np.uint32)
            for label, geometry in (ordered[number] for number in near):
                window = window_of_area(geometry).overlap(tile)
                if window.area:
                    values[window.within(tile).slices][area_mask(geometry, window)] = label
            labels[tile.slices] = values
    return labels
