"""Stage 3: cuts the mask into a region for each nucleus (Kurmi et al. 2.2)."""

import cv2
import numpy as np

from napari_histonuclei.core.settings import SettingsModel, setting
from napari_histonuclei.segmentation.stages.normalised_cut import Graph, cut_recursively
from napari_histonuclei.segmentation.stages.seeds import blur

SUPERPIXEL = 2  # the side, in working pixels
NEW_NUCLEUS_UM = 2  # the radius that the user's seed claims where the mask has nothing


class RegionSettings(SettingsModel):
    contrast: float = setting(
        0.17,
        "Edge contrast",
        "The step in grey that weakens a link between neighbours to a third.",
        ge=0.02,
        le=0.4,
    )
    costliest_cut: float = setting(
        0.074, "Costliest cut", "Higher parts more clumps; 0 parts none.", ge=0, le=0.2
    )
    link_um: float = setting(
        2.6,
        "Link length",
        "A piece of the mask with no seed is kept if it lies this near to one.",
        unit="µm",
        ge=0,
        le=4,
    )


def cut_regions(
    darkness: np.ndarray,
    mask: np.ndarray,
    seeds: np.ndarray,
    pinned: np.ndarray,
    settings: RegionSettings,
    pixel_um: float,
) -> np.ndarray:
    """Label the mask's regions. `pinned` marks the seeds that must each get their own."""
    seeds = np.rint(seeds).astype(int).clip(0, np.array(mask.shape) - 1)
    mask = mask.astype(np.uint8)
    for row, column in seeds[pinned & (mask[tuple(seeds.T)] == 0)].tolist():
        cv2.circle(mask, (column, row), round(NEW_NUCLEUS_UM / pixel_um), 1, cv2.FILLED)
    mask[tuple(seeds.T)] = 1
    if not len(seeds):
        return np.zeros(mask.shape, np.int32)

    nodes = _superpixels(mask)
    graph = _link_superpixels(nodes, blur(darkness, 0.7), seeds, pinned, settings.contrast)
    parts = np.append(cut_recursively(graph, settings.costliest_cut) + 1, 0)[nodes]
    return _link_to_seeds(parts, seeds, settings.link_um / pixel_um)


def _superpixels(mask: np.ndarray) -> np.ndarray:
    """Number the mask's share of each small square from 0, and mark the background -1."""
    rows, columns = np.divmod(np.flatnonzero(mask.view(bool)), mask.shape[1])
    squares = rows // SUPERPIXEL * mask.shape[1] + columns // SUPERPIXEL
    used = np.zeros(squares.max() + 1, bool)
    used[squares] = True
    nodes = np.full(mask.shape, -1, np.int32)
    nodes[rows, columns] = (np.cumsum(used) - 1)[squares]
    return nodes


def _link_superpixels(
    nodes: np.ndarray, darkness: np.ndarray, seeds: np.ndarray, pinned: np.ndarray, contrast: float
) -> Graph:
    """Eq. 4 with the image put in: neighbours link by exp(-ΔI²/σ²), and less where it is pale."""
    places = np.flatnonzero(nodes >= 0)
    rows, columns = np.divmod(places, nodes.shape[1])
    here, edges = nodes.take(places), []
    for step, has_next in (
        (nodes.shape[1], rows + 1 < len(nodes)),
        (1, columns + 1 < nodes.shape[1]),
    ):
        there = nodes.take(places + step, mode="clip")
        linked = np.flatnonzero(has_next & (there != here) & (there >= 0))
        a, b = darkness.take(places[linked]), darkness.take(places[linked] + step)
        weights = np.exp(-(((a - b) / contrast) ** 2)) * (a * b) + 1e-4
        edges.append((here[linked], there[linked], weights))
    first, second, weights = map(np.concatenate, zip(*edges, strict=True))
    count = here.max() + 1
    positions = np.zeros((count, 2))
    positions[here, 0], positions[here, 1] = rows, columns
    holders = nodes[tuple(seeds.T)]
    at_nodes = np.bincount(holders, minlength=count), np.bincount(holders, pinned, count)
    return Graph(first, second, weights.astype(float), positions, *at_nodes)


def _link_to_seeds(parts: np.ndarray, seeds: np.ndarray, reach: float) -> np.ndarray:
    """Keep the parts that hold a seed, join to them those within reach of it, and drop the rest."""
    seeded, region = np.unique(parts[tuple(seeds.T)], return_inverse=True)
    offsets = np.argwhere(np.ones((2 * int(reach) + 1,) * 2)) - int(reach)
    lengths = np.hypot(*offsets.T)
    offsets = offsets[np.argsort(-lengths)][np.sort(lengths)[::-1] <= reach]
    around = (seeds + offsets[:, None]).clip(0, np.array(parts.shape) - 1)
    regions = np.zeros(parts.max() + 1, np.int32)
    regions[parts[around[..., 0], around[..., 1]]] = region + 1  # the nearest is written last
    regions[seeded] = np.arange(1, len(seeded) + 1)
    regions[0] = 0
    return regions[parts]
