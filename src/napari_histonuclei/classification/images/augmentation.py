"""The paper's fivefold augmentation (Kurmi et al. 6.2)."""

import cv2
import numpy as np


def five_views(rgb: np.ndarray) -> list[np.ndarray]:
    """The original, a flip, a 10° shear, a random crop and a copy with 10% noise."""
    rng = np.random.default_rng(0)
    height, width = rgb.shape[:2]
    slope = np.tan(np.deg2rad(10))
    shear = np.array([[1, slope, -slope * height / 2], [0, 1, 0]])
    top, left = (rng.integers(length // 5 + 1) for length in (height, width))
    return [
        rgb,
        rgb[:, ::-1],
        cv2.warpAffine(rgb, shear, (width, height), borderMode=cv2.BORDER_REFLECT),
        rgb[top : top + height - height // 5, left : left + width - width // 5],
        (rgb * rng.uniform(0.9, 1.1, (height, width, 1))).clip(0, 255).astype(np.uint8),
    ]
