"""Optical density, and its separation into haematoxylin and eosin."""

import cv2
import numpy as np

# Ruifrok and Johnston (2001): the optical density of each stain in red, green and blue.
STANDARD_STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])
STANDARD_STAINS /= np.linalg.norm(STANDARD_STAINS, axis=1, keepdims=True)
STAIN_NAMES = ("haematoxylin", "eosin")

_DENSITY = -np.log10(np.maximum(np.arange(256, dtype=np.float32), 1) / 255)


def optical_density(rgb: np.ndarray) -> np.ndarray:
    """The base-10 optical density of 8-bit pixels, 0 for white."""
    return cv2.LUT(rgb, _DENSITY)


def separate(density: np.ndarray, stains: np.ndarray = STANDARD_STAINS) -> np.ndarray:
    """The amount of each stain, (height, width, 2), by least squares. It can dip below 0."""
    return cv2.transform(density, np.linalg.pinv(stains).T)


def mix(amounts: np.ndarray, stains: np.ndarray = STANDARD_STAINS) -> np.ndarray:
    """The 8-bit RGB image that these amounts of stain would give."""
    light = cv2.exp(cv2.transform(np.maximum(amounts, 0), -np.log(10) * stains.T))
    return cv2.convertScaleAbs(light, alpha=255)


def to_grey(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
