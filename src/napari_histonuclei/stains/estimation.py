"""Finds an image's own stain vectors from a circular mixture of its hues (Li and Plataniotis)."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_histonuclei.stains.separation import STANDARD_STAINS, optical_density

HUES = np.deg2rad(np.arange(360) + 0.5)
FIRST_HUES = np.deg2rad([246, 304])
FEWEST_PIXELS = 200
PUREST = 0.03  # a stain's vector is put where this share of its pixels is purer still
LEAST_ANGLE = np.deg2rad(9)


@dataclass(frozen=True, eq=False)
class StainEstimate:
    """`stains` has a unit row of optical density for haematoxylin, then one for eosin.

    `histogram` and the two `components` have a value for each degree of hue. `doubt` is empty, or
    says why the standard vectors stand in.
    """

    stains: np.ndarray
    histogram: np.ndarray
    components: np.ndarray
    doubt: str = ""


def white_point(rgb: np.ndarray) -> np.ndarray:
    """The optical density of the image's glass, or of a neutral white where it shows none."""
    pixels = rgb.reshape(-1, 3)
    darkest = np.minimum(np.minimum(pixels[:, 0], pixels[:, 1]), pixels[:, 2])
    brightest = pixels[darkest >= np.percentile(darkest, 99)].mean(0)
    is_glass = brightest.min() > 0.8 * brightest.max() and brightest.max() > 150
    return -np.log10(brightest / 255 if is_glass else np.ones(3)).astype(np.float32)


def estimate_stains(rgb: np.ndarray, white: np.ndarray) -> StainEstimate:
    density = optical_density(rgb).reshape(-1, 3) - white
    light = 10 ** -np.maximum(density, 0)
    hue, saturation, value = cv2.cvtColor(light[None], cv2.COLOR_RGB2HSV)[0].T
    stained = (saturation > 0.1) & (value > 0.12) & (density.sum(1) > 0.3)
    degree, density = hue[stained].astype(int) % 360, density[stained]
    histogram = np.bincount(degree, saturation[stained], 360)
    if len(degree) < FEWEST_PIXELS:
        return StainEstimate(STANDARD_STAINS, histogram, np.zeros((2, 360)), "too little tissue")

    components = fit_hue_mixture(histogram)
    membership = (components / components.sum(0))[:, degree] * saturation[stained]
    stains = _spread_apart(_unit(membership @ density), density, membership)
    stains = stains[np.argsort(-stains[:, 0])]  # haematoxylin absorbs more red
    if components.sum(1).min() < 0.01 * histogram.sum() or stains[0] @ stains[1] > np.cos(
        LEAST_ANGLE
    ):
        return StainEstimate(STANDARD_STAINS, histogram, components, "only one hue")
    if stains[0, 0] < 0.35:
        return StainEstimate(STANDARD_STAINS, histogram, components, "no haematoxylin hue")
    return StainEstimate(stains, histogram, components)


def fit_hue_mixture(histogram: np.ndarray, rounds: int = 40) -> np.ndarray:
    """Fit two von Mises components by EM. Returns them, (2, 360), on the histogram's scale."""
    means, concentrations, masses = FIRST_HUES, np.full(2, 8.0), np.full(2, histogram.sum() / 2)
    for _ in range(rounds):
        shapes = np.exp(concentrations[:, None] * (np.cos(HUES - means[:, None]) - 1))
        components = masses[:, None] * shapes / shapes.sum(1, keepdims=True) + 1e-12
        weights = histogram * components / components.sum(0)
        masses = weights.sum(1) + 1e-9
        resultant = weights @ np.exp(1j * HUES) / masses
        means, length = np.angle(resultant), np.minimum(np.abs(resultant), 0.999)
        concentrations = length * (2 - length**2) / (1 - length**2)  # Banerjee et al. 2005
    return components


def _spread_apart(means: np.ndarray, density: np.ndarray, membership: np.ndarray) -> np.ndarray:
    """Most pixels hold both stains, which pulls the means together. Turn each to its purest."""
    middle, across = _unit(np.stack([means[0] + means[1], means[0] - means[1]]))
    angles = np.arctan2(density @ across, density @ middle)
    ends = [
        np.quantile(angles, share, weights=weights + 1e-9, method="inverted_cdf")
        for share, weights in zip((1 - PUREST, PUREST), membership, strict=True)
    ]
    return _unit(np.maximum(np.outer(np.cos(ends), middle) + np.outer(np.sin(ends), across), 1e-3))


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)
