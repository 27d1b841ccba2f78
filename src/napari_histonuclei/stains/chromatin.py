"""Heterochromatin and euchromatin: the dark and the bright pixels of nuclei (Kurmi et al. 3.2)."""

import cv2
import numpy as np

from napari_histonuclei.core.settings import SettingsModel, setting

HETEROCHROMATIN, EUCHROMATIN = 1, 2
CHROMATIN_COLOURS = {HETEROCHROMATIN: (20, 40, 160), EUCHROMATIN: (255, 190, 0)}


class ChromatinSettings(SettingsModel):
    threshold_factor: float = setting(
        1.0,
        "Threshold factor",
        "Multiplies Otsu's threshold of the nuclear pixels. Higher gives more heterochromatin.",
        ge=0.5,
        le=2,
    )


def chromatin_threshold(nuclear_grey: np.ndarray, settings: ChromatinSettings) -> int:
    """The brightest grey that is still heterochromatin, from the 8-bit pixels inside nuclei."""
    if not nuclear_grey.size:
        return 127
    otsu, _ = cv2.threshold(nuclear_grey.reshape(1, -1), 0, 1, cv2.THRESH_OTSU)
    return min(255, int(otsu * settings.threshold_factor))


def split_chromatin(grey: np.ndarray, labels: np.ndarray, threshold: int) -> np.ndarray:
    """An image of HETEROCHROMATIN and EUCHROMATIN, with 0 outside the nuclei."""
    return ((grey > threshold) + np.uint8(HETEROCHROMATIN)) * (labels > 0)
