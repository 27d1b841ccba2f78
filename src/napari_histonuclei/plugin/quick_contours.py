"""Finds a Labels layer's outlines ten times as fast as napari, which does it at every redraw."""

import weakref
from typing import Any

import cv2
import numpy as np

from napari_histonuclei.core.window import Window

CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def outlines(labels: np.ndarray, width: int) -> np.ndarray:
    """The labels within `width` pixels of another, and 0 elsewhere."""
    edge = np.zeros(labels.shape, bool)
    for here, there in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        differs = labels[here] != labels[there]
        edge[here] |= differs
        edge[there] |= differs
    return labels * cv2.dilate(edge.view(np.uint8), CROSS, iterations=width - 1).view(bool)


def quicken_contours(layer: Any) -> None:
    """napari has no setting for this. If it renames its method, its own slower one takes over."""
    own = weakref.proxy(layer)

    def calculate(labels: np.ndarray, slices: tuple[slice, ...]) -> np.ndarray | None:
        if own.contour < 1 or labels.ndim != 2:
            return None
        rows, columns = slices
        part = Window(rows.start, columns.start, rows.stop, columns.stop).clipped(labels.shape)
        around = part.grown(own.contour).clipped(labels.shape)
        return outlines(labels[around.slices], own.contour)[part.within(around).slices]

    layer._calculate_contour = calculate
