"""Stage 4: traces each region's boundary, and fills it (Kurmi et al. 2.3)."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from napari_histonuclei.core.nuclei import USUAL_CONFIDENCE
from napari_histonuclei.core.settings import SettingsModel, setting
from napari_histonuclei.segmentation.stages.contours import RAYS, Rays, best_contours, fill_polygons
from napari_histonuclei.segmentation.stages.corf import Edges, corf, thin_edges
from napari_histonuclei.segmentation.stages.seeds import blur

SEARCH_UM = 3  # how far outside its region's ellipse a boundary may lie
CHUNK = 2000  # nuclei traced at once


class BoundarySettings(SettingsModel):
    corf_sigma_um: float = setting(
        0.51, "CORF scale", "The width of a sub-unit's receptive field.", unit="µm", ge=0.4, le=1.2
    )
    corf_radius_um: float = setting(
        2.0, "CORF reach", "How far along an edge the sub-units lie.", unit="µm", ge=0.8, le=3
    )
    corf_threshold: float = setting(
        0.2, "CORF threshold", "An edge is kept if it somewhere reaches this.", ge=0.01, le=0.5
    )
    facing_degrees: float = setting(
        60.0,
        "Facing within",
        "An edge turned farther than this from the nucleus's centre is dropped.",
        unit="°",
        ge=15,
        le=180,
    )
    corf_weight: float = setting(
        1.5, "CORF weight", "How strongly CORF edges draw the boundary.", ge=0, le=3
    )
    gradient_weight: float = setting(
        2.4, "Gradient weight", "How strongly the gradient draws it across gaps.", ge=0, le=3
    )
    region_weight: float = setting(
        0.2, "Region weight", "How strongly the boundary keeps to its region.", ge=0.02, le=0.6
    )
    stiffness: float = setting(
        0.017, "Stiffness", "Higher gives outlines nearer to an ellipse.", ge=0.002, le=0.1
    )
    growth_um: float = setting(
        -0.04, "Growth", "Moves the traced boundary outwards.", unit="µm", ge=-0.5, le=1
    )
    faintest_edge: float = setting(
        0.15,
        "Faintest edge",
        "At the usual sensitivity, a nucleus needs this mean fall in darkness per µm at its edge.",
        ge=0.005,
        le=0.2,
    )
    palest: float = setting(
        0.34,
        "Palest nucleus",
        "At the usual sensitivity, a nucleus's region needs this mean darkness, from 0 to 1.",
        ge=0.05,
        le=0.8,
    )


@dataclass(frozen=True, eq=False)
class Boundaries:
    corf: np.ndarray
    labels: np.ndarray  # at the size asked for, with the regions' ids
    confidence: np.ndarray  # for each id from 0 up


class EdgeMaps(NamedTuple):
    edges: Edges
    ridges: np.ndarray
    slopes: list[np.ndarray]  # the fall in darkness per µm, along x and y


def find_edges(darkness: np.ndarray, settings: BoundarySettings, pixel_um: float) -> EdgeMaps:
    edges = corf(darkness, settings.corf_sigma_um / pixel_um, settings.corf_radius_um / pixel_um)
    ridges = blur(thin_edges(edges, settings.corf_threshold), 0.8)
    smooth = blur(darkness, 0.8)
    slopes = [cv2.Sobel(smooth, -1, dx, 1 - dx, scale=-1 / (8 * pixel_um)) for dx in (1, 0)]
    return EdgeMaps(edges, ridges, slopes)


def trace_boundaries(
    darkness: np.ndarray,
    regions: np.ndarray,
    settings: BoundarySettings,
    pixel_um: float,
    shape: tuple[int, int],
    found: EdgeMaps | None = None,
) -> Boundaries:
    """Around each region, find the closed contour with the most CORF and outward gradient."""
    edges, ridges, slopes = found or find_edges(darkness, settings, pixel_um)
    owners = regions.astype(np.float32)
    ids, centres, ellipses = _region_ellipses(regions, SEARCH_UM / pixel_um)
    inside = regions > 0
    depth = np.bincount(regions[inside], darkness[inside])[ids] / np.bincount(regions[inside])[ids]

    outlines, confidence = [np.zeros((0, RAYS, 2))], np.zeros(regions.max(initial=0) + 1)
    for start in range(0, len(ids), CHUNK):
        chunk = slice(start, start + CHUNK)
        rays = Rays.to_ellipses(centres[chunk], ellipses[chunk])
        turn = np.cos(rays.sample(edges.direction, exact=True) - rays.normals)
        facing = turn >= np.cos(np.deg2rad(settings.facing_degrees))
        outward = np.cos(rays.normals), np.sin(rays.normals)
        slope = rays.sample(slopes[0]) * outward[0] + rays.sample(slopes[1]) * outward[1]
        owner = rays.sample(owners, exact=True)
        # A step gains inside its own region, loses a little outside, and more in another's.
        gain = np.where(
            owner == ids[chunk, None, None], np.float32(1), -0.5 - (owner > 0) * np.float32(1.5)
        )
        merit = (
            settings.corf_weight * rays.sample(ridges) * facing
            + settings.gradient_weight * slope
            + settings.region_weight * pixel_um * rays.step_lengths * gain.cumsum(2)
        )
        steps = best_contours(merit, settings.stiffness)
        edge = np.take_along_axis(slope, steps[..., None], 2).mean((1, 2)).clip(0)
        strength = np.minimum(edge / settings.faintest_edge, (depth[chunk] / settings.palest) ** 3)
        confidence[ids[chunk]] = strength / (strength + 1 / USUAL_CONFIDENCE - 1)
        outlines.append(
            rays.polygons(steps + settings.growth_um / pixel_um / rays.step_lengths[..., 0])
        )

    polygons = (np.concatenate(outlines) + 0.5) * (shape[0] / len(darkness)) - 0.5
    order = np.argsort(confidence[ids], kind="stable")
    return Boundaries(edges.strength, fill_polygons(polygons[order], ids[order], shape), confidence)


def _region_ellipses(regions: np.ndarray, slack: float) -> tuple[np.ndarray, ...]:
    """Each region's id, its centroid as (x, y), and its ellipse grown by `slack`."""
    y, x = np.divmod(np.flatnonzero(regions > 0), regions.shape[1])
    owner = regions[y, x]
    areas = np.bincount(owner)
    ids = np.flatnonzero(areas)
    mean_x, mean_y, xx, xy, yy = (
        np.bincount(owner, moment)[ids] / areas[ids] for moment in (x, y, x * x, x * y, y * y)
    )
    centres = np.column_stack([mean_x, mean_y])
    covariance = np.column_stack([xx, xy, xy, yy]).reshape(-1, 2, 2)
    variances, axes = np.linalg.eigh(covariance - centres[:, :, None] * centres[:, None])
    lengths = 2.3 * np.sqrt(np.maximum(variances, 0)) + slack
    return ids, centres, axes * lengths[:, None] @ axes.swapaxes(1, 2)
