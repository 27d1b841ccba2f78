"""The paper's likeness of a predicted image of classes to the true one."""

import numpy as np
from skimage.metrics import structural_similarity

SIDE = 7  # of the sliding window


def likeness(truth: np.ndarray, predicted: np.ndarray, classes: int) -> dict[str, float]:
    """UIQI (Wang and Bovik 2002) is SSIM without its stabilising constants. Classes count from 1."""
    images = [(x.astype(float) - 1) / (classes - 1) for x in (truth, predicted)]
    return {
        "uiqi": float(
            structural_similarity(*images, win_size=SIDE, data_range=1, K1=1e-4, K2=1e-4)
        ),
        "ssim": float(structural_similarity(*images, win_size=SIDE, data_range=1)),
    }
