"""Closed contours around centres, found by dynamic programming along rays."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

RAYS, STEPS = 32, 24
_ANGLES = np.arange(RAYS) * 2 * np.pi / RAYS
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@dataclass(frozen=True, eq=False)
class Rays:
    """RAYS rays from each centre to an ellipse round it. Points are (x, y)."""

    centres: np.ndarray  # (nuclei, 2)
    spans: np.ndarray  # (nuclei, RAYS, 2)

    @classmethod
    def to_ellipses(cls, centres: np.ndarray, ellipses: np.ndarray) -> Rays:
        """`ellipses` are the symmetric matrices, (nuclei, 2, 2), that stretch a unit circle."""
        return cls(centres.astype(np.float32), (_CIRCLE @ ellipses).astype(np.float32))

    @cached_property
    def step_lengths(self) -> np.ndarray:
        return np.hypot(self.spans[..., :1], self.spans[..., 1:]) / STEPS

    @cached_property
    def normals(self) -> np.ndarray:
        """The outward direction of the ellipse at each ray, in radians, (nuclei, RAYS, 1)."""
        tangents = np.roll(self.spans, -1, 1) - np.roll(self.spans, 1, 1)
        return np.arctan2(-tangents[..., :1], tangents[..., 1:])

    @cached_property
    def _places(self) -> list[np.ndarray]:
        shares = np.arange(1, STEPS + 1, dtype=np.float32) / STEPS
        return [
            (self.centres[:, None, axis, None] + self.spans[..., axis, None] * shares).reshape(
                -1, RAYS * STEPS
            )
            for axis in range(2)
        ]

    def sample(self, image: np.ndarray, exact: bool = False) -> np.ndarray:
        """The image along every ray, (nuclei, RAYS, STEPS). `exact` takes the nearest pixel."""
        how = cv2.INTER_NEAREST if exact else cv2.INTER_LINEAR
        values = cv2.remap(image, *self._places, how, borderMode=cv2.BORDER_REPLICATE)
        return values.reshape(-1, RAYS, STEPS)

    def polygons(self, steps: np.ndarray) -> np.ndarray:
        """The smoothed outlines, (nuclei, RAYS, 2), through one step of each ray."""
        steps = (np.roll(steps, 1, 1) + 2 * steps + np.roll(steps, -1, 1)) / 4
        return self.centres[:, None] + self.spans * ((steps + 1) / STEPS)[..., None]


def best_contours(merit: np.ndarray, stiffness: float) -> np.ndarray:
    """The step on each ray, (nuclei, RAYS), of the closed path with the most merit.

    A path moves at most two steps from ray to ray, and pays `stiffness` times the move squared,
    so it bridges a gap by carrying on. It runs two laps, of which the middle one closes on itself.
    """
    merit = np.ascontiguousarray(merit.transpose(1, 2, 0))
    count = merit.shape[2]
    totals = np.full((2 * RAYS + 1, STEPS + 4, count), -np.inf, np.float32)
    totals[0, 2:-2] = 0
    for ray in range(2 * RAYS):
        last = totals[ray]
        near = np.maximum(last[1:-3], last[3:-1]) - stiffness
        far = np.maximum(last[:-4], last[4:]) - 4 * stiffness
        totals[ray + 1, 2:-2] = np.maximum(np.maximum(near, far), last[2:-2]) + merit[ray % RAYS]

    moves, everyone = np.arange(-2, 3)[:, None], np.arange(count)
    path = np.zeros((count, RAYS), np.intp)
    step = totals[-1].argmax(0)
    for ray in range(2 * RAYS - 1, RAYS // 2 - 1, -1):
        path[:, ray % RAYS] = step - 2
        step = step - 2 + (totals[ray][step + moves, everyone] - stiffness * moves**2).argmax(0)
    return path


def fill_polygons(polygons: np.ndarray, ids: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Paint each (x, y) polygon with its id, later ones over earlier."""
    labels = np.zeros(shape, np.int32)
    outward = polygons - polygons.mean(1, keepdims=True)
    # OpenCV paints every pixel that an edge passes through, which adds half a pixel all round.
    inset = polygons - 0.5 * outward / (np.linalg.norm(outward, axis=2, keepdims=True) + 1e-6)
    for polygon, label in zip(np.rint(inset * 16).astype(np.int32), ids.tolist(), strict=True):
        cv2.fillPoly(labels, [polygon], label, shift=4)
    return labels.view(np.uint32)
