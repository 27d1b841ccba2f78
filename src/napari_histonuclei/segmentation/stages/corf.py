"""The CORF edge operator, a model of a simple cell (Azzopardi and Petkov 2012)."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_histonuclei.segmentation.stages.seeds import blur

ORIENTATIONS = 12
SIDE_OFFSET = 0.68  # of σ: where a sub-unit answers a step most strongly
STEP_RESPONSE = 0.055  # roughly that to a step of 0.5, a strong edge, which then answers 1


class Edges(NamedTuple):
    strength: np.ndarray
    direction: np.ndarray  # in radians from the x axis towards y, pointing from dark to pale


def corf(darkness: np.ndarray, sigma: float, radius: float) -> Edges:
    """The best of twelve orientations. An edge answers only if all eight of its sub-units do."""
    centre = blur(darkness, sigma / 2) - blur(darkness, sigma)
    radii = np.array([radius / 2, radius])
    weights = np.exp(-(radii**2) / (2 * (radius / 3) ** 2))
    weights /= 4 * weights.sum()
    pad = int(radius + sigma) + 2
    height, width = darkness.shape

    # A weighted geometric mean is a sum of weighted logarithms, which all orientations share.
    sub_units = []
    for rho, weight in zip(radii.tolist(), weights.tolist(), strict=True):
        for sign in (1, -1):
            answer = blur(np.maximum(sign * centre, 0), (2 + 0.9 * rho) / 6)
            logs = cv2.copyMakeBorder(
                weight * cv2.log(answer + 1e-5), *[pad] * 4, cv2.BORDER_REFLECT
            )
            across = -sign * SIDE_OFFSET * sigma
            along = np.sqrt(max(rho**2 - across**2, 0))
            sub_units += [(logs, complex(across, along)), (logs, complex(across, -along))]

    best = np.full(darkness.shape, -np.inf, np.float32)
    direction, total = np.zeros_like(best), np.empty_like(best)
    for angle in np.arange(ORIENTATIONS) * 2 * np.pi / ORIENTATIONS:
        total.fill(0)
        for logs, place in sub_units:
            turned = place * np.exp(1j * angle)
            top, left = pad + round(turned.imag), pad + round(turned.real)
            total += logs[top : top + height, left : left + width]
        cv2.copyTo(np.full_like(best, angle), cv2.compare(total, best, cv2.CMP_GT), direction)
        np.maximum(best, total, out=best)
    return Edges(cv2.exp(best) / STEP_RESPONSE, direction)


def thin_edges(edges: Edges, threshold: float) -> np.ndarray:
    """Keep the ridge of each edge that somewhere reaches the threshold, down to half of it."""
    strength = np.pad(edges.strength, 1)
    places = np.flatnonzero(strength > threshold / 2)
    angles, values = np.pad(edges.direction, 1).take(places), strength.take(places)
    ahead = (np.rint(np.sin(angles)) * strength.shape[1] + np.rint(np.cos(angles))).astype(np.intp)
    places = places[
        (values >= strength.take(places + ahead)) & (values >= strength.take(places - ahead))
    ]
    ridges = np.zeros(strength.shape, np.uint8)
    ridges.put(places, 1)
    count, lines = cv2.connectedComponents(ridges)
    line, values = lines.take(places), strength.take(places)
    thinned = np.zeros_like(strength)
    thinned.put(places, values * (np.bincount(line, values > threshold, count) > 0)[line])
    return thinned[1:-1, 1:-1]
