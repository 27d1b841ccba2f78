"""Pictures of outlines on their image."""

import numpy as np

OUTLINE_COLOUR = (0, 255, 90)


def draw_outlines(rgb: np.ndarray, labels: np.ndarray) -> np.ndarray:
    around = np.pad(labels, 1, mode="edge")
    inner = (labels == around[:-2, 1:-1]) & (labels == around[2:, 1:-1])
    inner &= (labels == around[1:-1, :-2]) & (labels == around[1:-1, 2:])
    picture = rgb.copy()
    picture[(labels > 0) & ~inner] = OUTLINE_COLOUR
    return picture
