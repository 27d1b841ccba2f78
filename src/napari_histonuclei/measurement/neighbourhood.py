"""What surrounds each nucleus."""

from collections.abc import Mapping

import numpy as np
from scipy.spatial import KDTree

RADIUS_UM = 25
FARTHEST_UM = 100  # the search for the nearest nucleus stops here
AVERAGED = (
    "area_px2",
    "eccentricity",
    "circularity",
    "haematoxylin_mean_od",
    "cytoplasm_eosin_mean_od",
)
CHUNK = 20_000  # nuclei whose pairs are held at once


def measure_neighbourhood(
    columns: Mapping[str, np.ndarray],
    scale_um: float,
    among: Mapping[str, np.ndarray] | None = None,
) -> dict[str, np.ndarray]:
    """Density and means are over the nuclei within RADIUS_UM, the one at the centre included.

    For a part of a table, `among` holds those nuclei and all others within FARTHEST_UM of them.
    """
    points = np.column_stack([columns["x"], columns["y"]])
    radius, farthest = RADIUS_UM / scale_um, FARTHEST_UM / scale_um
    own = KDTree(points)
    tree = KDTree(np.column_stack([among["x"], among["y"]])) if among else own
    values = [np.ones(tree.n), *((among or columns)[name] for name in AVERAGED)]
    sums = np.zeros((len(values), len(points)))
    for start in range(0, len(points), CHUNK):
        chunk = own.indices[start : start + CHUNK]
        pairs = KDTree(points[chunk]).sparse_distance_matrix(tree, radius, output_type="ndarray")
        sums[:, chunk] = [np.bincount(pairs["i"], v[pairs["j"]], len(chunk)) for v in values]
    return {
        "nearest_neighbour_px": np.minimum(tree.query(points, [2])[0][:, 0], farthest),
        "neighbourhood_density_per_mpx": sums[0] / (np.pi * radius**2) * 1e6,
        **{f"neighbourhood_{n}": s / sums[0] for n, s in zip(AVERAGED, sums[1:], strict=True)},
    }
