"""Finds the outline of the one nucleus that the user points at."""

import cv2
import numpy as np

from napari_histonuclei.core.chunked import Labels
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.window import Window
from napari_histonuclei.network.runner import shipped_network
from napari_histonuclei.segmentation.grid import Grid
from napari_histonuclei.segmentation.stages.contours import Rays, best_contours, fill_polygons

CONTEXT = 40  # working pixels around the click
P = dict(
    reach=11.0,
    miss=2.0,
    missw=1.0,
    level=0.5,
    drop=1.0,
    stiff=1.0,
    clip=2.0,
    vote=0.8,
    grad=1.0,
    near=0.0,
    rad=2.5,
)


def outline_at(
    image: Image, pixel_size_um: float, point: np.ndarray, others: Labels
) -> tuple[Window, np.ndarray]:
    """A window, and in it the mask of the nucleus at `point`, which leaves the other nuclei alone.

    Even where the network doubts that there is a nucleus, its pixels vote for the right centre. The
    outline is the closed contour round those that vote with the click and stand out as it does.
    """
    grid = Grid.for_pixel_size(pixel_size_um)
    padded = grid.surround(Window.around(*point[:, None]), CONTEXT, image.shape)
    window = padded.clipped(image.shape)
    rgb = grid.read(image, padded)
    logit, _, dy, dx = np.ascontiguousarray(shipped_network().maps(rgb))
    zoom = grid.zoom / 2
    free = others[window.slices] == 0
    taken = np.ones(padded.shape, np.float32)
    taken[window.within(padded).slices] = ~free
    taken = cv2.resize(taken, logit.shape[::-1], interpolation=cv2.INTER_AREA)

    rows, columns = np.indices(logit.shape, np.float32)
    place, vote = columns + 1j * rows, columns + dx + 1j * (rows + dy)
    click = complex(*((point - padded.origin + 0.5) * zoom - 0.5)[::-1])
    near = np.exp(-(np.abs(place - click) ** 2) / 2)
    centre = click + P["vote"] * (np.average(vote, weights=near) - click)
    level = min(0, np.average(logit, weights=near) * P["level"] - P["drop"])
    gain = (
        np.clip(logit - level, -P["clip"], P["clip"])
        - P["missw"] * np.maximum(np.abs(vote - centre) - P["miss"], 0)
        + P["near"] * np.clip(P["rad"] - np.abs(place - centre), -2, 2)
        - 4 * taken
    ).astype(np.float32)
    rays = Rays.to_ellipses(np.array([[centre.real, centre.imag]]), P["reach"] * np.eye(2)[None])
    dark = cv2.GaussianBlur(
        cv2.resize(
            -np.log((rgb[..., 0] + np.float32(8)) / 263),
            logit.shape[::-1],
            interpolation=cv2.INTER_AREA,
        ),
        (0, 0),
        0.5,
    )
    slope = -np.gradient(rays.sample(dark), axis=2)
    slope /= np.abs(slope).mean() + 1e-4
    merit = (rays.sample(gain) * rays.step_lengths).cumsum(2) + P["grad"] * 0.2 * slope
    polygon = (rays.polygons(best_contours(merit, P["stiff"] * 0.3) + 0.5) + 0.5) / zoom - 0.5
    mask = fill_polygons(polygon, np.ones(1, int), window.shape) > 0
    mask[tuple(np.rint(point).astype(int) - window.origin)] = True
    return window, mask & free
