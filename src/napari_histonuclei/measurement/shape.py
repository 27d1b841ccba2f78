"""Size and shape, defined as in scikit-image's regionprops."""

import numpy as np

from napari_histonuclei.core.labels import ramps
from napari_histonuclei.measurement.pixels import NucleusPixels, ratio

# The length that a rim pixel adds, by how many rim pixels touch its sides and its corners
# (Benkrid, Crookes and Benkrid 2000).
_RIM_LENGTH = np.zeros((5, 5))
_RIM_LENGTH[2:4, :3] = 1
_RIM_LENGTH[0, 2] = _RIM_LENGTH[1, 3] = np.sqrt(2)
_RIM_LENGTH[1, 1:3] = (1 + np.sqrt(2)) / 2


def measure_shape(pixels: NucleusPixels) -> dict[str, np.ndarray]:
    major, minor = _axes(pixels)
    rim, owner = pixels.index[pixels.on_rim], pixels.owner[pixels.on_rim]
    perimeter = _perimeter(pixels, rim, owner)
    _, rows, starts, lengths = pixels.runs
    first = pixels.first_run
    heights = np.maximum.reduceat(rows, first) - rows[first] + 1
    widths = np.maximum.reduceat(starts + lengths, first) - np.minimum.reduceat(starts, first)
    hull = _hull_reach(pixels, -starts, heights) + _hull_reach(
        pixels, starts + lengths - 1, heights
    )

    radii = np.hypot(*(np.divmod(rim, pixels.width) - pixels.centroids[owner].T))
    mean_radius = pixels.total(owner, radii) / pixels.total(owner)
    variance = pixels.total(owner, (radii - mean_radius[owner]) ** 2) / pixels.total(owner)
    return {
        "area_px2": pixels.areas,
        "perimeter_px": perimeter,
        "major_axis_px": major,
        "minor_axis_px": minor,
        "axis_ratio": np.maximum(major, 1) / np.maximum(minor, 1),
        "eccentricity": np.sqrt(1 - ratio(minor, major, 1) ** 2),
        "circularity": np.minimum(ratio(4 * np.pi * pixels.areas, perimeter**2, 1), 1),
        "solidity": pixels.areas / (hull + heights),
        "extent": pixels.areas / (heights * widths),
        "radial_variation": ratio(np.sqrt(variance), mean_radius),
    }


def _axes(pixels: NucleusPixels) -> tuple[np.ndarray, np.ndarray]:
    """The axes of the ellipse with the same second moments."""
    _, rows, starts, lengths = pixels.runs
    dy, dx = np.stack([rows, starts + (lengths - 1) / 2]) - pixels.centroids[pixels.run_owner].T
    yy, xx, xy = (
        pixels.sum_runs(moment * lengths) / pixels.areas
        for moment in (dy * dy, dx * dx + (lengths**2 - 1) / 12, dx * dy)
    )
    mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    return 4 * np.sqrt(mean + spread), 4 * np.sqrt(np.maximum(mean - spread, 0))


def _perimeter(pixels: NucleusPixels, rim: np.ndarray, owner: np.ndarray) -> np.ndarray:
    rims = np.zeros_like(pixels.labels)
    ids = rims[rim] = pixels.ids[owner]
    width = pixels.width
    sides, corners = (
        sum((rims.take(rim + offset) == ids).view(np.uint8) for offset in offsets)
        for offsets in ((-1, 1, -width, width), (-width - 1, -width + 1, width - 1, width + 1))
    )
    return pixels.total(owner, _RIM_LENGTH[sides, corners])


def _hull_reach(pixels: NucleusPixels, ends: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Add up, over a nucleus's rows, the last column inside one side of its convex hull.

    The hull passes through the middles of the pixels' sides. All nuclei are laid end to end on
    one axis, in half pixels, and every dent is removed at once until none is left.
    """
    tops = np.cumsum(heights + 1) - heights
    rows = pixels.runs.rows
    places = 2 * (rows + (tops - rows[pixels.first_run])[pixels.run_owner])
    nothing = np.iinfo(np.int64).min
    reach = np.full(2 * (tops[-1] + heights[-1]), nothing)
    for step, extra in ((-1, 0), (0, 1), (1, 0)):
        np.maximum.at(reach, places + step, 2 * ends + extra)
    is_tip = np.zeros(len(reach), bool)
    is_tip[2 * tops - 1] = is_tip[2 * (tops + heights) - 1] = True
    along = np.flatnonzero(reach > nothing)
    while True:
        forward, outward = np.diff(along), np.diff(reach[along])
        kept = is_tip[along]
        kept[1:-1] |= outward[:-1] * forward[1:] > outward[1:] * forward[:-1]
        if kept.all():
            break
        along = along[kept]
    columns = np.floor(np.interp(2 * ramps(tops, heights), along, reach[along]) / 2 + 1e-9)
    return np.add.reduceat(columns, np.cumsum(heights) - heights)
